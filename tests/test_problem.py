"""A Problem as a value: its LaTeX, its TOML file, and pickling."""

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
    copy = pickle.loads(pickle.dumps(problem))
    assert repr(copy) == repr(problem)
    assert first_loss(copy) == first_loss(problem)


def test_changing_the_arguments_later_does_not_change_the_problem():
    conditions, parameters = list(HEAT["conditions"]), dict(HEAT["parameters"])
    problem = mp.Problem(**HEAT | {"conditions": conditions, "parameters": parameters})
    conditions.clear()
    parameters["alpha"] = 5
    assert repr(problem) == repr(mp.Problem(**HEAT))
