"""A Problem as a value: its LaTeX, its TOML file, pickling, and replacing its parts."""

import copy
import json
import operator
import pickle

import numpy as np
import pytest

import minipinn as mp

HEAT = {
    "equation": "u_t = alpha*u_xx",
    "domain": {"t": (0, 1), "x": (0, "L")},
    "conditions": ["u(t=0) = sin(pi*x/L)", "u(x=L) = 0", "u_n = 0 on boundary"],
    "parameters": {"alpha": 0.1, "L": 2},
}
TOML = """\
equation = "u_t = alpha*u_xx"
conditions = ["u(t=0) = sin(pi*x/L)", "u(x=L) = 0", "u_n = 0 on boundary"]

[domain]
t = [0, 1]
x = [0, "L"]

[parameters]
alpha = 0.1
L = 2
"""


def first_loss(problem):
    network = mp.FourierNet(3, mp.Gaussian(1))
    return mp.train(problem, network, mp.GD(1), 0, points=(5, 5), progress=False).history.loss[0]


def test_latex_shows_parameters_by_name():
    latex = mp.Problem(**HEAT)._repr_latex_()
    for part in [
        r"{u}_{t} &= \alpha {u}_{x x}",
        r"u(t{=}0) &= \sin{\left(\frac{\pi x}{L} \right)}",
        r"u(x{=}2) &= 0",
        r"\text{on } \text{the boundary}",
        r"x \in [0, 2]",
        r"\alpha = 0.1",
    ]:
        assert part in latex
    assert latex.count("{") == latex.count("}")


def test_latex_of_shapes_periods_and_python_functions():
    latex = mp.Problem(
        "diff(k*u_x, x) + u_yy = abs(x) + max(y, 0)",
        {"x": (-1, 1), "y": (-1, 1)},
        ["u = 0 on x^2 + y^2 = 1/4"],
        parameters={"k": np.hypot, "g": "2*k"},
        periodic="x",
        where="x^2 + y^2 >= 1/4",
    )._repr_latex_()
    for part in [r"k{\left(x,y \right)}", "(periodic)", r"x^{2} + y^{2} \geq \frac{1}{4}"]:
        assert part in latex
    assert r"g = 2 k{\left(x,y \right)}" in latex
    assert r"\left|{x}\right|" in latex and r"\max" in latex


@pytest.mark.parametrize("data", [TOML.encode(), TOML.replace("\n", "\r\n").encode("utf-8-sig")])
def test_from_toml(tmp_path, data):
    (tmp_path / "heat.toml").write_bytes(data)
    problem = mp.Problem.from_toml(tmp_path / "heat.toml")
    assert first_loss(problem) == first_loss(mp.Problem(**HEAT))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TOML.replace("conditions", "condition").encode(), "Did you mean 'conditions'"),
        (TOML.replace("equation", "# equation").encode(), "lacks the key 'equation'"),
        (TOML.replace("0.1", "0,1").encode(), "not valid TOML.*line 9"),
        (TOML.encode() + b'exact = "x"', r"'exact' falls inside the table \[parameters\]"),
        (TOML.encode("utf-16"), "UTF-8"),
    ],
    ids=["misspelt key", "missing key", "syntax", "stray key", "encoding"],
)
def test_a_bad_toml_file(tmp_path, data, message):
    (tmp_path / "heat.toml").write_bytes(data)
    with pytest.raises(mp.ProblemError, match=message):
        mp.Problem.from_toml(tmp_path / "heat.toml")


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"equation": "u_t = D*u_xx + f", "parameters": {"L": 2, "f": np.hypot}, "infer": {"D": 1}},
    ],
)
def test_pickling(keywords):
    problem = mp.Problem(**HEAT | keywords)
    again = pickle.loads(pickle.dumps(problem))
    assert repr(again) == repr(problem)
    assert first_loss(again) == first_loss(problem)


def test_changing_the_arguments_later_does_not_change_the_problem():
    conditions, parameters = list(HEAT["conditions"]), dict(HEAT["parameters"])
    problem = mp.Problem(**HEAT | {"conditions": conditions, "parameters": parameters})
    conditions.clear()
    parameters["alpha"] = 5
    assert repr(problem) == repr(mp.Problem(**HEAT))


def test_latex_of_jumps_and_parts_of_the_boundary():
    latex = mp.Problem(
        "div(k*grad(u)) = floor(x)",
        {"x": (0, 2)},
        ["u = 1 on boundary and x < 1", "u = 0 on rest"],
        parameters={"k": "1 + heaviside(x - 1)"},
    )._repr_latex_()
    for part in [
        r"\frac{\partial}{\partial x}\left({u}_{x} k{\left(x \right)}\right) &= \left\lfloor",
        r"\text{the boundary} \text{ and } x < 1",
        r"\text{the rest}",
    ]:
        assert part in latex


