"""How Paper A's recipes read its equation 32, and how they tune."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.experiments import Setup
from minipinn.experiments.jobs import Job
from minipinn.experiments.papers import a_basic
from minipinn.experiments.recipes import TUNING_RATIO, Recipe, Row, Size, reproduce

NONLINEAR = ["cubic", "burgers", "sine-gordon", "klein-gordon"]


@pytest.mark.parametrize("optimizer", ["GD", "Adam"])
@pytest.mark.parametrize("name", NONLINEAR)
def test_the_gaussian_part_of_the_mixture_is_the_gaussian_start(name, optimizer):
    mixture = a_basic.as_printed(name, "informed", optimizer, 0).replace(mix=0).network.init
    width = a_basic.printed(name, "Gaussian", optimizer)["sigma"]
    assert mixture.sample(mp.catalog.get(name), 4000).std() == pytest.approx(width, rel=0.04)


@pytest.mark.filterwarnings("ignore::minipinn.ConvergenceWarning")
def test_the_printed_rate_needs_our_reading_of_k():
    problem = mp.catalog.get("sine-gordon")
    setup = a_basic.as_printed("sine-gordon", "informed", "GD", 10)
    loss = Job(problem, setup, 0).run(progress=False).history.loss
    assert len(loss) == 11 and (np.diff(loss) < 0).all()
    assert Job(problem, setup.replace(k=1), 0).run(progress=False).status == "diverged"


def tuned(tmp_path, seeds, trials):
    """Tune a small Gaussian start from sigma = 0.02, which is too narrow to learn anything."""
    pytest.importorskip("optuna")
    setup = Setup(mp.FourierNet(30, mp.Gaussian(0.02)), mp.Adam(1e-2), 30, points=(8, 8))
    size = Size(seeds=seeds, trials=trials)
    rows = [Row("only", setup, tune={"sigma": (0.02, 0.6)})]
    recipe = Recipe(lambda *_: rows, ["heat-single"], size, size)
    return reproduce(recipe, size, folder=tmp_path, progress=False)


def test_a_search_repeats_kept_runs_and_is_not_misled_by_small_weights(tmp_path):
    (row,) = tuned(tmp_path, seeds=1, trials=20).rows
    runs = [mp.load(file) for file in tmp_path.glob("*.npz")]
    trials = [run for run in runs if run.problem.exact is None]
    assert len(trials) == len(runs) - 1 and len(trials) < 20
    assert row["sigma"] > 0.2
    lightest = min(trials, key=lambda run: run.history.loss[-1])
    assert lightest.residual > 1.2 * row["residual"]


def test_each_seed_has_its_own_search_on_the_ladder_of_values(tmp_path, monkeypatch):
    seen, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job, bar: seen.append(job) or run(job, bar))
    (row,) = tuned(tmp_path, seeds=2, trials=2).rows
    sigmas = np.array([job.setup.network.init.sigma for job in seen])
    assert [job.seed for job in seen] == [0, 1] * 3
    powers = np.log(sigmas / 0.02) / np.log(TUNING_RATIO)
    assert powers == pytest.approx(powers.round())
    assert sigmas[-2] != sigmas[-1] and row["sigma"] == pytest.approx(sigmas[-2:].mean())
