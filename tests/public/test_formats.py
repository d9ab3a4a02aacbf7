"""Files that earlier versions saved must go on opening. Never write these samples again."""

from pathlib import Path

import numpy as np
import pytest

import minipinn as mp

DATA = Path(__file__).parents[1] / "data"

# Points on both sides of the circle r = 0.5, and what the solution gave there when it was saved.
X, Y = [0.1, 0.49, 0.51, 0.3, 0.4, 0.9], [0.2, 0.05, 0.05, 0.39, 0.31, 0.8]
U = [
    0.0181818181639,
    0.0890909147812,
    0.112748699635,
    0.0545454532797,
    0.080522510279,
    0.773040752205,
]
U_X = [0.181818178957, 0.181818346875, 1.76409494667, 0.181817925448, 1.19928286164, 1.01653875002]


def test_format_2_keeps_its_values_on_both_sides_of_a_curved_interface(tmp_path):
    first = mp.load(DATA / "format-2-inclusion.npz")
    first.save(tmp_path / "again.npz")
    for s in (first, mp.load(tmp_path / "again.npz")):
        np.testing.assert_allclose(s(X, Y), U, rtol=1e-7)
        np.testing.assert_allclose(s.diff("x")(X, Y), U_X, rtol=1e-7)
        assert s.status == "converged" and s.estimate == pytest.approx(1.964536e-07)
        assert s.error() < 1e-3


def test_a_loaded_problem_with_an_interface_can_be_solved_again():
    problem = mp.load(DATA / "format-2-inclusion.npz").problem
    np.testing.assert_allclose(mp.solve(problem, tol=1e-4, progress=False)(X, Y), U, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "status"), [("solved", "converged"), ("trained", "completed"), ("deep", "completed")]
)
def test_format_1_gets_a_status_and_survives_being_saved_in_format_2(name, status, tmp_path):
    old = mp.load(DATA / f"format-1-{name}.npz")
    old.save(tmp_path / "new.npz")
    new = mp.load(tmp_path / "new.npz")
    x = np.linspace(*zip(*old.problem.domain.values(), strict=True), 101).T
    assert np.isfinite(old(*x)).all()
    np.testing.assert_array_equal(new(*x), old(*x))
    assert (new.status, new.estimate) == (old.status, old.estimate) == (status, np.inf)


def test_a_run_of_format_1_continues_alike_before_and_after_that(tmp_path):
    old = mp.load(DATA / "format-1-trained.npz")
    old.save(tmp_path / "new.npz")
    first, second = (
        mp.train(s.problem, s, mp.Adam(0.01), 5, progress=False).history.loss
        for s in (old, mp.load(tmp_path / "new.npz"))
    )
    assert len(first) == len(old.history.loss) + 5
    np.testing.assert_array_equal(first, second)


def test_a_run_of_format_2_continues_as_it_would_have_in_its_release():
    old = mp.load(DATA / "format-2-trained.npz")
    assert old(0.3, 0.4) == pytest.approx(0.6257771518790715, rel=1e-12)
    assert list(old.diagnose(reference=old).by_step) == [0, 12]
    new = mp.train(old.problem, old, mp.Adam("auto"), 8, resample=5, progress=False)
    assert new.history.loss[-1] == pytest.approx(3.0846281152447395, rel=1e-10)


def test_format_2_keeps_what_was_inferred():
    s = mp.load(DATA / "format-2-inferred.npz")
    assert s.converged and s(0.5) == pytest.approx(0.6048812566819491, rel=1e-12)
    assert s.parameters == {"k": 1.0054462203123704}
    assert s.uncertainty["k"] == pytest.approx(0.009930756549396286, rel=1e-12)
