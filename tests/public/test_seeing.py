"""Pictures show the right numbers, and exported files hold them."""

import io

import matplotlib.pyplot as plt
import meshio
import numpy as np
import pytest
import xarray

import minipinn as mp

UNIT = (0, 1)
ENDS = ["u(t=0) = sin(pi*x)", "u = 0 on boundary"]


def cooled(t, x, k=0.1):
    return np.sin(np.pi * x) * np.exp(-k * np.pi**2 * t)


def solve(*arguments, **keywords):
    return mp.solve(mp.Problem(*arguments, **keywords), progress=False)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def rod():
    data = {"t": [0.5, 0.5, 1], "x": [0.2, 0.4, 0.5]}
    data["u"] = cooled(np.array(data["t"]), np.array(data["x"]))
    exact = "sin(pi*x)*exp(-pi^2*t/10)"
    return solve("u_t = u_xx/10", {"t": UNIT, "x": UNIT}, ENDS, data=data, exact=exact)


@pytest.fixture(scope="module")
def family():
    return solve("u_t = k*u_xx", {"t": UNIT, "x": UNIT}, ENDS, vary={"k": (0.1, 0.3)})


@pytest.fixture(scope="module")
def disc():
    square = {"x": (-1, 1), "y": (-1, 1)}
    return solve("laplacian(u) = -4", square, "u = 0 on boundary", where="x^2 + y^2 < 1")


@pytest.fixture(scope="module")
def turning():
    return solve("u' = i*u", {"t": (0, 3)}, "u(0) = 1")


def test_a_list_gives_labelled_curves(rod):
    ax = rod.plot(t=[0, 0.5, 1], linewidth=3)
    for t, line in zip([0, 0.5, 1], ax.get_lines(), strict=True):
        assert line.get_label() == f"t = {t}" and line.get_linewidth() == 3
        np.testing.assert_allclose(line.get_ydata(), cooled(t, line.get_xdata()), atol=1e-8)


def test_data_and_exact_lie_over_a_curve_unless_turned_off(rod):
    over = {c.get_label(): c for c in rod.plot(t=0.5).collections}
    np.testing.assert_allclose(over["data"].get_offsets()[:, 0], [0.2, 0.4])
    x, exact = over["exact"].get_segments()[0].T
    np.testing.assert_allclose(exact, cooled(0.5, x), atol=1e-14)
    assert not rod.plot(t=0.5, data=False, exact=False).collections


def test_maps_share_one_colour_scale(family):
    images = [image for ax in family.plot(k=[0.1, 0.3]).figure.axes for image in ax.get_images()]
    assert len(images) == 2 and images[0].norm is images[1].norm
    assert images[0].get_array().sum() > 1.5 * images[1].get_array().sum()


def test_streamlines_follow_the_flow(disc):
    ax = disc.plot_flow("u_y", "-u_x")
    segments = ax.collections[0].get_segments()
    assert len(segments) > 10 and max(np.ptp(np.hypot(*s.T)) for s in segments) < 0.05
    assert ax.get_images()[0].get_array().max() == pytest.approx(2, abs=0.01)


def test_the_points_drawn_are_those_trained_on(rod):
    own = {"t": [0.1, 0.5, 0.9], "x": [0.3, 0.2, 0.7]}
    network = mp.FourierNet(5, mp.Gaussian(1))
    u = mp.train(rod.problem, network, mp.Adam(1e-3), 1, points=own, progress=False)
    clouds = {c.get_label().split()[0]: c.get_offsets() for c in u.plot_points().collections}
    assert clouds.keys() == {"equation", "initial", "boundary", "data"}
    np.testing.assert_array_equal(clouds["equation"], np.c_[own["t"], own["x"]])
    assert set(clouds["initial"][:, 0]) == {0} and set(clouds["boundary"][:, 1]) == {0, 1}


def test_an_animation_moves_on_a_fixed_scale(rod):
    film = rod.animate(frames=3)
    (ax,) = plt.gcf().axes
    limits = ax.get_ylim()
    assert film._repr_html_().count("data:image/png") == 3
    (line,) = ax.get_lines()
    np.testing.assert_allclose(line.get_ydata(), cooled(1, line.get_xdata()), atol=1e-8)
    assert ax.get_title() == "t = 1" and ax.get_ylim() == limits and limits[1] > 1


