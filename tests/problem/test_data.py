"""Measurements: reading them as people save them, and inferring constants from them."""

import re

import numpy as np
import pytest

import minipinn as mp
from minipinn.problem.tables.data import MEASURED

ROWS = [(0.25, 0.5, 1.5), (0.5, 0.125, -2.25), (1.0, 0.75, 0.001)]


def heat(data, conditions=("u(t=0) = sin(pi*x)", "u = 0 on boundary"), **more):
    keywords = {"equation": "u_t = D*u_xx", "infer": {"D": 0.1}} | more
    exact = "exp(-0.7*pi^2*t)*sin(pi*x)"
    domain = {"t": (0, 1), "x": (0, 1)}
    return mp.Problem(domain=domain, conditions=conditions, data=data, exact=exact, **keywords)


def samples(noise):
    rng = np.random.default_rng(0)
    t, x = rng.random((2, 200))
    u = np.exp(-0.7 * np.pi**2 * t) * np.sin(np.pi * x)
    return {"t": t, "x": x, "u": u + noise * rng.normal(size=200)}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "u.csv").write_bytes(text.encode(encoding))
    return heat(tmp_path / "u.csv").data


def rows(data):
    return list(zip(*data.values(), strict=True))


def system(data):
    return mp.Problem(["u' = v", "v' = -u"], {"t": (0, 1)}, fields=["u", "v"], data=data)


@pytest.mark.parametrize(
    "text",
    [
        "t,x,u\n0.25,0.5,1.5\n0.5,0.125,-2.25\n1,0.75,1e-3",
        "\ufeffT;X;U\r\n0,25;0,5;1,5\r\n0,5;0,125;-2,25\r\n1;0,75;1,0E-3\r\n",
        'Rod, run 2\n\n"u (K)", note , t [s], x\n'
        '1.5,"a, b",.25,.5\n,,,\n-2.25,,.5,.125\n.001,,1,.75\n\n',
        "# t x u\n 0.25   0.5 1.5\n0.5 0.125 -2.25\n# a remark\n1 0.75 0.001\n",
        "t\tx\tu\t\n0,25\t0,5\t1,5\t\n0,5\t0,125\t−2,25\t\n1\t0,75\t0,001\t\n",
        't,x,u\n"0,25","0,5","1,5"\n"0,5","0,125","-2,25"\n1,"0,75","0,001"\n',
        ",t,x,u\n0,0.25,0.5,1.5\n1,0.5,0.125,-2.25\n2,1,0.75,0.001\n",
        "t,x,u\ns,-,1/K\n.25,.5,1.5\n.5,.125,-2.25\n1,.75,.001",
        "t,x,u\n.25,.5,1.5\n.3,.5,\n.4,.5,NaN\n.5,.125,-2.25\n.6,.5,#N/A\n1,.75,.001",
        "probe,t,x,u\n#1,.25,.5,1.5\n# a remark\n#2,.5,.125,-2.25\nspare,1,.75,.001",
        "probe,t,x,u\n#a1,.25,.5,1.5\n#b1,.5,.125,-2.25\n#c1,1,.75,.001",
        'note,t,x,"u\n(K)"\n"dry,\n\n# warm",.25,.5,1.5\n,.5,.125,-2.25\n,1,.75,.001',
        't,x,u,note\n.25,.5,1.5,"\n.5,.125,-2.25,"\n1,.75,.001,"open',
        '"t" "x" "u"\n"1" 0.25 0.5 1.5\n"2" 0.5 0.125 -2.25\n"4" 0.6 0 NA\n"7" 1 0.75 0.001\n',
        '"t","n","x","m","u"\n"a",.25,"p",.5,"p",1.5\n"b",.5,"q",.125,"q",-2.25\n"c",1,"",.75,"",.001',
        "time,t,x,T,u\n9,.25,.5,300,1.5\n9,.5,.125,300,-2.25\n9,1,.75,300,.001",
    ],
)
@pytest.mark.filterwarnings("error")
def test_files_as_people_save_them(tmp_path, text):
    assert rows(read(tmp_path, text)) == ROWS


@pytest.mark.parametrize(
    ("encoding", "minus"), [("utf-8", "−"), ("utf-8-sig", "−"), ("utf-16", "−"), ("cp1252", "-")]
)
def test_encodings(tmp_path, encoding, minus):
    (tmp_path / "u.csv").write_bytes(f"Rod at 20 °C\nt;é\n1;{minus}2,25\n".encode(encoding))
    problem = mp.Problem("é' = 0", {"t": (0, 1)}, fields="é", data=tmp_path / "u.csv")
    assert rows(problem.data) == [(1, -2.25)]


