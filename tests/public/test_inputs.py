"""An earlier result in `parameters` must cover what is read of it, and its error is carried on."""

import warnings

import numpy as np
import pytest

import minipinn as mp

T = np.linspace(0, 1, 30)


def solve(*arguments, tol=1e-8, **keywords):
    return mp.solve(mp.Problem(*arguments, **keywords), tol=tol, progress=False)


def rod(times, start, **parameters):
    conditions, exact = [start, "u = 0 on boundary"], "exp(-t)*sin(x)"
    domain = {"t": times, "x": (0, "pi")}
    return solve("u_t = u_xx", domain, conditions, parameters=parameters, exact=exact)


@pytest.fixture(scope="module")
def old():
    return rod((0, 1), "u(t=0) = sin(x)")


@pytest.fixture(scope="module")
def rough():
    """exp(t), to five digits."""
    table = mp.Table(np.exp(T).round(4), t=T)
    return solve("u' = f", {"t": (0, 1)}, "u(0) = 1", parameters={"f": table})


@pytest.mark.parametrize("start", ["old", "old(1, x)", "-diff(old, t)"])
def test_a_restart_reads_one_face(old, start):
    u = rod((1, 3), f"u(t=1) = {start}", old=old)
    assert u.converged and u.error() < 1e-11


def test_what_is_not_covered_is_refused(old, rough):
    for given in (old, old["2*u"], old.diff("x")):
        with pytest.raises(mp.ProblemError, match=r"'old' at t=5.*only t from 0 to 1"):
            rod((5, 6), "u(t=5) = old", old=given)
    for equation in ("u = f", "u = integral(f)", "u = where(t < 1.5, f, 0)"):
        with pytest.raises(mp.ProblemError, match="covers only"):
            mp.Problem(equation, {"t": (0, 2)}, parameters={"f": rough})
    assert solve(
        "u = where(t < 1, f, 0)", {"t": (0, 2)}, tol=1e-5, parameters={"f": rough}
    ).converged


def test_a_hole_is_not_covered_but_an_edge_is():
    box, disc = {"x": (-1, 1), "y": (-1, 1)}, "x^2 + y^2 <= 1"
    ring = solve("laplacian(u) = 0", box, "u = x*y on boundary", where=[disc, "x^2 + y^2 >= 0.25"])
    keywords = {"where": disc, "parameters": {"f": ring}, "exact": "x*y"}
    with pytest.raises(mp.ProblemError, match="covers only"):
        mp.Problem("laplacian(u) = f", box, "u = 0 on boundary", **keywords)
    assert solve("laplacian(u) = 0", box, "u = f on boundary", **keywords).error() < 1e-10


def test_an_error_is_damped_or_magnified(rough):
    keywords = {"parameters": {"f": rough["u"]}, "exact": "e"}
    stable = solve("u' = e - u", {"t": (1, 12)}, "u(1) = f", tol=1e-6, **keywords)
    assert stable.converged and stable.error() < stable.estimate < 1e-4
    with pytest.warns(mp.ConvergenceWarning, match="earlier result 'f' has an error"):
        unstable = solve("u' = u - e", {"t": (1, 12)}, "u(1) = f", tol=1e-6, **keywords)
    assert 1e-3 < unstable.error() < unstable.estimate


def test_a_failure_is_inherited(rough, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        solve("u'' = 1", {"t": (0, 1)}, "u(0) = 0").save(tmp_path / "failed.npz")
        network = mp.FourierNet(8, mp.Gaussian(1))
        trained = mp.train(rough.problem, network, mp.Adam(0.01), 2, progress=False)
    for f in (mp.load(tmp_path / "failed.npz").diff("t"), trained):
        with pytest.warns(mp.ConvergenceWarning, match="rests on the earlier result 'f'"):
            assert solve("u = f", {"t": (0, 1)}, parameters={"f": f}).estimate == np.inf
    with pytest.raises(mp.ProblemError, match="covers only"):
        mp.Problem("u = f", {"t": (0, 2)}, parameters={"f": trained})


def test_straight_lines_in_toml(tmp_path):
    (tmp_path / "f.csv").write_text("x,f\n0,0\n0.5,1\n1,0")
    (tmp_path / "p.toml").write_text(
        'equation = "u = f"\ndomain = {x = [0, 1]}\nparameters.f = {table = "f.csv", degree = 1}'
    )
    assert mp.Problem.from_toml(tmp_path / "p.toml").parameters["f"](0.25) == 0.5


def test_the_noise_in_a_loose_earlier_result_is_not_chased():
    b, end = 5.369, 2.523
    bump = mp.Problem(f"u' = -2*{b}*(t - 1)*u^2", {"t": (0, end)}, f"u(0) = 1/(1 + {b})")
    first = mp.solve(bump, tol=0.01, progress=False)
    area = mp.Problem("u' = f", {"t": (0, end)}, "u(0) = 0", parameters={"f": first})
    with warnings.catch_warnings():  # the error of `first` is near tol, on either side of it
        warnings.simplefilter("ignore", mp.ConvergenceWarning)
        s = mp.solve(area, progress=False)
    right = (np.arctan((end - 1) * b**0.5) + np.arctan(b**0.5)) / b**0.5
    assert s.status == ("converged" if s.estimate <= 1e-6 else "sensitive")
    assert len(s.history.loss) < 60 and s(end) == pytest.approx(right, rel=1e-6)
