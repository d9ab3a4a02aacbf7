"""eigen, against spectra that are known in closed form."""

from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import eigh_tridiagonal
from scipy.optimize import brentq
from scipy.special import eval_hermite, factorial, jn_zeros, jv

import minipinn as mp
from minipinn.adaptive.eigen import krylov
from minipinn.adaptive.eigen.modes import Product
from minipinn.adaptive.eigen.spectrum import Search
from minipinn.cli import main

PI = np.pi
UNIT, SQUARE = {"x": (0, 1)}, {"x": (-1, 1), "y": (-1, 1)}
DRUM, HELD, FREE = "-laplacian(u) = lam*u", "u = 0 on boundary", "u_n = 0 on boundary"
X, W = (np.polynomial.legendre.leggauss(120) + np.array([[1], [0]])) / 2  # on (0, 1)


def problem(equation=DRUM, domain=UNIT, conditions=HELD, guess=0, **keywords):
    return mp.Problem(equation, domain, conditions, **{"infer": {"lam": guess}} | keywords)


def spectrum(problem, expected, within=1e-9, **keywords):
    """The modes, which must have converged to these eigenvalues."""
    modes = mp.eigen(problem, len(expected), progress=False, **keywords)
    found = [value for mode in modes for value in mode.parameters.values()]
    assert found == pytest.approx(expected, rel=within, abs=within * np.abs(expected).max() / 100)
    assert all(mode.converged for mode in modes)
    return modes


def assert_orthonormal(values, weights, within=1e-8):
    values = np.reshape(values, (len(values), -1))
    products = values.conj() * np.ravel(weights) @ values.T
    assert products == pytest.approx(np.eye(len(values)), abs=within)


def test_arnoldi_finds_every_copy_of_a_repeated_eigenvalue():
    rng = np.random.default_rng(0)
    mu = 1 / np.r_[1, 2, 2, 2, 2, -3, np.arange(4, 200)]
    P = np.eye(len(mu)) + rng.normal(size=(len(mu),) * 2) / 50
    T = P * mu @ np.linalg.inv(P)
    V, settled = krylov.dominant(
        T.dot, len(mu), 6, lambda found: np.sort(abs(found))[-6:].min(), 1e-12, rng
    )
    largest = sorted(np.linalg.eigvals(V @ T @ V.T), key=abs)[-6:]
    assert settled and np.sort(np.real(largest)) == pytest.approx(np.sort(mu[:6]), abs=1e-10)


def test_a_string_gives_ordinary_solutions(tmp_path):
    modes = spectrum(problem(), (PI * np.arange(1, 4)) ** 2)
    for n, mode in enumerate(modes, start=1):
        error = np.sqrt(W @ (mode(X) - np.sqrt(2) * np.sin(n * PI * X)) ** 2)
        assert error < mode.estimate < 1e-8 and f"Mode {n} of 3" in mode.message
    assert abs(mode.residuals[0](X)).max() < 1e-5
    assert mode.history.parameters["lam"][-1] == pytest.approx(9 * PI**2)
    mode.save(tmp_path / "third.npz")
    again = mp.load(tmp_path / "third.npz")
    assert (again.parameters, again.estimate, again(0.3)) == (
        mode.parameters,
        mode.estimate,
        mode(0.3),
    )


def test_a_guess_that_is_a_repeated_eigenvalue():
    ring = problem(domain={"x": (0, 2 * PI)}, conditions=(), periodic="x", guess=9)
    modes = spectrum(ring, [4, 4, 9, 9, 16])
    assert_orthonormal([mode(2 * PI * X) for mode in modes], 2 * PI * W)
    assert "2 modes share" in modes[-1].message


def test_a_zero_eigenvalue_and_the_square_of_a_wavenumber():
    modes = spectrum(problem("u_xx + k^2*u = 0", UNIT, FREE, infer={"k": 0}), [0, PI, 2 * PI])
    assert modes[0](X) == pytest.approx(1)


def test_modes_are_orthonormal_with_their_weight():
    expected = 0.25 + (np.arange(1, 4) * PI / np.log(2)) ** 2
    modes = spectrum(problem("-u_xx = lam*u/(1 + x)^2"), expected)
    assert_orthonormal([mode(X) for mode in modes], W / (1 + X) ** 2)