@pytest.mark.parametrize(
    ("text", "message", "expected"),
    [
        ("n,t,x,u\n1,0,0,5\n#2,0,1,6\n", "row 3 starts with '#2', and is skipped", [(0, 0, 5)]),
        ("Zeit,x,T,u\n0.5,0,1,5\n", "either 'T' or 'Zeit'", [(1, 0, 5)]),
        ("t;x;u\n0;1;1.125\n1;1;2\n", "read as a decimal mark", [(0, 1, 1.125), (1, 1, 2)]),
        ("t x u\n1 0 0 5\n2 0 1 6\n", "taken for row numbers", [(0, 0, 5), (0, 1, 6)]),
    ],
)
def test_a_doubtful_reading_is_announced(tmp_path, text, message, expected):
    with pytest.warns(UserWarning, match=message):
        assert rows(read(tmp_path, text)) == expected


@pytest.mark.parametrize(
    "data",
    [
        "t,u,v\n0,1,\n0.25,,\n0.5,NaN,3\n1,2,4\n",
        {"t": [0, 0.25, 0.5, 1], "u": [1, None, np.nan, 2], "V": [np.nan, np.nan, 3, 4 + 0j]},
        {
            "t": np.ma.masked_equal([0, -999, 0.5, 1], -999),
            "u": np.ma.masked_equal([1, 7, -999, 2], -999),
            "v": np.ma.masked_equal([-999, 7, 3, 4], -999),
        },
    ],
    ids=["file", "arrays", "masked arrays"],
)
def test_a_field_is_fitted_only_where_it_was_measured(tmp_path, data):
    if isinstance(data, str):
        (tmp_path / "u.csv").write_text(data)
        data = tmp_path / "u.csv"
    problem = system(data)
    np.testing.assert_array_equal(rows(problem.data), [(0, 1, np.nan), (0.5, np.nan, 3), (1, 2, 4)])
    fitted = [
        (r.x[:, 0].tolist(), r.given[MEASURED](r.x).tolist())
        for r in problem.equations.residuals[2:]
    ]
    assert fitted == [([0, 1], [1, 2]), ([0.5, 1], [3, 4])]


def test_an_empty_column_is_a_field_that_was_not_measured(tmp_path):
    (tmp_path / "u.csv").write_text("t,u,v\n0,,1\n1,,2\n")
    assert list(system(tmp_path / "u.csv").data) == ["t", "v"]


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "u.csv").write_text("t,u\n0,1\n")
    (tmp_path / "p.toml").write_text('equation = "u_t = 0"\ndomain.t = [0, 1]\ndata = "~/u.csv"')
    assert rows(system("~/u.csv").data) == rows(mp.Problem.from_toml("~/p.toml").data) == [(0, 1)]


