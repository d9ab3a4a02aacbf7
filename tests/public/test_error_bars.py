"""Weights, standard errors that the data supports, and constants that are not unique."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import minipinn as mp

T = np.linspace(0.1, 2, 20)
SIGMA = np.where(np.arange(20) % 2, 0.3, 0.001)
Y = np.exp(-T) + SIGMA * np.random.default_rng(0).normal(size=20)


def solve(problem):
    return mp.solve(problem, progress=False)


def decay(data, conditions="u(0) = 1", **keywords):
    keywords = {"infer": {"k": 2}} | keywords
    return mp.Problem("u' = -k*u", {"t": (0, 2)}, conditions, data=data, **keywords)


def reference(t, y, sigma=None):
    given = {"sigma": sigma, "absolute_sigma": sigma is not None}
    k, covariance = optimize.curve_fit(lambda t, k: np.exp(-k * t), t, y, **given)
    return k.item(), np.sqrt(covariance.item())


@pytest.mark.parametrize(("conditions", "count"), [("u(0) = 1", 1), ((), 2)])
def test_with_nothing_to_spare_the_standard_error_is_unknown(conditions, count):
    s = solve(decay({"t": T[-count:], "u": np.exp(-T[-count:])}, conditions))
    assert s.parameters["k"] == pytest.approx(1) and s.uncertainty["k"] == np.inf
    assert "unknown" in s.message and "±" not in s.message


def test_with_little_to_spare_the_interval_is_students():
    t, y = T[[4, 10, 16]], Y[[4, 10, 16]]
    half_width = stats.t.ppf(0.975, 2) * reference(t, y)[1]
    s = solve(decay({"t": t, "u": y}))
    assert 1.96 * s.uncertainty["k"] == pytest.approx(half_width, rel=1e-3)


def test_a_sigma_gives_the_weighted_fit_and_is_kept(tmp_path):
    rows = "\n".join(f"{t},{y},{sigma}" for t, y, sigma in zip(T, Y, SIGMA, strict=True))
    (tmp_path / "u.csv").write_text(f"t (min),u [mg/L],sigma\n{rows}")
    s, (k, error) = solve(decay(tmp_path / "u.csv")), reference(T, Y, SIGMA)
    assert s.converged and s.parameters["k"] == pytest.approx(k, rel=1e-6)
    assert s.uncertainty["k"] == pytest.approx(error, rel=1e-3)
    s.save(tmp_path / "s.npz")
    problem = pickle.loads(pickle.dumps(mp.load(tmp_path / "s.npz").problem))
    again = solve(problem.replace(infer={"k": 3}))
    assert again.parameters["k"] == pytest.approx(k, rel=1e-6)
    assert "t (min), u (mg/L)" in s.message and "t (min), u (mg/L)" in again.message


def test_one_measurement_with_a_sigma():
    s = solve(decay({"t": [1], "u": [np.exp(-1)], "u_sigma": 0.01}))
    assert s.converged and s.uncertainty["k"] == pytest.approx(0.01 * np.e, rel=1e-3)


def test_fields_of_unequal_size_and_number_are_weighted_by_their_sigmas_alone():
    rng = np.random.default_rng(1)
    u = np.exp(-T) + 0.01 * rng.normal(size=20)
    v = 100 * (1 - np.exp(-T)) + 0.5 * rng.normal(size=20)
    v[5:] = np.nan
    problem = mp.Problem(
        ["u' = -k*u", "v' = 100*k*u"],
        {"t": (0, 2)},
        ["u(0) = 1", "v(0) = 0"],
        fields=["u", "v"],
        infer={"k": 2},
        data={"t": T, "u": u, "v": v, "u_sigma": 0.01, "v_sigma": 0.5},
    )
    k, error = reference(np.r_[T, T[:5]], np.r_[u, 1 - v[:5] / 100], [0.01] * 20 + [0.005] * 5)
    s = solve(problem)
    assert s.parameters["k"] == pytest.approx(k, rel=1e-5)
    assert s.uncertainty["k"] == pytest.approx(error, rel=1e-3)
    with pytest.raises(mp.ProblemError, match="'sigma' could belong to either"):
        problem.replace(data={"t": T, "u": u, "v": v, "sigma": 0.01})


def test_sigmas_that_are_too_small_fail_the_chi_square_test():
    with pytest.warns(mp.ConvergenceWarning, match="chi-square"):
        assert solve(decay({"t": T, "u": Y, "sigma": SIGMA / 3})).status == "misfit"


def test_a_plain_fit_an_unknown_function_and_training_are_weighted():
    data = {"t": T, "u": Y, "sigma": SIGMA}
    t = np.linspace(0.3, 1.7, 9)
    wave = data | {"u": Y - np.exp(-T) + np.sin(3 * T)}
    plain = solve(mp.Problem(None, {"t": (0, 2)}, data=wave))
    assert plain(t) == pytest.approx(np.sin(3 * t), abs=0.01)
    s = solve(decay(data, infer={"k(t)": 2}))
    assert s["k"](t) == pytest.approx(1, abs=0.02) and (s.uncertainty["k"](t) < 0.02).all()
    net = mp.FourierNet(30, mp.Gaussian(1), frozen=True)
    trained = mp.train(decay(data), net, mp.GaussNewton(), 30, progress=False)
    assert trained.parameters["k"] == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf])
def test_a_bad_sigma(bad):
    with pytest.raises(mp.ProblemError, match=r"u_sigma is .* at t = 2\. "):
        decay({"t": [1, 2], "u": [0.4, 0.1], "u_sigma": [0.1, bad]})


@pytest.mark.parametrize("title", ["u_sigma", "U Sigma", "sigma_u", "u-σ", "SIGMA"])
def test_a_sigma_as_people_title_it(title, tmp_path):
    (tmp_path / "u.csv").write_text(f"t,u,{title}\n1,{np.exp(-1)},0.01", encoding="utf-8")
    assert solve(decay(tmp_path / "u.csv")).uncertainty["k"] == pytest.approx(0.0272, rel=1e-2)


def test_a_declared_name_is_no_sigma():
    s = solve(decay({"t": T, "u": Y, "sigma": -SIGMA}, parameters={"sigma": 1}))
    assert s.parameters["k"] == pytest.approx(reference(T, Y)[0], rel=1e-4)


# Constants that are not unique


def absorption(**keywords):
    t = np.linspace(0.25, 12, 24)
    c = 6 * (np.exp(-0.2 * t) - np.exp(-1.2 * t)) + 0.01 * np.random.default_rng(0).normal(size=24)
    equations, start = ["g' = -a*g", "c' = a*g/V - b*c"], ["g(0) = 100", "c(0) = 0"]
    data = {"t": t, "c": c}
    return mp.Problem(equations, {"t": (0, 12)}, start, fields=["g", "c"], data=data, **keywords)


def test_two_rates_that_can_be_swapped():
    swapped = r"by a = 0\.2\d*, b = 1\.2\d*, V = 3\.3"
    with pytest.warns(mp.ConvergenceWarning, match=swapped):
        assert solve(absorption(infer={"a": 1, "b": 0.3, "V": 10})).status == "undetermined"
    assert solve(absorption(infer={"a": 1, "b": 0.3}, parameters={"V": 20})).converged


def test_the_guess_chooses_a_sign_but_not_a_root():
    data = {"t": T, "u": np.exp(-0.21 * T)}
    s = solve(decay(data, infer={"a": 1}, parameters={"k": "a^2"}))
    assert s.converged and "equally well by a = -0.4583" in s.message
    with pytest.warns(mp.ConvergenceWarning, match=r"has a = 0\.3, .* by a = 0\.7"):
        solve(decay(data, infer={"a": 0.2}, parameters={"k": "a*(1 - a)"}))


def test_a_restart_leaves_a_local_minimum():
    data = {"t": T, "u": np.sin(8 * T)}
    s = solve(mp.Problem("u = sin(w*t)", {"t": (0, 2)}, infer={"w": 3}, data=data))
    assert s.converged and s.parameters["w"] == pytest.approx(8)


@pytest.mark.slow
@pytest.mark.parametrize("infer", [{"P": 1}, {"P": 1, "a": 0.8}])
def test_the_size_and_place_of_a_narrow_load(infer):
    # Away from it, the load acts as a point force F, less a term in its variance.
    x, a, F, variance = np.arange(1, 10) / 10, 0.37, np.sqrt(np.pi), 0.01**2 / 2
    near, far = np.where(x < a, x, 1 - x), np.where(x < a, 1 - a, a)
    u = F * far * near * (1 - far**2 - near**2 - 3 * variance) / 6
    beam = mp.Problem(
        "u'''' = P*exp(-((x - a)/0.01)^2)",
        {"x": (0, 1)},
        ["u = 0 on boundary", "u''(0) = 0", "u''(1) = 0"],
        parameters={"a": a},
        data={"x": x, "u": u},
        infer={"P": 1},
    )
    s = solve(beam.replace(infer=infer))
    assert s.converged and s["P"](0.5) == pytest.approx(100) and s["a"](0.5) == pytest.approx(a)