def test_a_column_buckles_with_the_load_in_a_condition():
    ends = ["u(x=0) = 0", "u_x(x=0) = 0", "u_xx(x=1) = 0", "u_xxx(x=1) + lam*u_x(x=1) = 0"]
    modes = spectrum(problem("u_xxxx + lam*u_xx = 0", UNIT, ends), [PI**2 / 4, 9 * PI**2 / 4])
    assert_orthonormal([mode.diff("x")(X) for mode in modes], W)


def test_two_materials():
    def mismatch(k):
        return np.cos(k / 2) * np.sin(k / 4) + 2 * np.sin(k / 2) * np.cos(k / 4)

    expected = [brentq(mismatch, *between, xtol=1e-14) ** 2 for between in [(4, 6), (7, 9)]]
    spectrum(problem("-diff(where(x < 0.5, 1, 4)*u_x, x) = lam*u"), expected)


@pytest.mark.parametrize(("flux", "waves"), [(0.2, [0, -1, 1]), (0.5, [0, -1, 1, -2])])
def test_complex_modes_on_a_ring_around_a_magnetic_flux(flux, waves):
    equation = f"-u_xx - 2*i*{flux}*u_x + {flux}^2*u = lam*u"
    ring = problem(equation, {"x": (0, 2 * PI)}, (), periodic="x")
    modes = spectrum(ring, np.add(waves, flux) ** 2)
    assert_orthonormal([mode(2 * PI * X) for mode in modes], 2 * PI * W)


def test_a_weight_from_a_rounded_table():
    x = np.linspace(0, 1, 60)
    weight = mp.Table(np.round((1 + x) ** -2, 4), x=x)
    true = 0.25 + (PI / np.log(2)) ** 2
    (mode,) = spectrum(problem("-u_xx = lam*w*u", parameters={"w": weight}), [true], 1e-4)
    assert abs(mode.parameters["lam"] - true) < mode.uncertainty["lam"] < 0.1


def test_a_problem_that_is_not_self_adjoint_says_so():
    modes = spectrum(problem("-u_xx + 4*u_x = lam*u"), 4 + (PI * np.arange(1, 3)) ** 2)
    assert "not orthogonal" in modes[0].message


@pytest.mark.parametrize(("length", "guess"), [(1e-9, 0), (1, -1e6)])
def test_units_and_a_distant_guess(length, guess):
    spectrum(
        problem(domain={"x": (0, length)}, guess=guess), (PI * np.r_[1, 2] / length) ** 2, 1e-8
    )


def test_a_loose_tolerance():
    spectrum(problem(), [PI**2, 4 * PI**2], 1e-2, tol=1e-2)


@pytest.mark.slow
def test_a_triangle_whose_edge_runs_through_the_corners_of_its_box():
    triangle = problem(domain={"x": (0, 1), "y": (0, 1)}, where="x + y < 1")
    spectrum(triangle, [5 * PI**2], 1e-6, tol=1e-5)


def robin(h):
    """exp(−h·x) is a mode, with λ = −h², to within exp(−2h)."""
    return [f"u_x(x=0) = -{h}*u(x=0)", "u(x=1) = 0"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


DELTA_WELL = "-u_xx - 2000*diff(where(x < 0.4, 0, 1), x)*u = lam*u"
SPRUNG = ["u_xx(x=0) = 0", "u_xxx(x=0) = 2e6*u(x=0)", "u(x=1) = 0", "u_x(x=1) = 0"]
HINGED = ["u(x=1) = 0", "u_xx(x=1) = 200*u_x(x=1)", "u(x=0) = 0", "u_x(x=0) = 0"]
CROSSED = ["u_x(x=0) = -400*v(x=0)", "v_x(x=0) = -400*u(x=0)", "u(x=1) = 0", "v(x=1) = 0"]
PAIR = {"equation": [DRUM, "-v_xx = lam*v"], "fields": ["u", "v"]}


@pytest.mark.parametrize(
    ("keywords", "guess", "expected"),
    [
        ({"conditions": robin(100)}, -1e4, [-1e4]),
        ({"conditions": robin(1e5)}, -6e9, [-1e10]),
        ({"conditions": "u_n = 100*u on boundary"}, -9e3, [-1e4, -1e4]),
        ({"conditions": ["u_x(x=0) = lam*u(x=0)/500", "u(x=1) = 0"]}, -2e5, [-(500**2)]),
        ({"equation": DELTA_WELL}, -9e5, [-1e6]),
        slow({"equation": "u_xxxx = lam*u", "conditions": SPRUNG}, -3e8, [-4e8]),
        slow({"equation": "u_xxxx = lam*u", "conditions": HINGED}, -3e8, [-4e8]),
        slow(PAIR | {"conditions": CROSSED}, -1e5, [-(400**2)]),
    ],
)
def test_a_surface_state_is_not_missed(keywords, guess, expected):
    spectrum(problem(guess=guess, **keywords), expected, 1e-7)


@pytest.mark.slow
def test_a_surface_state_with_many_waves_along_a_side_is_not_missed():
    sides = [*robin(41), "u(y=0) = 0", "u(y=1) = 0"]
    square = problem(domain={"x": (0, 1), "y": (0, 1)}, conditions=sides)
    spectrum(square, [(13 * PI) ** 2 - 41**2], 1e-3, tol=1e-4)


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (Search, "examined"),  # within the first fit
        (Search, "confirmed"),
        (Product, "gram"),
        (mp.Solution, "__init__"),  # after the search
    ],
)
def test_ctrl_c_returns_the_best_so_far(monkeypatch, owner, step):
    def interrupt(*_, **__):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, step, interrupt)
    with pytest.warns(mp.ConvergenceWarning, match="Interrupted"):
        (mode,) = mp.eigen(problem(), 1, progress=False)
    assert mode.status == "interrupted" and mode.parameters["lam"] == pytest.approx(PI**2, 1e-4)