def test_a_field_and_a_coordinate_may_differ_only_in_case(tmp_path):
    (tmp_path / "T.csv").write_text("T,t\n300,0.5\n")
    data = mp.Problem("T' = -T", {"t": (0, 1)}, fields="T", data=tmp_path / "T.csv").data
    assert (data["t"], data["T"]) == (0.5, 300)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x,u\n0,0,1\n0,0,n/a\n", "row 3: u is 'n/a'"),
        ("t,x,u\n\n0,,1\n", "row 3: x is empty"),
        ("t,x,u\n0,0,1\n#DIV/0!,0,1\n", "row 3: t is '#DIV/0!'"),
        ("t,x,u\n0,0,nan\n", "row 2: u is nan"),
        ("t,x,u\n0,5,0,5,1,5\n", "row 2 has 6 values.*decimal commas"),
        ("t,x,u\n0,1\n", "row 2 has 2 values"),
        ("t;x;u\n0;1;1,234\n", "row 2.*decimals or thousands"),
        ("t;x;u\n0,5;1;1.234,5\n", "decimals or thousands"),
        ("t;x;u\n0;1;950\n1;1;1.200\n", "row 3: in '1.200'.*decimals or thousands"),
        ("time,x,T,u\n0.5,0,1,2\n", "either 'T' or 'time' could be the coordinate 't'"),
        ("t,x,u\n1,0,0,5\n", "row 2 has 4 values"),
        ("t,x,u\n0,0,1\ns,m,K\n", "row 3: t is 's'"),
        ("t,x,u\n0 s,1 m,2 K\n0,0,1\n", "row 2: t is '0 s'"),
        ("t,x,u\nnan,0,1\n", "row 2: t is nan"),
        ('t,x,u,note\n0,0,1,"a\nb"\n0,0,oops\n', "row 4: u is 'oops'"),
        ("t,x,u\n0,40,1\n", "row 2: x = 40 is outside the domain"),
        ("t,x,u,u\n0,0,1,2\n", "2 columns for 'u'"),
        ("time,x,u\n0,0,1\n", "no header row"),
        ("t,x,u\n", "no rows"),
        ("", "no header row"),
    ],
)
def test_a_bad_file_names_the_row_and_the_cause(tmp_path, text, message):
    with pytest.raises(mp.ProblemError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"t": [0], "u": [1]}, "lacks the coordinate 'x'"),
        ({"t": [0], "x": [0]}, "no values of any field"),
        ({"t": [0, 1], "x": [0, 1, 1], "u": [1, 2]}, "all of one length"),
        ({"t": [0, 1], "x": [0, 1], "u": [1]}, "all of one length"),
        ({"t": [0, 1], "x": [0, 1], "u": [1, np.inf]}, "entry 1: u is inf"),
        ({"t": [0], "x": [0], "u": [10**400]}, "too large"),
        ({"t": [0], "x": np.array([1 + 2j]), "u": [0]}, "complex values of 'x'"),
        ({"t": [0], "x": [0], "u": np.ma.masked_all(1)}, "nothing was measured"),
        ({"t": [np.nan], "x": [0], "u": [1]}, "entry 0: t is nan"),
        ("absent.csv", "Cannot read absent.csv"),
        ([1, 2], "path of a CSV file, or a dict"),
    ],
)
def test_bad_arrays(data, message):
    with pytest.raises(mp.ProblemError, match=message):
        heat(data)


def test_clean_data_gives_the_constant_from_a_toml_and_a_csv_file(tmp_path):
    table = np.array(list(samples(0).values())).T
    np.savetxt(tmp_path / "rod.csv", table, delimiter=",", header="t,x,u", comments="")
    (tmp_path / "rod.toml").write_text(
        'equation = "u_t = D*u_xx"\ndomain = {t = [0, 1], x = [0, 1]}\ninfer = {D = 0.1}\n'
        'conditions = ["u(t=0) = sin(pi*x)", "u = 0 on boundary"]\ndata = "rod.csv"'
    )
    u = mp.solve(mp.Problem.from_toml(tmp_path / "rod.toml"), progress=False)
    assert u.parameters["D"] == pytest.approx(0.7, abs=1e-8)
    u.save(tmp_path / "rod.npz")
    (tmp_path / "rod.csv").unlink()
    again = mp.load(tmp_path / "rod.npz")
    assert again.parameters == u.parameters
    np.testing.assert_array_equal(again.problem.data["u"], table[:, 2])


@pytest.mark.parametrize("known", [2, 1], ids=["initial state known", "unknown"])
def test_noise_is_not_chased(known):
    data = samples(0.01)
    u = mp.solve(heat(data, ["u = 0 on boundary", "u(t=0) = sin(pi*x)"][:known]), progress=False)
    assert u.converged and u.parameters["D"] == pytest.approx(0.7, rel=0.03)
    assert np.std(u(t=data["t"], x=data["x"]) - data["u"]) == pytest.approx(0.01, rel=0.15)
    assert u.error() < 0.03


def test_a_model_that_does_not_explain_the_data_is_not_called_converged():
    data = samples(0.001)
    data["u"] += 0.3 * data["t"] * data["x"]
    with pytest.warns(mp.ConvergenceWarning, match="noise does not explain"):
        assert not mp.solve(heat(data), progress=False).converged


def test_constants_that_the_data_cannot_separate():
    problem = heat(samples(0.01), equation="u_t = a*b*u_xx", infer={"a": 1, "b": 1})
    with pytest.warns(mp.ConvergenceWarning, match="does not fix the constants"):
        found = mp.solve(problem, progress=False).parameters
    assert found["a"] * found["b"] == pytest.approx(0.7, rel=0.03)


def test_train_infers_a_constant_too():
    net = mp.FourierNet(150, mp.Gaussian(1), frozen=True)
    u = mp.train(heat(samples(0)), net, mp.GaussNewton(), 40, points=(25, 25), progress=False)
    assert u.parameters["D"] == pytest.approx(0.7, abs=1e-4)


