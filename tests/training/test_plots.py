"""The picture of the patches shows the edges that are there, and nothing outside the region."""

from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.contour import ContourSet

import minipinn as mp
from minipinn.notation.terms import coordinate
from minipinn.piecewise.patches import Patches

SQUARE = {"x": (-1, 1), "y": (-1, 1)}
CIRCLE = coordinate("x") ** 2 + coordinate("y") ** 2 - 0.25


def untrained(domain, **keywords):
    problem = mp.Problem("u = 1", domain, **keywords)
    network = mp.FourierNet(3, mp.Gaussian(1))
    return mp.train(problem, network, mp.Adam(1e-3), 0, points=50, progress=False)


def patched(domain, boxes, curves=(), reached=None, **keywords):
    """A solution on the given boxes, so that these tests do not depend on the solver's choices."""
    s, boxes = untrained(domain, **keywords), np.array(boxes, dtype=float)
    pieces, region = s._model.pieces * len(boxes), s._model.region
    return replace(s, _model=Patches(pieces, boxes, boxes.mean(axis=1), region, curves, reached))


def edges(ax):
    (line,) = (line for line in ax.get_lines() if line.get_label() == "edges")
    return line.get_xydata()[np.isfinite(line.get_xydata()).all(axis=1)]


def uprights(ax, label):
    (lines,) = (lines for lines in ax.collections if lines.get_label() == label)
    return sorted(segment[0, 0] for segment in lines.get_segments())


def traced(ax):
    return [c.get_paths()[0].vertices for c in ax.collections if isinstance(c, ContourSet)]


def test_the_grading_towards_a_corner_shows_also_after_loading(tmp_path):
    plate = mp.Problem("laplacian(u) = 0", SQUARE, ["u(y=1) = 1", "u = 0 on rest"])
    s = mp.solve(plate, tol=1e-3, progress=False)
    s.save(tmp_path / "s.npz")
    zoom = {"x": (-2, -0.9), "y": (0.9, 1)}
    ax, again = s.plot_patches(zoom=zoom), mp.load(tmp_path / "s.npz").plot_patches(zoom=zoom)
    assert ax.get_xlim() == (-1, -0.9) and ax.get_ylim() == (0.9, 1)
    x, y = edges(ax).T
    assert ((x > -1) & (x < -0.97) & (y > 0.97) & (y < 1)).any()
    assert np.array_equal(edges(ax), edges(again))
    assert ax.get_title().startswith(f"{len(s._model.pieces)} patches, down to")


def test_edges_stop_at_a_hole_and_its_rim_is_drawn():
    halves = [[[-1, -1], [0, 1]], [[0, -1], [1, 1]]]
    ax = patched(SQUARE, halves, where="x^2 + y^2 >= 0.25").plot_patches()
    assert 0.5 - 1e-9 <= np.hypot(*edges(ax).T).min() < 0.51
    assert np.allclose(np.hypot(*traced(ax)[0].T), 0.5, atol=1e-4)


def test_a_curve_is_drawn_only_in_the_region():
    s = patched(SQUARE, [[[-1, -1], [1, 1]]] * 2, (CIRCLE,), where="y <= 0.2")
    curve = traced(s.plot_patches())[0]
    assert np.allclose(np.hypot(*curve.T), 0.5, atol=1e-4) and 0.19 < curve[:, 1].max() < 0.21
    assert uprights(s.plot_patches(y=-0.3), "curves") == pytest.approx([-0.4, 0.4])
    assert uprights(s.plot_patches(x=0), "curves") == pytest.approx([-0.5])


@pytest.mark.parametrize(("z", "cut"), [(0, 0), (0.5, 0.5), (1, 0.5), (1.25, 0), (-0.25, 0.5)])
def test_a_slice_shows_only_the_boxes_that_it_meets(z, cut):
    boxes = [
        [[low, -1, bottom], [high, 1, bottom + 0.5]]
        for bottom in (0, 0.5)
        for low, high in ((-1, bottom), (bottom, 1))
    ]
    s = patched(SQUARE | {"z": (0, 1)}, boxes, periodic="z")
    x, y = edges(s.plot_patches(z=z)).T
    assert set(x[np.abs(y) < 1]) == {-1, cut, 1}
    assert uprights(s.plot_patches(z=z, y=0), "edges") == [-1, cut, 1]


