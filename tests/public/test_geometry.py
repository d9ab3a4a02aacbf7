"""Curvilinear coordinates, normals, polygons, and derivatives of named formulas."""

import numpy as np
import pytest
from matplotlib.path import Path
from scipy.special import jn_zeros

import minipinn as mp

DISC, SQUARE = {"r": (0, 1), "theta": (0, "2*pi")}, {"x": (-1, 1), "y": (-1, 1)}
BALL = {"r": (0, 1), "theta": (0, "pi")}
JAX = pytest.param("jax", marks=[pytest.mark.jax, pytest.mark.slow])
WAVE = "exp(x)*sin(y)"
STAR = np.exp(1j * np.pi * (np.arange(10) / 5 + 0.5)) * np.tile([1, (3 - 5**0.5) / 2], 5)
HOOK = (
    np.array([-4 - 4j, 4 - 4j, 4 + 4j, -2 + 4j, -2, 1j, 3j, 3 + 3j, 2 - 2j, -3 - 3j, -4 + 3j]) / 5
)


def solve(*arguments, **keywords):
    s = mp.solve(mp.Problem(*arguments, **keywords), progress=False)
    assert s.converged and s.problem._repr_latex_()
    return s


def polygon(z):
    return f"polygon({', '.join(f'({p.real}, {p.imag})' for p in z)})"


@pytest.mark.parametrize(
    ("kind", "domain", "equation", "condition", "exact", "volume"),
    [
        ("polar", DISC, "0", "u_n + u = 1 + 3*cos(2*theta)", "1 + r^2*cos(2*theta)", np.pi),
        ("polar", {"rho": (1, 2), "phi": (0, 1)}, "0", "u = phi", "phi", 1.5),
        ("cylindrical", {"r": (0, 1), "z": (0, 2)}, "6", "u = r^2 + z^2", "r^2 + z^2", 2 * np.pi),
        ("spherical", BALL, "0", "u = 3*cos(theta)^2", "1 + r^2*(3*cos(theta)^2 - 1)", 4.18879020),
        ("spherical", {"r": (0, 1)}, "6", "u_n + u = 3", "r^2", 4 * np.pi / 3),
        ("polar", {"r": (0, 1), "theta": (0, 2)}, "4", "u = r^2", "r^2", 1),
        ("cartesian", {"r": (0, 1)}, "2", "u = r", "r^2", 1),
    ],
)
def test_the_operators_follow_the_coordinates(kind, domain, equation, condition, exact, volume):
    s = solve(
        f"laplacian(u) = {equation}",
        domain,
        f"{condition} on boundary",
        coordinates=kind,
        exact=exact,
    )
    assert s.error() < 1e-10 and s["1"].integral() == pytest.approx(volume)


def test_the_operators_on_a_sphere_with_both_angles():
    """x·z has no Laplacian, and its gradient has the square x² + z²."""
    x, z = "r*sin(theta)*cos(phi)", "r*cos(theta)"
    texts = {
        "f": f"{x}*{z}",
        "a": "laplacian(f)",
        "b": f"dot(grad(f), grad(f)) - ({x})^2 - ({z})^2",
    }
    domain = BALL | {"phi": (0, "2*pi")}
    problem = mp.Problem("u = 0", domain, parameters=texts, coordinates="spherical")
    region = problem.equations.region
    for name in "ab":
        assert abs(region.evaluate(problem.scope.values[name], np.array([[0.7, 1, 2]]))) < 1e-14
    assert region.periodic.tolist() == [False, False, True]


def test_the_axis_needs_no_condition_in_a_sector_or_a_plate():
    half, conditions = BALL, ["u(r=1) = sin(theta)", "u_n = -1 on rest"]
    s = solve("laplacian(u) = 0", half, conditions, coordinates="polar", exact="r*sin(theta)")
    assert s.error() < 1e-10
    clamped, exact = "u = u_n = 0 on boundary", "(1 - r^2)^2"
    s = solve("laplacian(laplacian(u)) = 64", DISC, clamped, coordinates="polar", exact=exact)
    assert s.error() < 1e-7


def test_a_condition_on_the_ends_of_a_turn_makes_a_slit():
    ring = {"r": (1, 2), "theta": (0, "2*pi")}
    conditions = ["u(theta=0) = 0", "u = theta on rest"]
    s = solve("laplacian(u) = 0", ring, conditions, coordinates="polar", exact="theta")
    assert s.error() < 1e-10


def test_a_drum_has_the_zeros_of_bessel():
    drum = mp.Problem(
        "-laplacian(u) = k^2*u", DISC, "u = 0 on boundary", coordinates="polar", infer={"k": 0}
    )
    modes = mp.eigen(drum, 6, progress=False)
    zeros = np.sort([*jn_zeros(0, 2), *jn_zeros(1, 1).repeat(2), *jn_zeros(2, 1).repeat(2)])
    assert [mode.parameters["k"] for mode in modes] == pytest.approx(zeros, rel=1e-10)
    assert modes[0]["u^2"].integral() == pytest.approx(1)


