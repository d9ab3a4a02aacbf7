"""After solve, a value outside the domain is NaN. A trained network extrapolates."""

from pathlib import Path

import numpy as np
import pytest

import minipinn as mp

DECAY = mp.Problem("u' = -u", {"t": (0, 1)}, "u(0) = 1")


def solve(problem, **keywords):
    return mp.solve(problem, progress=False, **keywords)


def test_beyond_the_ends_and_a_family(tmp_path):
    solve(DECAY.replace(equation="u' = -k*u", vary={"k": (1, 2)})).save(tmp_path / "u.npz")
    u = mp.load(tmp_path / "u.npz")
    assert u(t=1.0009, k=1) == pytest.approx(np.exp(-1.0009))
    for field in (u, u.diff("t"), u["k*u^2"]):
        assert np.isnan(field(t=[1.002, -0.002, np.inf, 0.5], k=[1, 1, 1, 2.1])).all()


def test_a_hole():
    box, where = {"x": (-1, 1), "y": (-1, 1)}, ["x^2 + y^2 <= 1", "x^2 + y^2 >= 0.25"]
    u = solve(mp.Problem("laplacian(u) = 0", box, "u = x*y on boundary", where=where))
    x = np.array([0, 0.496, 0.4985, 1.0015, 1.004]) / np.sqrt(2)
    assert u(x, x) == pytest.approx(x**2 * [np.nan, np.nan, 1, 1, np.nan], nan_ok=True)
    assert u["u(x=0)"](y=[0, 0.7]) == pytest.approx([np.nan, 0], nan_ok=True)


def test_a_periodic_axis_wraps():
    u = solve(mp.Problem("u'' - u = -2*sin(x)", {"x": (0, "2*pi")}, periodic="x"))
    assert u(100) == pytest.approx(np.sin(100))


def test_both_parts_of_a_complex_value():
    value = solve(DECAY.replace(equation="u' = i*u"))(2)
    assert np.isnan(value.real) and np.isnan(value.imag)


def test_a_mode():
    problem = mp.Problem("-u'' = E*u", {"x": (0, 1)}, "u = 0 on boundary", infer={"E": 9})
    assert np.isnan(mp.eigen(problem, 1, progress=False)[0](1.1))


@pytest.mark.parametrize("kind", ["solved", "trained", "deep"])
def test_old_files(kind):
    u = mp.load(Path(__file__).parents[1] / "data" / f"format-1-{kind}.npz")
    assert np.isnan(u(*(2 * b - a for a, b in u.problem.domain.values()))) == (kind == "solved")


@pytest.mark.filterwarnings("ignore::minipinn.ConvergenceWarning")
@pytest.mark.parametrize("keywords", [{}, {"windows": 2}])
def test_a_network_extrapolates(keywords):
    network = mp.FourierNet(8, mp.Gaussian(1))
    assert np.isfinite(mp.train(DECAY, network, mp.Adam(0.01), 2, progress=False, **keywords)(3))


def test_a_guess_may_come_from_a_smaller_domain():
    longer = mp.Problem("u' = -u^2", {"t": (0, 1.2)}, "u(0) = 1", exact="1/(1 + t)")
    assert solve(longer, guess=solve(DECAY)["u"]).error() < 1e-10


def test_differences_stay_where_a_wrapped_solution_has_values():
    old = solve(DECAY)
    slope = mp.Problem("u = diff(f, t)", {"t": (0, 1)}, parameters={"f": lambda t: old(t)})
    assert solve(slope)(1) == pytest.approx(-np.exp(-1), abs=1e-9)
