"""solve on patches and windows, against exact solutions; and where refining cannot help."""

import itertools
import re

import numpy as np
import pytest

import minipinn as mp
from minipinn.adaptive.newton import Newton

LINE, SQUARE = {"x": (0, 1)}, {"x": (0, 1), "y": (0, 1)}
BOX = {"x": (-1, 1), "y": (-1, 1)}
ZERO, GIVEN = "u = 0 on boundary", "u = g on boundary"
NOTE = r"solved as typed.*div\(k\*grad\(u\)\)"
UNBALANCED = mp.Problem("-laplacian(u) = 1", SQUARE, "u_n = 0 on boundary")
L_SHAPE = mp.Problem(
    "laplacian(u) = 0",
    BOX,
    GIVEN,
    where="x <= 0 or y <= 0",
    parameters={"g": "(x^2 + y^2)^(1/3)*cos(2/3*atan2(y - x, -x - y))"},
    exact="g",
)


def solve(problem, **options):
    return mp.solve(problem, progress=False, **options)


def fails(problem, *statuses, **options):
    with pytest.warns(mp.ConvergenceWarning) as caught:
        s = solve(problem, **options)
    assert s.status in statuses and s.message == str(caught[0].message)
    assert f"estimated error {s.estimate:.0e}" in s.message
    return s


def worst_place(s):
    """The coordinates that the message names."""
    place = re.search(r"worst in .*, near (.*?)\.( |$)", s.message)
    assert place, s.message
    return {name: float(value) for name, value in re.findall(r"(\w+) ?= ?([^, ]+)", place[1])}


def boxes_at(s, t):
    """The intervals in x of the patches at one time."""
    boxes = s._model.boxes
    return boxes[(boxes[:, 0, 0] <= t) & (t < boxes[:, 1, 0]), :, 1]


def materials(domain, k, g, source="0"):
    parameters = {"k": k, "g": g}
    return mp.Problem(f"div(k*grad(u)) = {source}", domain, GIVEN, parameters=parameters, exact="g")


@pytest.mark.parametrize("name", ["helmholtz", "heat-single", "cubic"])
def test_a_smooth_problem_keeps_one_patch(name):
    assert len(solve(mp.catalog.get(name))._model.pieces) == 1


def test_patches_tile_the_region_and_shrink_towards_a_corner():
    s = solve(L_SHAPE, tol=1e-5)
    boxes = s._model.boxes
    areas = np.ptp(boxes, axis=1).prod(axis=1)
    assert areas.sum() == pytest.approx(3) and areas.min() < 1e-3 * areas.max()
    at_the_corner = (np.abs(boxes).min(axis=1) == 0).all(axis=1)
    assert areas[at_the_corner].min() == areas.min()
    assert s.error() < min(1e-5, 10 * s.estimate)


# Interfaces.


def test_the_value_and_the_flux_are_continuous_in_a_rod_of_two_materials():
    g = "where(x < 0.4, sin(x), sin(0.4) + (sin(x) - sin(0.4))/50)"
    s = solve(materials(LINE, "where(x < 0.4, 1, 50)", g, source="-sin(x)"))
    sides = [0.4 - 1e-12, 0.4 + 1e-12]
    assert s.error() < 1e-10 and not re.search(NOTE, s.message)
    assert s(x=sides) == pytest.approx(np.sin(0.4), rel=1e-9)
    assert s.diff("x")(x=sides) * [1, 50] == pytest.approx(np.cos(0.4), rel=1e-8)


def test_a_slanted_interface_bends_the_normal_slope_alone():
    across, along = "(x + 2*y - 0.3)", "(2*x - y)"
    g = f"where({across} < 0, 1, 0.1)*sin({across})*exp({along}) + {along}"
    s = solve(materials(BOX, f"where({across} < 0, 1, 10)", g))
    assert s.error() < 1e-8


@pytest.mark.slow
def test_the_value_and_the_flux_are_continuous_around_a_circular_inclusion():
    g = "where(x^2 + y^2 < 0.25, 2/11*x, x - 9/11*0.25*x/(x^2 + y^2))"
    s = solve(materials(BOX, "where(x^2 + y^2 < 0.25, 10, 1)", g), tol=1e-6)
    assert s.error() < 1e-6
    angle = np.linspace(0, 2 * np.pi, 37)
    cos, sin = np.cos(angle), np.sin(angle)
    for r, k in ((0.5 - 1e-9, 10), (0.5 + 1e-9, 1)):
        x, y = r * cos, r * sin
        flux = k * (cos * s.diff("x")(x, y) + sin * s.diff("y")(x, y))
        np.testing.assert_allclose(s(x, y), cos / 11, atol=1e-5)
        np.testing.assert_allclose(flux, 20 / 11 * cos, atol=1e-3)