@pytest.mark.parametrize(
    "change",
    [
        lambda p: operator.setitem(p.parameters, "alpha", 5),
        lambda p: p.parameters.update(alpha=5),
        lambda p: p.domain.pop("x"),
        lambda p: operator.setitem(p.infer, "D", 2),
        lambda p: operator.setitem(p.exact, "u", "x"),
        lambda p: operator.setitem(p.data, "u", [2]),
        lambda p: p.conditions.append("u(x=0) = 1"),
        lambda p: operator.iadd(p.equation, ["u = 0"]),
        lambda p: setattr(p, "conditions", []),
        lambda p: setattr(p, "alpha", 5),
        lambda p: delattr(p, "exact"),
    ],
)
def test_a_problem_cannot_be_changed(change):
    problem = mp.Problem(**HEAT, exact={"u": "t"}, data={"t": 0, "x": 0, "u": 1})
    with pytest.raises((TypeError, AttributeError), match="replace"):
        change(problem)
    with pytest.raises(ValueError, match="read-only"):
        problem.data["u"][0] = 2


def test_its_attributes_still_act_as_lists_and_dicts():
    problem = mp.Problem(**HEAT)
    assert problem.conditions == HEAT["conditions"] and problem.parameters == HEAT["parameters"]
    for own in (problem.parameters.copy(), copy.deepcopy(problem.parameters)):
        own["alpha"] = 5
    keywords = problem._keywords()
    keywords["parameters"]["alpha"] = 5
    assert mp.Problem(**json.loads(json.dumps(keywords))).parameters["alpha"] == 5
    assert problem.parameters["alpha"] == 0.1


def test_replace_merges_parameters_and_moves_the_ends_that_use_them():
    problem = pickle.loads(pickle.dumps(mp.Problem(**HEAT)))
    longer = problem.replace(parameters={"L": 3}, conditions="u(x=L) = 1")
    direct = HEAT | {"parameters": {"alpha": 0.1, "L": 3}, "conditions": "u(x=L) = 1"}
    assert (problem.domain["x"], longer.domain["x"]) == ((0, 2), (0, 3))
    assert first_loss(longer) == first_loss(mp.Problem(**direct)) != first_loss(problem)


def test_replace_moves_a_constant_between_parameters_and_infer():
    inverse = mp.Problem(**HEAT).replace(infer={"alpha": 1})
    assert (inverse.parameters, inverse.infer) == ({"L": 2}, {"alpha": 1})
    forward = inverse.replace(parameters={"alpha": 3})
    assert (forward.parameters, forward.infer) == ({"L": 2, "alpha": 3}, {})


@pytest.mark.parametrize(
    ("key", "hint"), [("alpha", r"replace\(parameters="), ("condition", "mean 'conditions'")]
)
def test_replace_refuses_an_unknown_keyword(key, hint):
    with pytest.raises(mp.ProblemError, match=hint):
        mp.Problem(**HEAT).replace(**{key: 1})


def some_solution(*names):
    problem = mp.Problem("u = 1", dict.fromkeys(names, (0, 1)))
    network = mp.FourierNet(3, mp.Gaussian(1), sigma_a=1)
    return mp.train(problem, network, mp.GD(1), 0, points=(20,) * len(names), progress=False)


def value_of(function, t, x):
    problem = mp.Problem("u = f", {"t": (0, 1), "x": (0, 1)}, parameters={"f": function}, exact="f")
    return problem.equations.region.evaluate(problem.exact_formulas["u"], np.array([[t, x]]))[0]


def test_a_solution_or_a_field_as_a_parameter_is_called_by_name():
    s, start = some_solution("x", "t"), some_solution("x")
    assert value_of(s, 0.1, 0.7) == s(t=0.1, x=0.7) != s(t=0.7, x=0.1)
    assert value_of(s.diff("x"), 0.1, 0.7) == s.diff("x")(t=0.1, x=0.7)
    assert value_of(start, 0.1, 0.7) == start(x=0.7)


def test_a_solution_in_other_coordinates():
    with pytest.raises(mp.ProblemError, match="wrap it in a Python function"):
        value_of(some_solution("a", "b"), 0.1, 0.7)
    with pytest.raises(mp.ProblemError, match=r"solution in \(y\), but this problem is in \(t, x"):
        value_of(some_solution("y"), 0.1, 0.7)


@pytest.mark.parametrize(
    ("equation", "conditions", "reason"),
    [
        ("u_ss + u_tt = 1", ["u = 0 on boundary"], "elliptic in t"),
        ("u_ss + u_s/s + u_tt/s^2 = 0", ["u(t=0) = 1", "u = 0 on rest"], "elliptic in t"),
        ("laplacian(u) = 1", ["u = 0 on boundary"], "no equation has a derivative by t"),
        ("laplacian(u) = 1", ["u(t=0) = u(t=1) = 0"], "no equation has a derivative by t"),
        ("u_ss + u_tt = 1", ["u = 0 on boundary", "u(t=0) = u(t=1) = 0"], ""),
        ("u_tt = u_ss", ["u = 0 on boundary"], ""),
        ("u_t = u_ss", ["u = 0 on boundary"], ""),
        ("u_tt + u_ssss + u_ss = 0", ["u = 0 on boundary"], ""),
        ("u = s*t", [], ""),
    ],
)
def test_a_coordinate_named_t_that_is_no_time(recwarn, equation, conditions, reason):
    mp.Problem(equation, {"s": (1, 2), "t": (0, 1)}, conditions)
    assert [reason in str(warning.message) for warning in recwarn] == [True] * bool(reason)
