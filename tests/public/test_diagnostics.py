"""Solution.diagnose: its figures against closed forms, and its pictures."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import minipinn as mp

HEAT = {
    "equation": "u_t = 0.01*u_xx",
    "domain": {"t": (0, 1), "x": (0, 1)},
    "conditions": ["u(t=0) = sin(2*pi*x)"],
    "periodic": ["x"],
}
DECAY = "exp(-0.04*pi^2*t)*sin(2*pi*x)"
PROBLEMS = {
    "line": mp.Problem("u = sin(10*x)", {"x": (0, 1)}, exact="sin(10*x)"),
    "evolution": mp.Problem(**HEAT, exact=DECAY),
    "disc": mp.Problem(
        "laplacian(u) = 0",
        {"x": (-1, 1), "y": (-1, 1)},
        ["u = x on boundary"],
        where=["x^2 + y^2 <= 1"],
        exact="x",
    ),
    "three": mp.Problem("u = t*x*y", dict.fromkeys("txy", (0, 1)), exact="t*x*y"),
}


def trained(problem, **options):
    net, points = mp.FourierNet(20, mp.Gaussian(1)), (12,) * len(problem.domain)
    return mp.train(problem, net, mp.Adam(1e-3), 6, points=points, progress=False, **options)


def test_a_known_error_is_measured():
    wrong = mp.Problem(**HEAT, exact=f"{DECAY} + 0.1*sin(20*pi*x)")
    d = mp.solve(wrong, progress=False).diagnose()
    assert d.spectral_errors == pytest.approx({p: 0.005 * (20 * np.pi) ** p for p in (0, 2, 4)})
    size = np.exp(-0.04 * np.pi**2 * d.axes["t"])
    assert d.barron_norm == pytest.approx(2 * np.pi * size)
    assert d.true.barron_norm == pytest.approx(2 * np.pi * (size + 1))
    assert d.moments[1] == pytest.approx(size**2 / 2) and d.moments[3] == pytest.approx(1.5)
    assert d.energy_spectrum[1].argmax() == 1
    assert d.ring_errors.argmax() == 2 and "spectral errors" in repr(d)


def test_a_reference_stands_in_for_exact():
    bare = mp.Problem(**HEAT)
    with pytest.raises(ValueError, match="reference="):
        _ = trained(bare).diagnose().ring_errors
    by_reference = trained(bare).diagnose(reference=mp.solve(bare, progress=False))
    by_formula = trained(PROBLEMS["evolution"]).diagnose()
    assert by_reference.spectral_errors == pytest.approx(by_formula.spectral_errors)


def test_recorded_steps_survive_saving_and_continuing(tmp_path):
    problem = PROBLEMS["line"]
    trained(problem, record=3).save(tmp_path / "s.npz")
    s = mp.train(problem, mp.load(tmp_path / "s.npz"), mp.Adam(1e-3), 2, record=[1], progress=False)
    by_step = s.diagnose().by_step
    assert list(by_step) == [0, 3, 6, 7, 8]
    assert np.array_equal(by_step[6].values, trained(problem).diagnose().values)
    assert not np.array_equal(by_step[3].values, by_step[6].values)


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_picture_draws_into_the_axes_it_is_given(name):
    d = trained(PROBLEMS[name], record=2).diagnose(window="hann")
    shapes = {
        d.plot_error_spectrum: (1, 1),
        d.plot_rings: (1, 1),
        d.plot_signal: (2, 2),
        d.plot_errors: (1, 3),
        d.plot_moments: (1, 5),
    }
    for picture, shape in shapes.items():
        ax = plt.subplots(*shape)[1]
        assert list(np.ravel(picture(ax))) == list(np.ravel(ax))
        assert all(a.has_data() and a.get_xlabel() and a.get_ylabel() for a in np.ravel(ax))


def test_the_animation_has_a_frame_for_each_recorded_step():
    film = trained(PROBLEMS["line"], record=3).diagnose().animate()
    assert film._repr_html_().count("data:image/png") == 3


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.diagnose().plot_rings(), "record="),
        (lambda s: s.diagnose(points=50), "shape of a grid"),
        (lambda s: s.diagnose(points=(10**10,)), "memory"),
        (lambda s: s.diagnose(window="nope"), "window"),
        (lambda s: s.diagnose().plot_errors(plt.subplots()[1]), "1 by 3 panels"),
        (lambda s: s.diagnose(reference=trained(PROBLEMS["disc"])), "same domain"),
        (lambda s: trained(s.problem, record=[7]), "only 6 steps"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(trained(PROBLEMS["line"]))