def test_a_condition_too_many_leaves_no_converged_mode():
    with pytest.warns(mp.ConvergenceWarning, match="has 3 conditions"):
        modes = mp.eigen(problem(conditions=[HELD, "u_x(x=0) = 0"]), 2, progress=False)
    assert not any(mode.converged for mode in modes)


@pytest.mark.parametrize(
    ("keywords", "count", "words"),
    [
        ({"equation": "-u_xx + u^3 = lam*u"}, 2, r"u\^3.* is nonlinear.*use solve"),
        ({"equation": "-u_xx = lam*u + x"}, 2, "homogeneous.*Set that term to 0"),
        ({"conditions": [HELD, "u_x(x=0) = 1"]}, 2, r"u_x\(x=0\) = 1.*remove it"),
        ({"equation": "-u_xx = u", "infer": None}, 2, "exactly one constant.*has none"),
        ({"equation": "-a*u_xx = b*u", "infer": {"a": 1, "b": 1}}, 2, "has a, b"),
        ({"data": {"x": [0.2, 0.5], "u": [1, 2]}}, 2, "Remove `data`"),
        ({"equation": "-u_xx = sin(lam)*u"}, 2, "linear in lam"),
        ({"equation": "u_xx = lam^2*u + lam*u"}, 2, r"v = lam\*u"),
        ({"equation": "u_xx = lam*diff(where(x < 0.5, 1, 2)*u, x)"}, 2, "field of its own"),
        ({"conditions": "u(x=0) = 0"}, 2, "every number is an eigenvalue"),
        ({"conditions": ["u(x=0) = 0", "u_x(x=0) = 0"]}, 2, "no eigenvalues"),
        ({"equation": "x*u = lam*u", "conditions": ()}, 2, "no derivative"),
        ({"equation": "-u_xx = lam*where(x > 2, 1, 0)*u"}, 2, "zero in the region"),
        ({"guess": 1e14}, 2, "too many waves"),
        (
            {"domain": SQUARE, "conditions": "u_n = 1e5*u on boundary"},
            1,
            "too many waves.*along an edge",
        ),
        ({"conditions": robin("(100 + 10*i)"), "guess": -1e4}, 1, "complex.*-9900 ± 2000i"),
        (
            {"equation": "u_x = lam*u", "conditions": (), "periodic": "x"},
            3,
            r"complex.*0 ± 6.283185",
        ),
        ({"equation": "u_xx = 0", "conditions": "u_n = lam*u on boundary"}, 3, "only 2 modes"),
        ({"equation": "-u_xx + i*u = lam*u"}, 1, "complex.*9.8696044 ± 1i"),
        ({"equation": "-u_xx + i*conj(u) = lam*u"}, 1, "two real fields"),
        ({"conditions": [HELD, "integral(u^2) = 1"]}, 1, "nonlinear.*remove it"),
        ({"equation": "-k*u_xx = lam*u", "vary": {"k": (1, 2)}}, 1, "for each value"),
        ({"infer": {"lam(x)": 1}}, 1, "is a constant"),
        ({}, 0, "count"),
        ({}, 10**6, "at most 200"),
    ],
)
def test_bad_input(keywords, count, words):
    with pytest.raises(ValueError, match=words):
        mp.eigen(problem(**keywords), count, progress=False)


