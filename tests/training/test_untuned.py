"""Informed() and Adam("auto"): where the frequencies go, and that units do not matter."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.fourier import data_spectrum, response

UNIT = {"t": (0, 1), "x": (0, 1)}


def sample(*arguments, **keywords):
    return mp.Informed().sample(mp.Problem(*arguments, **keywords), 500)


def run(problem, steps, network=None):
    network = network or mp.FourierNet(150, mp.Informed())
    return mp.train(problem, network, mp.Adam("auto"), steps, points=(20, 20), progress=False)


def test_two_waves_that_do_not_fit_the_interval_are_found_without_leakage():
    x, nu = np.arange(64) / 64, np.arange(128) / 4
    g = np.sin(2 * np.pi * 0.75 * x) + 0.1 * np.cos(2 * np.pi * 10.25 * x)
    found = data_spectrum.amplitudes(g, (x < 0.4) | (x > 0.5), nu)
    assert found[[3, 41]] == pytest.approx([1, 0.1], rel=0.01) and found.sum() < 1.11


def test_the_bandwidth_of_scattered_values():
    x = np.random.default_rng(0).random((400, 1))
    assert data_spectrum.bandwidth(x, np.sin(2 * np.pi * 6 * x[:, 0])) == pytest.approx(6, rel=0.3)


def test_the_data_picks_a_part_of_the_zero_set_of_a_system():
    equations, start = ["u_t = 2*v_x", "v_t = 2*u_x"], ["u(t=0) = sin(20*pi*x)", "v(t=0) = 0"]
    w = sample(equations, UNIT, start, fields=["u", "v"], periodic="x")
    assert (w[:, 1] == np.round(w[:, 1])).all() and np.abs(np.abs(w[:, 1]) - 10).max() <= 3
    assert np.std(np.abs(w[:, 0]) - 2 * np.abs(w[:, 1])) < 0.4


def test_a_forced_oscillator_gets_the_driving_and_the_natural_frequency():
    w = np.abs(sample("u'' + (16*pi)^2*u = sin(40*pi*t)", {"t": (0, 1)}, ["u(0) = 0", "u'(0) = 0"]))
    near = [np.mean(np.abs(w - frequency) < 2.5) for frequency in (8, 20)]
    assert min(near) > 0.2 and sum(near) > 0.98


def test_exact_is_never_read_and_the_bound_holds():
    heat = mp.catalog.get("heat-multiscale")
    w = mp.Informed(bound=(3, 4)).sample(heat, 200)
    assert (np.abs(w) <= [3, 4]).all()
    np.testing.assert_array_equal(w, mp.Informed(bound=(3, 4)).sample(heat.replace(exact="x"), 200))


def test_a_field_without_data_takes_its_size_from_the_others():
    problem = mp.Problem(["u' = v", "v' = -1e6*u"], {"t": (0, 0.01)}, "u(0) = 3", fields=["u", "v"])
    assert response.sizes(problem.equations) == pytest.approx([3, 3000], rel=0.1)


@pytest.mark.parametrize(
    "keywords",
    [
        {"equation": "u_t = u_xx"},
        {"equation": "u = sin(9*x)"},
        {"equation": "u_t = sqrt(abs(u))*u_xx/x + exp(u)", "conditions": "u(t=0) = 900"},
        {"equation": "u_t = u_xx", "where": "x < t + 0.3", "conditions": "u = t on boundary"},
        {"equation": "u_t = u_xx", "data": {"t": [0.5], "x": [0.5], "u": [1.0]}},
        {"equation": ["u_t = u_x", "u_x = 1"], "periodic": ["t", "x"]},
        {
            "equation": "laplacian(u) = sin(a + b)",
            "domain": dict.fromkeys("abcdfg", (-1, 1)),
            "where": "a^2 + b^2 + c^2 + d^2 + f^2 + g^2 < 1",
            "conditions": "u = a on boundary",
        },
    ],
)
def test_unusual_problems_get_a_spread_of_frequencies(keywords):
    w = sample(**{"domain": UNIT} | keywords)
    assert np.isfinite(w).all() and (w.std(axis=0) > 0.1).all()


@pytest.mark.parametrize(("T", "L", "U"), [(1, 1, 1), (1e3, 1e-3, 1e6), (1e-4, 50, 1e-7)])
def test_heat_is_learnt_in_any_units(T, L, U):
    parameters = {"k": 0.02 * L**2 / T, "U": U, "w": 3 * np.pi / L}
    start, exact = ["u(t=0) = U*sin(w*x)", "u = 0 on boundary"], "U*sin(w*x)*exp(-k*w^2*t)"
    domain = {"t": (0, T), "x": (0, L)}
    heat = mp.Problem("u_t = k*u_xx", domain, start, parameters=parameters, exact=exact)
    assert run(heat, 300).error() < 0.03


def test_a_saved_run_continues_as_an_unbroken_one(tmp_path):
    heat = mp.catalog.get("heat-single")
    run(heat, 4).save(tmp_path / "s.npz")
    continued = run(heat, 4, mp.load(tmp_path / "s.npz"))
    np.testing.assert_array_equal(continued.history.loss, run(heat, 8).history.loss)


def test_the_settings_of_paper_a_need_sigma():
    with pytest.raises(ValueError, match="needs sigma"):
        mp.Informed(mix=0.5)