def test_a_jumping_coefficient_outside_the_derivative_is_solved_as_typed_with_a_note():
    parameters = {
        "k": "where(x < 0.5, 1, 4)",
        "g": "x + where(x < 0.5, 1, 1/4)*(x - 0.5)^2",  # its slope is continuous, and not its flux
    }
    s = solve(mp.Problem("k*u'' = 2", LINE, GIVEN, parameters=parameters, exact="g"))
    assert s.error() < 1e-10 and re.search(NOTE, s.message)


def test_a_jumping_source_gets_no_note():
    g = "where(x < 0.5, 0, (x - 0.5)^2)"
    s = solve(mp.Problem("u'' = 2*heaviside(x - 0.5)", LINE, GIVEN, parameters={"g": g}, exact="g"))
    assert s.error() < 1e-10 and not re.search(NOTE, s.message)


def test_a_system_in_which_only_one_field_has_a_kink():
    problem = mp.Problem(
        ["div(k*grad(u)) = -v", "laplacian(v) = -k*u"],
        SQUARE,
        ["u = h/k on boundary", "v = h on boundary"],
        fields=["u", "v"],
        parameters={"k": "where(x < 0.3, 1, 4)", "h": "(x - 0.3)*cos(y)"},
        exact=["h/k", "h"],
    )
    s = solve(problem)
    assert len(s._model.pieces) > 1 and max(s.error("u"), s.error("v")) < 1e-8


def test_three_layers_in_three_dimensions():
    rise = "where(z < 0.3, z, where(z < 0.6, 0.3 + (z - 0.3)/10, 0.33 + (z - 0.6)/2))"
    k = "where(z < 0.3, 1, where(z < 0.6, 10, 2))"
    s = solve(materials(SQUARE | {"z": (0, 1)}, k, f"{rise}*exp(x)*cos(y)"), tol=1e-4)
    assert s.error() < 1e-4


def test_a_nonlinear_flux_across_an_interface():
    """u² is linear in each material, and k·u·u' = 1."""
    parameters = {"k": "where(x < 0.5, 1, 4)", "g": "sqrt(2 + 2*(x - 0.5)/k)"}
    problem = mp.Problem("diff(k*u*u_x, x) = 0", LINE, GIVEN, parameters=parameters, exact="g")
    assert solve(problem).error() < 1e-9


def test_the_conductivity_of_one_layer_is_inferred():
    conditions = ["u(0) = 0", "u'(0) = 1", "u(1) = 0.6"]
    problem = mp.Problem("diff(where(x < 0.5, 1, k)*u_x, x) = 0", LINE, conditions, infer={"k": 2})
    assert solve(problem).parameters["k"] == pytest.approx(5, rel=1e-8)


def test_train_refuses_an_interface_and_points_to_solve():
    problem = materials(LINE, "where(x < 0.5, 1, 4)", "x")
    with pytest.raises(mp.ProblemError, match=r"div\(k\*grad\(u\)\).*across a jump.*Use solve"):
        mp.train(problem, mp.FourierNet(5, mp.Gaussian(1)), mp.Adam(1e-3), 1, progress=False)


# Time.


@pytest.mark.parametrize(
    ("rate", "exact"),
    [
        ("floor(t)", "floor(t)*(t - (floor(t) + 1)/2)"),
        ("mod(t, 1)", "(floor(t) + mod(t, 1)^2)/2"),
        ("1e6*(heaviside(t - 2) - heaviside(t - 2.000001))", "heaviside(t - 2)"),
        ("where(abs(t - 2) < 1e-6, 5e5, 0)", "heaviside(t - 2)"),
    ],
    ids=["stairs", "saw", "pulse", "pulse by abs"],
)
def test_no_switch_of_a_source_is_missed(rate, exact):
    problem = mp.Problem(f"u' = {rate}", {"t": (0, 4.7)}, "u(0) = 0", exact=exact)
    assert solve(problem).error() < 1e-8


def test_a_diffusivity_that_switches_in_time():
    problem = mp.Problem(
        "u_t = where(t < 0.3, 0.5, 0.05)*u_xx",
        {"t": (0, 1)} | LINE,
        ["u(t=0) = sin(pi*x)", ZERO],
        exact="sin(pi*x)*exp(-pi^2*where(t < 0.3, 0.5*t, 0.15 + 0.05*(t - 0.3)))",
    )
    s = solve(problem)
    assert s.error() < 1e-8 and np.isclose(s._model.boxes[:, 0, 0], 0.3).any()


def test_momentum_is_kept_when_the_mass_switches():
    problem = mp.Problem(
        "diff(where(t < 1, 1, 4)*u_t, t) = 0",
        {"t": (0, 2)},
        ["u(0) = 0", "u'(0) = 1"],
        exact="where(t < 1, t, 1 + (t - 1)/4)",
    )
    assert solve(problem).error() < 1e-10


@pytest.mark.slow
def test_a_rough_final_condition_is_marched_backwards():
    problem = mp.Problem("u_t + u_xx = 0", {"t": (0, 0.2)} | LINE, ["u(t=0.2) = 1", ZERO])
    s = solve(problem, tol=1e-5)
    t, x = np.meshgrid([0, 0.1, 0.19, 0.199], [0.05, 0.3, 0.5])
    n = np.pi * np.arange(1, 400, 2)[:, None, None]
    series = (4 / n * np.sin(n * x) * np.exp(-(n**2) * (0.2 - t))).sum(axis=0)
    assert "windows" in s.message
    np.testing.assert_allclose(s(t, x), series, atol=1e-4)


