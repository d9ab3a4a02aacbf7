"""tutorials/one_page.py is the method that `train` runs."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ks_2samp

import minipinn as mp

page = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "tutorials/one_page.py")))
PULSE = ["u(t=0) = exp(-100*(x - 0.2)^2)", "u(x=0) = exp(-100*(t + 0.2)^2)"]
SQUARE = {"t": (0, 1), "x": (0, 1)}


@pytest.mark.parametrize(
    ("equation", "operator"),
    [("u_t + u_x = 0", page.TRANSPORT), ("u_t = u_xx/10", {(1, 0): 1, (0, 2): -0.1})],
)
def test_it_takes_the_same_steps_as_train(equation, operator):
    problem, n, steps = mp.Problem(equation, SQUARE, PULSE), 20, 30
    network, adam = mp.FourierNet(40, mp.Informed(0.1, bound=6)), mp.Adam(2e-3)
    options = {"points": (n, n), "progress": False}
    with pytest.warns(mp.ConvergenceWarning, match="too few"):
        start = mp.train(problem, network, adam, 0, condition_points=n, **options)
        end = mp.train(problem, network, adam, steps, condition_points=n, **options)

    (first,), (last,) = start._model.pieces, end._model.pieces
    blocks = page.transport(n)
    blocks[0] = blocks[0]._replace(operator=operator)
    theta, losses = page.train(np.c_[first.a[0], first.b[0], first.w], blocks, 2e-3, steps)
    np.testing.assert_allclose(losses, end.history.loss[:steps], rtol=1e-9)
    np.testing.assert_allclose(theta, np.c_[last.a[0], last.b[0], last.w], atol=1e-9)


def test_it_draws_from_the_same_density_as_informed():
    ours = page.informed(page.TRANSPORT, 3000, sigma=0.1, bound=6, seed=0)
    theirs = mp.Informed(0.1, bound=6).sample(mp.Problem("u_t + u_x = 0", SQUARE), 3000)
    for direction in ([1, 1], [1, -1]):
        assert ks_2samp(ours @ direction, theirs @ direction).pvalue > 0.01


@pytest.mark.slow
def test_its_informed_start_wins():
    errors = page.experiment()
    assert errors["informed"] < min(0.02, errors["Gaussian"] / 5)
