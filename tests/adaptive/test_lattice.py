"""The parts of the fit that divides by the symbol, each against a formula or a dense solve."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.adaptive.on_lattice.initial import first_state
from minipinn.kernels import Operators, Points, tensor_product
from minipinn.lattice import axes, walls
from minipinn.lattice.anderson import Anderson
from minipinn.lattice.evolution import Evolution, Unsuited
from minipinn.lattice.nodes import radau
from minipinn.lattice.series import LatticeSeries
from minipinn.lattice.symbol import Symbol
from minipinn.lattice.terms import Terms
from minipinn.lattice.window import Window

RING = {"t": (0, 1), "x": (0, "2*pi")}
ROD = {"t": (0, 1), "x": (0, 1)}


def window_of(problem, size, span=(0.0, 1.0)):
    evolution = Evolution(problem.equations, 0)
    terms = Terms(evolution, (each.sized([size]) for each in evolution.lattices()[0]))
    return Window(terms, radau(12), span, first_state(terms))


@pytest.mark.parametrize("order", range(5))
@pytest.mark.parametrize(
    ("kind", "k", "phase"),
    [
        (axes.Waves, 2 * np.pi, 0.4),
        (axes.HalfWaves, 2 * np.pi, 0.4),
        (axes.Cosines, 1.5 * np.pi, 0),
        (axes.Sines, 1.5 * np.pi, -np.pi / 2),
        (axes.Polynomials, 2.2, 0.4),
    ],
)
def test_each_axis_differentiates_a_wave_on_its_grid_and_off_it(kind, k, phase, order):
    def wave(x, order):
        return k**order * np.cos(k * (x - 1) + phase + order * np.pi / 2)

    axis = kind(1.0, 2.0, 18)
    lattice, x = axes.Lattice((axis,)), np.array([1, 1.37, 3])
    c, allowed = lattice.from_grid(wave(axis.grid, 0)), 1e-13 * 60**order
    derived = lattice.symbol([order]) * lattice.differentiated(c, [order])
    on_grid = lattice.derived([order]).to_grid(derived).real
    np.testing.assert_allclose(on_grid, wave(axis.grid, order), atol=allowed)
    np.testing.assert_allclose((axis.features(x, order) @ c).real, wave(x, order), atol=allowed)


@pytest.mark.parametrize("kind", [axes.HalfWaves, axes.Cosines, axes.Polynomials])
@pytest.mark.parametrize("size", [5, 8, 13, 21])
def test_a_square_has_no_aliasing(kind, size):
    axis = kind(0.0, 1.0, kind(0.0, 1.0, size).filled)
    small, large = (axes.Lattice((axis,)).sized([n]) for n in (axis.size, 2 * axis.size))
    c = small.from_grid(np.random.default_rng(0).normal(size=axis.points))
    whole = large.from_grid(large.to_grid(large.resized(c)) ** 2)
    np.testing.assert_allclose(
        small.from_grid(small.to_grid(c) ** 2), small.resized(whole), atol=1e-13
    )


def test_the_end_of_a_window_is_right_to_order_2m_minus_1():
    def error(h):  # of u' = u
        D = radau(3).D
        return abs(np.linalg.solve(D / h - np.eye(3), D.sum(axis=1) / h)[-1] - np.exp(h))

    assert np.log2(error(0.1) / error(0.05)) == pytest.approx(6, abs=0.1)


def test_polynomials_under_conditions_become_the_waves_of_a_clamped_beam():
    axis = axes.Polynomials(0.0, 1.0, 30)
    clamped = [walls.Wall(end, weights) for end in (0, 1) for weights in ((1,), (0, 1))]
    E = walls.constrained(axis, clamped).E
    fourth = E.T @ axis.derivative(4) @ E
    np.testing.assert_allclose(np.diag(fourth)[:2] ** 0.25, [4.730040745, 7.853204624])
    assert abs(fourth[0, 1:5]).max() < 1e-6


def test_one_step_solves_a_stiff_linear_system():
    problem = mp.Problem(
        ["u_t = 1000*(u_xx - v_x) + v", "v = u_x"],
        RING,
        "u(t=0) = sin(x)",
        fields=["u", "v"],
        periodic="x",
    )  # so u = sin(x + t)
    window = window_of(problem, 8)
    u = window.held()
    coefficients = window.terms.mean_coefficients(window.rates(u), window.times)
    u = window.stepped(u, Symbol(window.terms, coefficients, window.nodes.z))
    true = np.sin(window.terms.grids[0] + window.times[:, None])
    np.testing.assert_allclose(window.lattices[0].to_grid(u[0]), true, atol=1e-7)


def test_acceleration_solves_a_linear_problem_on_which_plain_steps_diverge():
    A, b, anderson = np.diag([-3, 2]), np.ones((1, 2)), Anderson()
    u = np.zeros((1, 2))
    for _ in range(3):
        u = anderson.accelerated(u @ A + b, u @ A + b - u, np.ones(1))
    np.testing.assert_allclose(u, [[0.25, -1]], rtol=1e-8)


def test_a_series_is_the_same_on_a_grid_as_at_scattered_points():
    rng = np.random.default_rng(0)
    lattice = axes.Lattice((axes.Sines(0, 1, 6), axes.HalfWaves(0, 2, 5)))
    c = rng.normal(size=(1, 4, 7, 6)) + 1j * rng.normal(size=(1, 4, 7, 6))
    series = LatticeSeries(c, (lattice,), 1, (0.5, 1.0))
    x = tensor_product([rng.uniform(0.5, 1, 40) for _ in range(3)])
    operators, few = Operators.derivatives((0, 0, 0), (1, 2, 1)), slice(None, None, 997)
    on_grid = series.apply(0, operators, Points(x))[:, few]
    np.testing.assert_allclose(series.apply(0, operators, Points(x[few])), on_grid, rtol=1e-9)


@pytest.mark.parametrize(
    ("equation", "wall", "kind"),
    [
        ("u_t = u_xx - u^3", "u = 0", axes.Sines),
        ("u_t = u_xx - u*u_x + sin(pi*x)", "u = 0", axes.Sines),
        ("u_t = u_xx - u^2", "u_n = 0", axes.Cosines),
        ("u_t = u_xx - u^2", "u = 0", axes.Polynomials),
        ("u_t = u_xx - u^3 + 1", "u = 0", axes.Polynomials),
        ("u_t = u_xx - x*u^2", "u_n = 0", axes.Polynomials),
        ("u_t = u_xx - u^3", "u = t", axes.Polynomials),
    ],
)
def test_sines_and_cosines_serve_only_if_a_mirror_image_is_a_solution(equation, wall, kind):
    problem = mp.Problem(equation, ROD, ["u(t=0) = 0", f"{wall} on boundary"])
    assert type(Evolution(problem.equations, 0).lattices()[0][0].axes[0]) is kind


@pytest.mark.parametrize(
    ("equation", "conditions"),
    [
        ("u_t = u_xx - u*integral(u)", ["u = 0 on boundary"]),
        ("u_t = u_xx - u^2", ["u(x=0) = 0", "u_x(x=1) = u(x=1)^4"]),
        ("u_t = u_xx - u^2", ["u(x=0) = u(x=1)", "u_x(x=0) = 0"]),
        ("u_t = u_xx - u^2", ["u(x=0) = 0", "u(x=0.5) = 0"]),
        ("u_t = u_xx - u^2", ["u(x=0) = 0", "u_x(x=0) = 0"]),
        ("u_t = u_xx - u^2", ["u(x=0) = 0", "u_t(x=1) = u_x(x=1)"]),
        ("u_t = u_xx - u^2", ["u = 0 on boundary", "u_t(t=0) = 1"]),
        ("u_t = u_xxx - u^2", ["u = 0 on boundary", "u_x(x=0) = 0"]),
    ],
)
def test_what_a_lattice_cannot_state_is_declined(equation, conditions):
    problem = mp.Problem(equation, ROD, ["u(t=0) = sin(pi*x)", *conditions])
    with pytest.raises(Unsuited):
        Evolution(problem.equations, 0).lattices()
