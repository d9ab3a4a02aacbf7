"""Rules of the patches and of inference, each with a case that goes wrong without it."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.adaptive.newton import Newton

LINE, BOX, ZERO = {"x": (0, 1)}, {"x": (-1, 1), "y": (-1, 1)}, "u = 0 on boundary"
T = np.linspace(0.1, 3, 30)


def solve(problem, **options):
    return mp.solve(problem, progress=False, **options)


def known(equation, g, **keywords):
    return mp.Problem(
        equation, BOX, "u = g on boundary", parameters={"g": g}, exact="g", **keywords
    )


def shaped(where):
    return known("(2 + x)*laplacian(u) = -5*(2 + x)*g", "sin(x)*cos(2*y)", where=where)


def measured(equation, conditions, u, noise, **infer):
    data = {"t": T, "u": u + noise * np.random.default_rng(0).normal(size=len(T))}
    return mp.Problem(equation, {"t": (0, 3)}, conditions, data=data, infer=infer)


@pytest.fixture
def factorisations(monkeypatch):
    """The number of patches in each, so far."""
    found, factor = [], Newton.factor

    def counted(newton, *arguments):
        found.append(len(newton.nodes.mesh.patches))
        return factor(newton, *arguments)

    monkeypatch.setattr(Newton, "factor", counted)
    return found


CONVERGES_ONLY_WITH = {
    "dropping pieces with no room": lambda: shaped("abs(x) + abs(y - 1) >= 0.7"),
    "points around corners": lambda: shaped(
        ["y >= x/2 + 0.0113", "y <= 2*x + 0.0313", "x + y <= 0.06"]
    ),
    "a line search in the refinement of λ": lambda: mp.Problem(
        "diff(where(x < 0.5, 1, 4)*u_x, x) = -1", LINE, ["u'(0) = 0", "u'(1) + 1e-8*u(1) = 0"]
    ),
    "a least variation for a constant field": lambda: mp.Problem(
        "u'' = 0", LINE, "u = 1 on boundary"
    ),
    "a least scale where coefficients vanish": lambda: mp.Problem(
        "(1 - cos(x))^2*u = (2*sin(x/2)^2)^2*exp(x)", LINE
    ),
}


@pytest.mark.parametrize("rule", CONVERGES_ONLY_WITH)
def test_it_converges(rule):
    assert solve(CONVERGES_ONLY_WITH[rule](), tol=1e-5 if "with no" in rule else 1e-8).converged


def test_a_film_needs_each_remainder_projected_twice():
    film = mp.Problem("diff(where(abs(x - 0.5) < 1e-3, 1e-9, 1)*u_x, x) = 1", LINE, ZERO)
    assert solve(film).estimate < 1e-12


QUICK_ONLY_WITH = {  # and the most factorisations
    "ending restarts that lead home": (
        ("u' = -a^2*u", "u(0) = 1", np.exp(-T), 1e-3),
        {"a": 0.5},
        22,
    ),
    "ending those that promise little": (("u = sin(w*t)", (), np.sin(8 * T), 0.01), {"w": 20}, 68),
    "no restarts of a factor, given plenty of data": (
        ("k*u' = -u", "u(0) = 1", np.exp(-T), 0.1),
        {"k": -30},
        21,
    ),
    "halving a step": (("u' = -u/k", "u(0) = 1", np.exp(-5 * T), 1e-3), {"k": 30}, 95),
    "a step in 1/c": (("u = A*sin(2*t + p)", (), np.sin(2 * T + 1), 0.01), {"A": 2, "p": 0.5}, 53),
}


@pytest.mark.parametrize("rule", QUICK_ONLY_WITH)
def test_restarts_are_few(rule, factorisations):
    problem, guesses, most = QUICK_ONLY_WITH[rule]
    assert solve(measured(*problem, **guesses)).converged and len(factorisations) <= most


def test_free_constants_end_the_refinement():
    t, x = np.random.default_rng(0).random((2, 80))
    data, start = {"t": t, "x": x, "u": np.exp(-t) * np.sin(np.pi * x)}, "u(t=0) = sin(pi*x)"
    rod = mp.Problem(
        "c*u_t = D*u_xx", {"t": (0, 1)} | LINE, [start, ZERO], data=data, infer={"D": 1, "c": 2}
    )
    with pytest.warns(mp.ConvergenceWarning, match="only D/c"):
        assert len(solve(rod).history.loss) < 4


def test_an_idle_constant_is_named_beside_a_free_pair():
    problem = measured("u' = -a*b*u + where(t > 4, c, 0)", "u(0) = 1", np.exp(-T), 0, a=2, b=1, c=1)
    with pytest.warns(mp.ConvergenceWarning, match="value of c makes too little"):
        solve(problem)


def test_two_terms_that_can_be_swapped_are_found_by_swapping_their_rates():
    u = np.exp(-0.3 * T) + 5 * np.exp(-4 * T)
    with pytest.warns(mp.ConvergenceWarning, match="not unique"):
        solve(measured("u = a*exp(-b*t) + c*exp(-d*t)", (), u, 1e-3, a=1, b=0.4, c=4, d=3))


@pytest.mark.slow
def test_lines_that_cross_need_cuts_at_their_corners_and_more_points_on_small_pieces(
    factorisations,
):
    a, b, c = "abs(x - y - 0.1)", "abs(x + y - 0.2)", "abs(x + 0.3*y - 0.2)"
    s = solve(
        known(f"laplacian(u) = 6*({a} + {b} + {c})", f"({a}^3 + {b}^3)/2 + {c}^3/1.09"), tol=1e-6
    )
    assert s.error() < 1e-10 and len(set(factorisations)) == 1  # no patch is split later


@pytest.mark.slow
def test_a_singularity_along_a_curve_is_integrated_without_subdividing():
    s = solve(mp.Problem("u = x", {"x": (0, 1), "y": (0, 1)}))
    with pytest.warns(UserWarning, match="rough or singular"):
        value = s["log((x - y - 0.1)^2)"].integral()
    # The second antiderivative of log s² is G = s²·log|s| − 1.5·s².
    s = np.array([0.9, 0.1, 1.1])
    assert value == pytest.approx((s**2 * (np.log(s) - 1.5)) @ [1, -2, 1], rel=0.01)