@pytest.mark.parametrize("backend", [None, JAX])
def test_a_disc_trains_and_is_drawn_as_a_disc(backend, tmp_path):
    problem = mp.Problem(
        "-laplacian(u) = 4",
        DISC,
        "u = cos(theta) on boundary",
        coordinates="polar",
        exact="1 - r^2 + r*cos(theta)",
    )
    net = mp.FourierNet(80, mp.Gaussian(0.3), frozen=True)
    s = mp.train(
        problem, net, mp.GaussNewton(), 3, points=(15, 15), backend=backend, progress=False
    )
    s.save(tmp_path / "s.npz")
    assert mp.load(tmp_path / "s.npz").error() == s.error() < 1e-6
    image = s.plot().images[0].get_array()
    x, y = np.meshgrid(*[np.linspace(-1, 1, len(image))] * 2)
    assert np.abs(image - (1 - x**2 - y**2 + x)).max() < 1e-5
    assert image.count() / image.size == pytest.approx(np.pi / 4, rel=0.01)


@pytest.mark.parametrize("z", [STAR, HOOK, HOOK[::-1], np.r_[-1 - 1j, -1j, 1 - 1j, 1j, -1 - 1j]])
def test_a_polygon_holds_the_right_points(z):
    x = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    inside = Path(np.c_[z.real, z.imag]).contains_points(x)
    for text, right in ((polygon(z), inside), (f"not {polygon(z)}", ~inside)):
        assert (mp.Problem("u = 1", SQUARE, where=text).equations.region.contains(x) == right).all()


@pytest.mark.slow
@pytest.mark.parametrize("is_hole", [False, True])
def test_a_star_with_a_flux_through_its_edge(is_hole, tmp_path):
    star, area = polygon(0.8 * STAR), 0.32 * (STAR.conj() * np.roll(STAR, -1)).imag.sum()
    conditions = [f"u + u_n = exp(x)*(sin(y)*(1 + n_x) + cos(y)*n_y) on {star}"]
    conditions += [f"u = {WAVE} on rest"] * is_hole
    s = solve("laplacian(u) = 0", SQUARE, conditions, where="not " * is_hole + star, exact=WAVE)
    s.save(tmp_path / "s.npz")
    assert mp.load(tmp_path / "s.npz").error() < 1e-10
    assert s["1"].integral() == pytest.approx(4 - area if is_hole else area, rel=1e-12)


def test_a_named_formula_has_derivatives_and_a_declared_name_wins():
    named = {"q": "(1 + x)*u_x", "n": "x^2", "polygon": 2}
    s = solve("q_x = n_x + polygon", {"x": (0, 1)}, ["u(0) = 0", "q(0) = 1"], parameters=named)
    assert s(1) == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"where": "polygon((0, 0), (1, 1), (1, 0), (0, 1))"}, r"crosses itself.*\(1, 1\).*order"),
        ({"where": "polygon((0, 0), (1, 1), (0.5, 0.5))"}, "three vertices"),
        ({"where": "polygon((0, 0), (1, x), (1, 0))"}, "two real numbers"),
        ({"domain": {"r": (-1, 1)}, "coordinates": "polar"}, "r starts at -1.*Start it at 0"),
        ({"domain": DISC, "coordinates": "spherical"}, "angle from the pole"),
        ({"domain": {"r": (0, 1), "theta": (0, 360)}, "coordinates": "polar"}, "radians"),
        ({"coordinates": "polar"}, "go by the names r, theta"),
        ({"coordinates": "polr"}, "Did you mean 'polar'"),
        ({"equation": "dot(u, grad(u)) = 1"}, "dot needs a vector"),
        ({"equation": "k_x*u = 1", "parameters": {"k": 1}}, "Unknown name 'k_x'"),
        ({"equation": "u = n_x"}, "Move it to `conditions`"),
        ({"equation": "diff(u, x, 0.5) = 1"}, "fractional derivative"),
        ({"equation": "caputo(u, 0.5) = 1"}, "fractional derivative"),
        ({"equation": "d^(1/2)u/dx^(1/2) = 1"}, "fractional derivative"),
        ({"conditions": "u(x=inf) = 0"}, "infinite interval"),
        ({"conditions": "u >= 0"}, "inequality.*penalty"),
        ({"equation": "u = qqq"}, r"declared names are x, y, u\. "),
    ],
)
def test_bad_input(keywords, message):
    with pytest.raises(mp.ProblemError, match=message):
        mp.Problem(**{"equation": "laplacian(u) = 1", "domain": SQUARE} | keywords)