@pytest.mark.slow
def test_a_backward_blow_up_keeps_the_later_times():
    s = fails(mp.Problem("u' = -u^2", {"t": (0, 2)}, "u(2) = 1"), "unfinished")
    assert s(t=1.1) == pytest.approx(10, rel=1e-8) and np.isnan(s(t=0.5))


@pytest.mark.slow
def test_a_backward_march_that_stops_says_which_times_are_missing():
    s = fails(mp.Problem("u' = -u^2", {"t": (0, 2)}, "u(2) = 1"), "unfinished", tol=1e-4)
    assert "earlier values are NaN" in s.message


@pytest.mark.slow
def test_patches_follow_a_front_and_merge_behind_it():
    problem = mp.Problem(
        "u_t + u*u_x = 0.002*u_xx",
        {"t": (0, 0.4)} | LINE,
        ["u(t=0) = g", GIVEN],
        parameters={"g": "(1 - tanh((x - 0.2 - t/2)/0.008))/2"},
        exact="g",
    )
    s = solve(problem, tol=1e-3, guess=0.5)  # with no guess it would go on a lattice
    assert s.error() < 3e-3

    def width(t, x):
        return min(high - low for low, high in boxes_at(s, t) if low <= x <= high)

    assert width(0.399, 0.2) >= 2 * max(width(0, 0.2), width(0.399, 0.4))


# Where refining cannot help.


def test_a_contradiction_on_patches_is_named_with_its_place():
    conditions = ["u(0) = 0", "u(1) = 1", "u'(1) = 7"]
    problem = mp.Problem("diff(where(x < 0.5, 1, 4)*u_x, x) = 0", LINE, conditions)
    s = fails(problem, "contradictory")
    assert s.estimate > 1e-3 and 0 <= worst_place(s)["x"] <= 1


def test_a_source_that_the_fluxes_do_not_balance_has_no_digit_right():
    assert fails(UNBALANCED, "contradictory").estimate > 1


def test_a_source_that_the_fluxes_do_not_balance_says_where_it_is_worst():
    assert set(worst_place(fails(UNBALANCED, "contradictory"))) == {"x", "y"}


def test_at_the_memory_limit_it_gives_its_best_and_points_at_the_corner(monkeypatch):
    monkeypatch.setenv("MINIPINN_MEMORY_GB", "0.02")
    s = fails(L_SHAPE, "exhausted")
    assert 1e-7 < s.error() < min(0.01, 10 * s.estimate)
    assert np.hypot(*worst_place(s).values()) < 0.2 and "memory" in s.message


def test_too_little_memory_for_the_first_fit_is_refused(monkeypatch):
    monkeypatch.setenv("MINIPINN_MEMORY_GB", "1e-4")
    with pytest.raises(ValueError, match="MINIPINN_MEMORY_GB"):
        solve(L_SHAPE)


def interrupt(monkeypatch, when):
    """Ctrl-C in the first fit for which `when(fits so far, its region)` holds."""
    fit, fits = Newton.fit, itertools.count()

    def interrupted(newton):
        if when(next(fits), newton.nodes.mesh.region):
            raise KeyboardInterrupt
        return fit(newton)

    monkeypatch.setattr(Newton, "fit", interrupted)


def test_ctrl_c_keeps_the_best_patches(monkeypatch):
    interrupt(monkeypatch, lambda fits, _: fits == 2)
    s = fails(L_SHAPE, "interrupted")
    assert len(s.history.loss) == 2 and 1e-7 < s.error() < min(0.01, 10 * s.estimate)


def test_ctrl_c_says_where_the_result_is_worst(monkeypatch):
    interrupt(monkeypatch, lambda fits, _: fits == 2)
    assert np.hypot(*worst_place(fails(L_SHAPE, "interrupted")).values()) < 0.2


def test_ctrl_c_keeps_the_finished_windows_and_they_can_be_saved(monkeypatch, tmp_path):
    interrupt(monkeypatch, lambda _, region: region.low[0] > 1.9)
    s = fails(mp.Problem("u' = floor(t) - u", {"t": (0, 4)}, "u(0) = 1"), "interrupted")
    s.save(tmp_path / "u.npz")
    for same in (s, mp.load(tmp_path / "u.npz")):
        assert same.status == "interrupted" and same.estimate < 1e-6
        assert same(t=1.5) == pytest.approx(np.exp(-1.5) + 1 - np.exp(-0.5), rel=1e-8)
        assert np.isnan(same(t=[2.5, 4])).all()


def test_ctrl_c_before_any_fit_is_passed_on(monkeypatch):
    interrupt(monkeypatch, lambda *_: True)
    with pytest.raises(KeyboardInterrupt):
        solve(L_SHAPE)