def test_a_constant_that_turns_out_to_be_zero():
    problem = heat(samples(0.01), equation="u_t = D*u_xx - h*u^2", infer={"D": 0.1, "h": 0})
    u = mp.solve(problem, progress=False)
    assert u.converged and abs(u.parameters["h"]) < 1


@pytest.mark.parametrize("guess", [1e-6, 0, 100])
def test_a_poor_first_guess(guess):
    u = mp.solve(heat(samples(0), infer={"D": guess}), progress=False)
    assert u.parameters["D"] == pytest.approx(0.7, abs=1e-6)


def test_a_local_minimum_is_not_taken_for_noise():
    t = np.linspace(0, 10, 60)[::2]
    data, start = {"t": t, "u": np.cos(4 * t)}, ["u(0) = 1", "u'(0) = 0"]
    problem = mp.Problem("u'' + k*u = 0", {"t": (0, 10)}, start, infer={"k": 1}, data=data)
    with pytest.warns(mp.ConvergenceWarning, match="other guesses"):
        assert not mp.solve(problem, progress=False).converged


COMSOL = """% Model:              plate.mph
% Version:            COMSOL 6.1.0.252
% Date:               Mar 3 2025, 10:15
% Dimension:          2
% Nodes:              4
% Expressions:        1
% Description:        x velocity
% Length unit:        mm
% X                       Y                        u (W/(m K))
0                         0                        1.5
1                         0                        2.5
0                         1                        -3.5E-1
1                         1                        4.5
"""
PLATE = {"x": (0, 1), "y": (0, 1)}


@pytest.mark.parametrize("separator", ["   ", ","])
def test_a_comsol_export(tmp_path, separator):
    (tmp_path / "u.txt").write_text(
        re.sub(":?  +" if separator == "," else "  +", separator, COMSOL)
    )
    problem = mp.Problem(None, PLATE, data=tmp_path / "u.txt")
    assert rows(problem.data) == [(0, 0, 1.5), (1, 0, 2.5), (0, 1, -0.35), (1, 1, 4.5)]
    assert "x (mm), y (mm), u (W/(m K))" in mp.solve(problem).message
    assert mp.Table(tmp_path / "u.txt")(x=1, y=0) == pytest.approx(2.5)


def test_a_row_of_units(tmp_path):
    (tmp_path / "u.csv").write_text("t,x,u\nmin,-,[K]\n0,0,1\n1,1,2")
    problem = mp.Problem(None, {"t": (0, 1), "x": (0, 1)}, data=tmp_path / "u.csv")
    assert "units t (min), u (K)." in mp.solve(problem).message


@pytest.mark.parametrize("count", [3, 4])
def test_two_axes_and_a_matrix(count):
    x, y = np.linspace(0, 1, 3), np.linspace(0, 0.5, count)
    u = x[:, None] + 10 * y
    data = mp.Problem(None, PLATE, data={"x": x, "y": y, "u": u, "sigma": 1 + u}).data
    assert len(data["u"]) == u.size and (data["u"] == data["x"] + 10 * data["y"]).all()
    assert (data["sigma"] == 1 + data["u"]).all()
    with pytest.raises(mp.ProblemError, match=r"order of `domain`.*[Tt]ranspose"):
        mp.Problem(None, PLATE, data={"y": y, "x": x, "u": u.T})


def test_a_dataframe_as_the_matrix():
    pandas = pytest.importorskip("pandas")
    x, y = np.array([0, 1]), np.array([0.25, 0.5])
    u = pandas.DataFrame(x[:, None] + 10 * y, x, y)
    assert rows(mp.Problem(None, PLATE, data={"x": x, "y": y, "u": u}).data)[1] == (0, 0.5, 5)
    with pytest.raises(mp.ProblemError, match="labels show another order"):
        mp.Problem(None, PLATE, data={"x": x, "y": y, "u": u.T})


def test_an_exported_complex_field_reads_back(tmp_path):
    pytest.importorskip("xarray")
    problem = mp.Problem("u' = i*k*u", {"t": (0, 1)}, "u(0) = 1", parameters={"k": 2})
    mp.solve(problem, progress=False).export(tmp_path / "u.csv", t=11)
    again = problem.replace(infer={"k": 1}, data=tmp_path / "u.csv")
    assert again.data["u"] == pytest.approx(np.exp(2j * np.linspace(0, 1, 11)))
    assert mp.solve(again, progress=False).parameters["k"] == pytest.approx(2)