STRING = 'equation = "-u_xx = lam*u"\ndomain = { x = [0, 1] }\ninfer = { lam = 0 }\n'


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "string.toml").write_text(f'{STRING}conditions = "{HELD}"')
    assert main(["eigen", "string.toml", "--count", "3", "--save", "mode.npz"]) == 0
    rows = [row.split() for row in capsys.readouterr().out.splitlines()[1:4]]
    assert [float(row[1]) for row in rows] == pytest.approx((PI * np.arange(1, 4)) ** 2, rel=1e-10)
    assert (tmp_path / "string.png").read_bytes().startswith(b"\x89PNG")
    assert mp.load("mode-2.npz")(0.25) == pytest.approx(np.sqrt(2))

    for bad in (["heat.toml"], ["burgers"], ["string.toml", "--save", "a.txt"]):
        assert main(["eigen", *bad]) == 2
    (tmp_path / "tied.toml").write_text(f'{STRING}conditions = ["{HELD}", "u_x(x=0) = 0"]')
    assert main(["eigen", "tied.toml", "--count", "1"]) == 1


@pytest.mark.slow
def test_the_disc_of_the_manual():
    zeros = [jn_zeros(m, n)[-1] for m, n in [(0, 1), (1, 1), (1, 1), (2, 1), (2, 1), (0, 2)]]
    page, names = Path(__file__).parents[2] / "docs" / "eigen.md", {}
    exec(page.read_text(encoding="utf-8").split("```python")[1].split("```")[0], names)
    modes = names["modes"]
    assert [mode.parameters["lam"] for mode in modes] == pytest.approx(np.square(zeros), abs=1e-9)
    assert all(mode.converged for mode in modes)
    r, angle = np.meshgrid(X, np.arange(16) * PI / 8)
    values = [mode(r * np.cos(angle), r * np.sin(angle)) for mode in modes]
    assert_orthonormal(values, r * W * PI / 8)
    assert values[0] == pytest.approx(jv(0, zeros[0] * r) / jv(1, zeros[0]) / np.sqrt(PI), abs=1e-8)


@pytest.mark.slow
def test_the_singular_corner_of_an_l_shape():
    true = 9.639723844022  # Trefethen and Betcke, Computed eigenmodes of planar regions
    (mode,) = spectrum(problem(domain=SQUARE, where="x < 0 or y < 0"), [true], 1e-5, tol=1e-5)
    assert abs(mode.parameters["lam"] / true - 1) < mode.estimate


@pytest.mark.slow
def test_twenty_levels_of_a_harmonic_well():
    modes = spectrum(problem("-u_xx/2 + x^2/2*u = lam*u", {"x": (-12, 12)}), np.arange(20) + 0.5)
    x = np.linspace(-12, 12, 999)
    for n, mode in enumerate(modes):
        true = (
            eval_hermite(n, -x) * np.exp(-(x**2) / 2) / np.sqrt(2**n * factorial(n) * np.sqrt(PI))
        )
        assert np.linalg.norm(mode(x) - true) / np.linalg.norm(true) < mode.estimate


@pytest.mark.slow
def test_a_mode_in_a_distant_pocket_is_not_missed():
    x, h = np.linspace(-10, 10, 200_000, endpoint=False, retstep=True)
    x += h / 2
    diagonal = 2 / h**2 + x**2 - 167 * (abs(x - 7) < 0.05)
    by_differences = eigh_tridiagonal(
        diagonal, np.full(len(x) - 1, -1 / h**2), True, select="i", select_range=(0, 2)
    )
    well = "-u_xx + (x^2 - where(abs(x - 7) < 0.05, 167, 0))*u = lam*u"
    spectrum(problem(well, {"x": (-10, 10)}), by_differences, 1e-4)


@pytest.mark.slow
def test_modes_with_many_waves_along_a_strip_are_not_missed():
    every = np.array([PI**2 * (m**2 + (n / 6) ** 2) for m in range(1, 9) for n in range(1, 50)])
    nearest = np.sort(every[np.argsort(abs(every - 92))[:4]])
    spectrum(problem(domain={"x": (0, 1), "y": (0, 6)}, guess=92), nearest, 1e-6, tol=1e-5)
