"""Where `train` puts its points: on the conditions, the user's own, and by the residual."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import minipinn as mp
from minipinn.experiments import Setup, compare
from minipinn.problem.blocks.block import Formulas
from minipinn.problem.blocks.points import Sampling
from minipinn.training.resample import by_residual

BURGERS, WAVE = mp.catalog.get("burgers"), mp.catalog.get("driven-wave-4")
SQUARE = {"x": (-1, 1), "y": (-1, 1)}
DISC = mp.Problem("laplacian(u) = 0", SQUARE, "u = x on boundary", where="x^2 + y^2 <= 1")
NET, ADAM = mp.FourierNet(12, mp.Gaussian(0.5)), mp.Adam(1e-3)
train = partial(mp.train, progress=False)


def blocks(problem, points=None, condition_points=None, earlier=()):
    sampling = Sampling.asked(problem.equations.region, points, condition_points, 0, dict(earlier))
    return sampling.blocks(problem.equations)


def own_points(solution):
    return blocks(solution.problem, earlier=solution._run)[0].points.x


@pytest.mark.parametrize("points", [(50, 50), 400])
def test_by_default_a_spline_through_a_conditions_points_gives_its_data(points):
    (t,) = (b.points.x[:, 0] for b in blocks(WAVE, points) if "drive" in b.residual.text)
    fine = np.linspace(0, 1, 20_001)
    g = partial(WAVE.equations.region.evaluate, WAVE.exact_formulas["u"])
    spline = CubicSpline(t, g(np.c_[t, 0 * t]))
    assert len(t) < 1100 and np.abs(spline(fine) - g(np.c_[fine, 0 * fine])).max() < 1e-4


def test_smooth_data_keep_the_faces_of_the_grid():
    assert [len(b.points) for b in blocks(mp.catalog.get("heat-single"), (30, 40))] == [
        1200,
        40,
        30,
        30,
    ]


def test_data_on_a_curve_are_resolved_too():
    wiggly = DISC.replace(conditions="u = cos(30*atan2(y, x)) on boundary")
    assert len(blocks(DISC, 200)[1].points) < 100 < 30 * 10 < len(blocks(wiggly, 200)[1].points)


@pytest.mark.parametrize("points", ["grid", 50])
@pytest.mark.parametrize(
    "problem",
    [
        BURGERS,
        DISC,
        DISC.replace(where="x^2 + y^2 >= 0.01^2"),
        DISC.replace(where=(), conditions=["u = 1 on y = 1 and x < -0.9", "u = 0 on rest"]),
        DISC.replace(where=(), domain=SQUARE | {"z": (0, 1)}),
    ],
    ids=["box", "disc", "small hole", "part", "cube"],
)
def test_each_condition_gets_the_count_that_was_asked_for(problem, points):
    region = problem.equations.region
    for block in blocks(problem, points if points == 50 else (8,) * region.d, 37)[1:]:
        x = block.points.x
        assert len(np.unique(x, axis=0)) == 37
        assert region.contains(x).all() and block.residual.covers(region, x).all()


def test_too_few_condition_points_warn_and_the_count_that_it_suggests_does_not():
    with pytest.warns(mp.ConvergenceWarning, match=r"=50 is too few .*ramp\*drive") as caught:
        train(WAVE, NET, ADAM, 0, points=50, condition_points=50)
    assert caught[0].filename == __file__
    enough = int(str(caught[0].message).split("at least ")[1].split(",")[0])
    assert 80 < enough <= 400
    train(WAVE, NET, ADAM, 0, points=50, condition_points=enough)


def test_a_jump_does_not_ask_for_every_point_there_is():
    step = DISC.replace(where=(), conditions="u = heaviside(x) on boundary")
    assert 100 < max(len(b.points) for b in blocks(step, 100)[1:]) < 1024


def test_a_run_that_was_saved_in_format_1_continues_on_its_own_points():
    old = mp.load(Path(__file__).parents[1] / "data" / "format-1-trained.npz")
    again = train(old.problem, old, ADAM, 0)
    assert again.history.loss[-1] == pytest.approx(old.history.loss[-1], rel=1e-9)


def test_the_loss_is_taken_at_the_users_own_points(tmp_path):
    problem, x = mp.Problem("u_x = y", SQUARE), np.linspace(-1, 1, 7)
    s = train(problem, NET, ADAM, 3, points={"y": [[0.25], [0.5]], "x": x})
    r = [s.diff("x")(x, y) - y for y in (0.25, 0.5)]
    assert s.history.terms["equation"][-1] == pytest.approx(np.mean(np.square(r)))
    s.save(tmp_path / "s.npz")
    rest = train(problem, mp.load(tmp_path / "s.npz"), ADAM, 0)
    assert rest.history.loss[-1] == s.history.loss[-1]
    assert len(mp.theory.tangent_kernel(s).x) == 14


def test_each_window_takes_the_users_points_that_lie_in_it():
    problem = mp.Problem("u' = 1", {"t": (0, 1)}, "u(0) = 0")
    assert train(problem, NET, ADAM, 1, points={"t": [0.2, 0.8]}, windows=2).status == "completed"
    with pytest.raises(ValueError, match=r"None of the points is in the window from t=0\.5"):
        train(problem, NET, ADAM, 1, points={"t": [0.2, 0.3]}, windows=2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"points": {"x": [0, 3], "y": 0}}, "1 of the 2 points are outside .* x=3, y=0.*`domain`"),
        ({"points": {"x": [0, 0.9], "y": 0.9}}, "outside the region.*`where`"),
        ({"points": {"x": [0]}}, "no values of 'y'"),
        ({"points": {"x": 0, "Y": 0}}, "Did you mean 'y'"),
        ({"points": {"x": [0, 0], "y": [0, 0, 0]}}, r"do not match: x \(2,\), y \(3,\)"),
        ({"points": {"x": [], "y": []}}, "empty"),
        ({"points": {"x": [np.nan], "y": 0}}, r"points\['x'\] must hold only real, finite"),
        ({"points": {"x": 1j, "y": "left"}}, "real, finite"),
        ({"points": {"x": [[0], [0, 0]], "y": 0}}, "real, finite"),
        ({"points": np.zeros((5, 2))}, '"x": …, "y": …'),
        ({"condition_points": 0}, "condition_points must"),
        ({"condition_points": 10**12}, "MINIPINN_MEMORY_GB"),
        ({"resample": 0}, "resample must"),
        ({"resample": True}, "resample must"),
        ({"callback": 3}, "callback must"),
    ],
)
def test_bad_points_are_named(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train(DISC, NET, ADAM, 1, **keywords)


def test_half_of_the_new_points_follow_the_residual():
    """With u = 0, |r| = x. So the mean of x is 1/2 in the uniform half, and 2/3 in the other."""
    equations = mp.Problem("u = x", {"x": (0, 1), "y": (0, 1)}).equations
    zero = Formulas(equations.region, (0 * equations.formulas[0],))
    x = by_residual(equations, zero, np.empty(0), 4000, np.random.default_rng(0))
    assert len(np.unique(x, axis=0)) == 4000
    assert [half[:, 0].mean() for half in np.split(x, 2)] == pytest.approx([1 / 2, 2 / 3], abs=0.02)


@pytest.mark.parametrize(
    "optimizer",
    [
        ADAM,
        mp.GD("auto"),
        mp.SOAP(),
        mp.LBFGS(),
        mp.SSBroyden(),
        mp.GaussNewton(),
        mp.Chain(ADAM, mp.LBFGS(), 3),
    ],
    ids=lambda optimizer: type(optimizer).__name__,
)
@pytest.mark.filterwarnings("ignore::minipinn.ConvergenceWarning")
def test_a_resampled_run_continues_like_an_unbroken_one(optimizer, tmp_path):
    run = partial(train, BURGERS, optimizer=optimizer, resample=3)
    whole, part = (run(NET, steps=steps, points=(8, 9)) for steps in (8, 4))
    assert own_points(part).shape == (72, 2) and len(np.unique(own_points(part))) == 144
    part.save(tmp_path / "part.npz")
    rest = run(mp.load(tmp_path / "part.npz"), steps=4)
    np.testing.assert_allclose(rest.history.loss, whole.history.loss, rtol=1e-9)
    assert not np.array_equal(own_points(rest), own_points(part))
    assert whole.history.loss[-1] < whole.history.loss[0]


@pytest.mark.filterwarnings("ignore::minipinn.ConvergenceWarning")
def test_an_optimiser_that_stalls_gets_new_points_at_once():
    problem = mp.Problem("u = exp(-x^2/0.1)", {"x": (-1, 1)})
    network = mp.FourierNet(3, mp.Gaussian(0.5), frozen=True)
    run = partial(train, problem, network, mp.GaussNewton(), 9, points=50)
    assert (run().status, run(resample=100).status) == ("stalled", "completed")


@pytest.mark.jax
def test_the_backends_resample_alike():
    numpy, jax = (
        train(BURGERS, NET, ADAM, 7, points=60, resample=2, backend=b) for b in ("numpy", "jax")
    )
    np.testing.assert_allclose(own_points(jax), own_points(numpy))
    np.testing.assert_allclose(jax.history.loss, numpy.history.loss, rtol=1e-9)


def test_a_setup_passes_these_on(tmp_path):
    setup = Setup(NET, ADAM, 3, points={"t": 0.5, "x": np.linspace(0.1, 0.9, 5)}, resample=2)
    setups = {"own": setup.replace(condition_points=40)}
    (s,) = compare(BURGERS, setups, seeds=[0], folder=tmp_path, progress=False).runs["own"]
    assert [len(b.points) for b in blocks(BURGERS, earlier=s._run)] == [5, 40, 40, 40]
    assert (own_points(s)[:, 0] != 0.5).all()
