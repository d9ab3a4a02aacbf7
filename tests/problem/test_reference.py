"""The classical solvers that supply `exact`, against refinement and published values."""

import pickle
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import minipinn as mp
from minipinn.analysis.accuracy import unseen_axes
from minipinn.catalog.reference import Cavity, Evolution


def test_evolution_converges_at_fourth_order_to_a_soliton():
    soliton = "3*sech((x - t)/2)^2"
    box = {"t": (0, 2), "x": (-30, 30)}
    problem = mp.Problem("u_t + u*u_x + u_xxx = 0", box, f"u(t=0) = {soliton}", periodic="x")
    x = np.linspace(-5, 5, 50)
    exact = 3 / np.cosh((x - 2) / 2) ** 2
    errors = [np.abs(Evolution(problem, 256, n)(0 * x + 2, x) - exact).max() for n in (100, 200)]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(4, abs=0.5), errors


@pytest.mark.slow
def test_kdv_has_the_extrema_of_paper_b_s_reference():
    exact = replace(mp.catalog.get("kdv").exact, steps=4000)
    u = exact(np.ones(511), -1 + 2 * np.arange(511) / 511)
    assert (u.max(), u.min()) == pytest.approx((2.39872, -0.69511), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "t", "x", "value", "within"),
    [  # from Maziar Raissi's data files (maziarraissi/PINNs, MIT licence)
        ("allen-cahn", 0.25, -0.609375, -0.40308408675989593, 1e-6),
        ("burgers-shock", 0.99, -0.019607843137254943, 0.7102929941785203, 1e-8),
    ],
)
def test_published_values(name, t, x, value, within):
    problem = pickle.loads(pickle.dumps(mp.catalog.get(name)))
    assert problem.exact(np.array(t), np.array(x)) == pytest.approx(value, abs=within)


@pytest.mark.slow
def test_kuramoto_sivashinsky_by_refinement():
    exact = mp.catalog.get("kuramoto-sivashinsky").exact
    t, x = np.full(64, 0.9876), np.linspace(0, 6, 64)
    coarse, fine = (replace(exact, points=p, steps=n)(t, x) for p, n in [(320, 5000), (512, 10000)])
    assert np.abs(coarse - fine).max() < 1e-4 < 1 < np.abs(fine).max()


def test_a_kink_in_the_start_does_not_limit_allen_cahn():
    problem = mp.catalog.get("allen-cahn")
    t, x = np.meshgrid(*(axis[::5] for axis in unseen_axes(problem.equations.region)))
    coarse, fine = replace(problem.exact, points=2048, steps=500)(t, x), problem.exact(t, x)
    assert np.linalg.norm(coarse - fine) < 3e-8 * np.linalg.norm(fine)


def test_cavity_agrees_with_finite_elements():
    flows = tomllib.loads((Path(__file__).parents[1] / "data" / "flows.toml").read_text("utf-8"))
    x, y, *right = (np.array(flows["cavity"]["right"][name]) for name in "xyuv")
    exact = mp.catalog.get("cavity").exact
    ours = np.array([exact["u"](x, y), exact["v"](x, y)])
    assert np.linalg.norm(ours - right) < 1e-5 * np.linalg.norm(right)


def test_cavity_meets_its_conditions_right_into_the_corners():
    flow = Cavity(100, 24)
    s = np.array([1e-9, 1e-3, 0.4, 1 - 1e-3, 1 - 1e-9])
    for x, y, speed in [(s, 1 + 0 * s, 1), (s, 0 * s, 0), (0 * s, s, 0), (1 + 0 * s, s, 0)]:
        np.testing.assert_allclose(flow.u(x, y), speed, atol=1e-12)
        np.testing.assert_allclose(flow.v(x, y), 0, atol=1e-12)
    assert np.isfinite([flow.u(0.0, 1.0), flow.v(1.0, 1.0)]).all()


def test_cavity_has_the_known_extrema_on_its_centre_lines():
    exact = mp.catalog.get("cavity").exact
    assert exact["u"](0.5, 0.4581) == pytest.approx(-0.21404, abs=2e-5)
    assert exact["v"](0.237, 0.5) == pytest.approx(0.17957, abs=2e-5)


def test_the_driven_wave_has_paper_b_s_boundary_values():
    problem = mp.catalog.get("driven-wave-4")
    x = np.array([[0.31, 0], [0.57, 0.1], [0.2, 0.5]])
    values = problem.equations.region.evaluate(problem.exact_formulas["u"], x)
    np.testing.assert_allclose(values, [0.17420001, -0.18789851, 0], atol=1e-8)
