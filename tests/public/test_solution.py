"""A Solution as a function: its values, derivatives, error and pictures."""

from pathlib import Path

import numpy as np
import pytest

import minipinn as mp


def untrained(problem):
    network = mp.FourierNet(9, mp.Gaussian(0.5), sigma_a=1)
    points = (5,) * len(problem.domain)
    return mp.train(problem, network, mp.GD(1e-9), 1, points=points, progress=False)


@pytest.fixture(scope="module")
def u():
    return untrained(mp.catalog.get("heat-single"))


@pytest.fixture(scope="module")
def system():
    return untrained(mp.Problem(["u' = v", "v' = u"], {"x": (0, 1)}, fields=["u", "v"]))


def test_coordinates_broadcast_by_name_or_position(u):
    table = u(x=[0.1, 0.2, 1], t=np.array([[0], [0.5]]))
    assert table.shape == (2, 3)
    assert isinstance(u(t=0.5, x=0.2), float)
    assert u(0.5, 0.2) == u(0.5, x=0.2) == pytest.approx(table[1, 1], rel=1e-13)
    assert u(t=0, x=[]).shape == (0,)
    assert np.isnan(u(t=0, x=[0, np.nan])).tolist() == [False, True]


def test_derivatives_match_finite_differences(u):
    h, x = 1e-5, np.linspace(-1, 1, 5)
    for f, slope in [(u, u.diff("x")), (u.diff("x", 3), u.diff("x", 4))]:
        assert slope(0.3, x) == pytest.approx((f(0.3, x + h) - f(0.3, x - h)) / (2 * h), rel=1e-6)
    u_x = u.diff("x")
    assert u_x.diff("t")(0, x) == pytest.approx((u_x(h, x) - u_x(-h, x)) / (2 * h), rel=1e-6)


def test_the_error_is_the_relative_l2_norm(u):
    t, x = np.random.default_rng(0).uniform([0, -1], 1, (50_000, 2)).T
    exact = np.exp(-0.1 * np.pi**2 * t) * np.sin(np.pi * x)
    expected = np.linalg.norm(u(t, x) - exact) / np.linalg.norm(exact)
    assert u.error() == pytest.approx(expected, rel=0.02)


def test_a_system_has_a_function_and_a_picture_for_each_field(system):
    assert system["u"](0.5) != system["v"](0.5)
    panels = system.plot().figure.axes
    assert [ax.get_ylabel() for ax in panels] == ["u", "v"]
    x, v = panels[1].lines[0].get_data()
    np.testing.assert_allclose(v, system["v"](x))


def test_mistakes_are_named(u, system):
    for call, message in [
        (lambda: u(t=0), "each coordinate once"),
        (lambda: u(0, 0, t=0), "each coordinate once"),
        (lambda: u(t=0, y=0), "'y' is not a coordinate"),
        (lambda: u.diff("y"), "'y' is not a coordinate"),
        (lambda: u.diff("x", -1), "order must"),
        (lambda: u["v"], "'v' is not a field"),
        (lambda: u.plot(t=0, x=0), "at least one coordinate free"),
        (lambda: u(np.zeros((10**5, 1)), np.zeros(10**5)), "MINIPINN_MEMORY_GB"),
        (system.error, "no exact solution"),
    ]:
        with pytest.raises((ValueError, TypeError, KeyError), match=message):
            call()


def test_a_map_has_its_axes_the_right_way_round(u):
    ax = u.plot()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("t", "x")
    image = ax.images[0]
    assert list(image.get_extent()) == [0, 1, -1, 1] and image.origin == "lower"
    assert image.get_array()[0, -1] == pytest.approx(u(t=1, x=-1))


def test_a_keyword_fixes_a_coordinate(u):
    ax = u.diff("x").plot(t=0.5)
    x, slope = ax.lines[0].get_data()
    assert (ax.get_title(), ax.get_ylabel()) == ("t = 0.5", "u_x")
    np.testing.assert_allclose(slope, u.diff("x")(0.5, x))


@pytest.mark.parametrize("names", ["txy", "txyz"])
def test_more_coordinates_give_slices(names):
    figure = untrained(mp.Problem("u_t = laplacian(u)", dict.fromkeys(names, (0, 1)))).plot().figure
    assert [ax.get_title()[:7] for ax in figure.axes if ax.images] == [
        "t = 0.1",
        "t = 0.5",
        "t = 0.9",
    ]


def test_a_map_is_blank_outside_the_region():
    disc = mp.Problem("laplacian(u) = 1", {"x": (-1, 1), "y": (-1, 1)}, where="x^2 + y^2 < 1")
    blank = untrained(disc).plot().images[0].get_array().mask
    assert blank.mean() == pytest.approx(1 - np.pi / 4, abs=0.01)


def test_the_history_plot(u):
    ax = u.history.plot()
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert set(lines) == {"loss", "equation", "initial", "boundary", "relative error"}
    np.testing.assert_array_equal(lines["loss"], u.history.loss)
    assert ax.get_yscale() == "log"


def test_a_deep_network_of_format_1_still_opens_whole():
    s = mp.load(Path(__file__).parents[1] / "data" / "format-1-deep.npz")
    assert s.diff("x")(x=0.5) == pytest.approx(-0.1730271322756451, rel=1e-12)
    assert list(s.diagnose().by_step) == [0, 3] and s.frequencies.shape == (2, 1)


@pytest.mark.parametrize("name", ["trained", "solved"])
def test_files_of_format_1_still_open_whole(name):
    s = mp.load(Path(__file__).parents[1] / "data" / f"format-1-{name}.npz")
    if name == "solved":
        assert s.converged and "windows" in s.message
        assert s(t=[1, 3]) == pytest.approx([0, 1 - np.exp(-1)], abs=1e-9)
    else:
        assert s(x=0.5) == pytest.approx(0.07703282255593073, rel=1e-12)
        assert s.parameters == {"c": pytest.approx(0.4759066445607709, rel=1e-12)}
        more = mp.train(s.problem, s, mp.Adam(0.01), 1, progress=False)
        assert more.history.loss[-1] == pytest.approx(0.005001038022722714, rel=1e-9)
        assert len(more.history.loss) == 7