def test_times_that_were_not_reached_have_no_edges():
    reached = np.array([[-np.inf], [0.7]])
    s = patched({"t": (0, 1)}, [[[-np.inf], [0.5]], [[0.5], [np.inf]]], reached=reached)
    assert uprights(s.plot_patches(), "edges") == [0, 0.5, 0.7]


@pytest.mark.parametrize("names", ["x", "xy", "xyz", "txyz"])
def test_a_trained_network_is_one_patch(names):
    ax = plt.subplots()[1]
    assert untrained(dict.fromkeys(names, (0, 1))).plot_patches(ax) is ax
    assert ax.get_title().splitlines()[0] == "1 patch"


def test_the_windows_of_format_1():
    s = mp.load(Path(__file__).parents[1] / "data" / "format-1-solved.npz")
    assert uprights(s.plot_patches(), "edges") == [0, 2, 4]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"zoom": 10}, "dict of intervals"),
        ({"zoom": {"X": (0, 1)}}, "Did you mean 'x'"),
        ({"zoom": {"x": 0.5}}, "rising pair"),
        ({"zoom": {"x": (1, 0)}}, "rising pair"),
        ({"zoom": {"x": (2, 3)}}, "overlaps -1 to 1"),
        ({"zoom": {"x": (0, 1)}, "x": 0}, "x is fixed"),
        ({"x": 50}, "outside the domain"),
        ({"ax": 0.5}, "matplotlib axes"),
    ],
)
def test_bad_arguments(keywords, words):
    with pytest.raises((TypeError, ValueError), match=words):
        untrained(SQUARE).plot_patches(**keywords)


@pytest.mark.parametrize("length", [1 / 6, 5, 15])
def test_a_channel_is_drawn_to_scale(length):
    s = untrained({"x": (0, length), "y": (0, 1)})
    for ax in (s.plot_flow("u_y", "-u_x", density=0.2), s.plot_patches()):
        ax.figure.draw_without_rendering()
        page, drawn = ax.figure.bbox_inches, ax.figure.get_tightbbox()
        assert ax.get_aspect() == 1 and max(page.size) < 11
        assert np.all(drawn.min >= page.min) and np.all(drawn.max <= page.max)


def test_long_tick_labels_do_not_touch():
    _, panels = plt.subplots(1, 2, figsize=(10, 3.9), layout="constrained")
    for ax in panels:
        untrained(SQUARE).plot_patches(ax, zoom={"x": (0, 1 / 64), "y": (0, 1 / 64)})
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) > 2 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_long_titles_stay_in_the_figure_and_apart():
    guesses = dict.fromkeys(["diffusivity", "velocity", "reaction", "source"], 1.2345)
    equation = "diffusivity*u_xx + velocity*u_x + reaction*u = source"
    problem = mp.Problem(equation, {"x": (0, 1)}, infer=guesses, data={"x": [0.5], "u": [1]})
    inferred = mp.train(problem, mp.FourierNet(3, mp.Gaussian(1)), mp.GD(1), 0, progress=False)
    slab = untrained({"t": (0, 1), "depth": (0, 1), "x": (0, 1), "y": (0, 3)})
    for ax in (inferred.plot(), slab.plot(t=[0.123456, 0.654321], depth=0.333333)):
        figure = ax.figure
        figure.draw_without_rendering()
        titles = [*figure.texts, *(panel.title for panel in figure.axes)]
        boxes = [title.get_window_extent() for title in titles if title.get_text()]
        assert boxes and all(box.x0 > 0 and box.x1 < figure.bbox.x1 for box in boxes)
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