def test_each_slider_redraws_the_picture(family):
    *knobs, picture = family.explore().children
    assert [(k.description, k.min, k.max) for k in knobs] == [("t", 0, 1), ("k", 0.1, 0.3)]

    def peak():
        """The first row, below the frame, in which the middle of the picture is dark."""
        grey = plt.imread(io.BytesIO(picture.value))[..., 0]
        dark = np.flatnonzero(grey[:, grey.shape[1] // 2 + 30] < 0.5)
        return dark[dark > 0.09 * len(grey)][0]

    rows = [peak()]
    for knob in knobs:
        knob.value = knob.max
        rows.append(peak())
    assert rows[0] < rows[1] < rows[2] and not plt.get_fignums()


def test_a_dataset_takes_values_counts_and_single_numbers(family):
    found = family.to_xarray(t=[0, 1], x=11, k=0.2)
    assert found.u.dims == ("t", "x") and found.k == 0.2 and found.status == "converged"
    expected = cooled(np.c_[[0, 1]], np.linspace(0, 1, 11), 0.2)
    np.testing.assert_allclose(found.u, expected, atol=1e-7)


def test_each_format_holds_the_values_in_the_region(disc, tmp_path):
    for name in ("u.CSV", "u.nc", "u.vtu"):
        disc.export(tmp_path / name, x=20, y=30)
    data = disc.problem.replace(data=tmp_path / "u.CSV").data
    grid = xarray.load_dataset(tmp_path / "u.nc").stack(point=["x", "y"]).dropna("point")
    mesh = meshio.read(tmp_path / "u.vtu")
    for x, y, u in [
        (data["x"], data["y"], data["u"]),
        (grid.x, grid.y, grid.u),
        (*mesh.points.T[:2], mesh.point_data["u"]),
    ]:
        assert 400 < len(u) < 480 and np.min(u) > 0
        np.testing.assert_allclose(u, 1 - x**2 - y**2, atol=1e-8)
    x, y = mesh.points[mesh.cells_dict["quad"]].T[:2]  # the shoelace formula checks their order
    areas = (x * np.roll(y, -1, 0) - y * np.roll(x, -1, 0)).sum(axis=0) / 2
    np.testing.assert_allclose(areas, 2 / 19 * 2 / 29)


def test_a_complex_field_is_written_in_two_parts(turning, tmp_path):
    turning.export(tmp_path / "u.nc")
    found = xarray.load_dataset(tmp_path / "u.nc")
    np.testing.assert_allclose(found.u_real + 1j * found.u_imag, np.exp(1j * found.t), atol=1e-9)


def test_names_beyond_ascii_survive_each_format(tmp_path):
    problem = mp.Problem(
        ["θ' = α", "theta = 2*θ"], {"ξ": (0, 1)}, ["θ(0) = 0", "θ(1) = 3"],
        fields=["θ", "theta"], infer={"α": 1},
    )  # fmt: skip
    s = mp.solve(problem)
    for name in ("u.csv", "u.nc", "u.vtu"):
        s.export(tmp_path / name, ξ=3)
    assert (tmp_path / "u.csv").read_text("utf-8").startswith("\ufeffξ,θ,theta\n")  # for Excel
    assert (tmp_path / "u.vtu").read_bytes().isascii()  # so it needs no particular locale
    grid = xarray.load_dataset(tmp_path / "u.nc")
    assert (grid.xi.long_name, grid.theta_.long_name) == ("ξ", "θ")
    assert grid.inferred_alpha == pytest.approx(3)
    for found in (
        problem.replace(data=tmp_path / "u.csv").data["θ"],
        grid.theta_,
        meshio.read(tmp_path / "u.vtu").point_data["θ"],
    ):
        np.testing.assert_allclose(found, [0, 1.5, 3], atol=1e-8)


def test_a_mesh_is_the_same_for_times_in_any_order(rod, tmp_path):
    rod.export(tmp_path / "a.vtu", t=[0, 0.2, 0.5], x=[0, 0.5, 1])
    rod.export(tmp_path / "b.vtu", t=[0.5, 0, 0.2, 0.5], x=[1, 0.5, 0])
    a, b = (meshio.read(tmp_path / name) for name in ("a.vtu", "b.vtu"))
    np.testing.assert_array_equal(a.points[a.cells_dict["quad"]], b.points[b.cells_dict["quad"]])
    np.testing.assert_allclose(a.point_data["u"], b.point_data["u"], atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.plot(t=[]), "no values"),
        (lambda s: s.plot(t=[0, 50]), "outside the domain"),
        (lambda s: s.plot(t=0.5, colour="r"), "not a coordinate.*color"),
        (lambda s: s.plot_flow("u", "u"), "two free coordinates of space"),
        (lambda s: s.plot_points(), "plot_patches"),
        (lambda s: s.animate(t=0.5), "Nothing is left"),
        (lambda s: s.animate(t=[0, 1], x=[0, 1]), "one coordinate"),
        (lambda s: s.explore(t=[0, 1]), "no lists"),
        (lambda s: s.to_xarray(t=1), r"write t=1\.0"),
        (lambda s: s.to_xarray(y=3), "not a coordinate"),
        (lambda s: s.to_xarray(t=10**5, x=10**5), "memory"),
        (lambda s: s.export("u.xlsx"), r"\.csv, \.nc or \.vtu"),
        (lambda s: s.export("u.vtu", t=0.5, x=0.5), "one to three"),
    ],
)
def test_bad_requests_name_the_cause_and_leave_nothing(rod, call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        call(rod)
    assert not plt.get_fignums() and not list(tmp_path.iterdir())
