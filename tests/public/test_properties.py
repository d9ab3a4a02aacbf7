"""Damaged input gives a result, or an error that minipinn itself raised and worded.

Most inputs are valid ones with a few edits, so that they get deep into the readers.
"""

import dis
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minipinn as mp
from minipinn.operators import tasks

EXAMPLES = 150  # for each property; raise it for a longer search
EDITS = [str.isdigit, str.isdigit, str.isalnum, "replace", "insert", "delete", "swap"]
TX = {"t": (0, 1), "x": (0, 1)}


def raised_by_minipinn(error):
    """Is the innermost frame a `raise` in the package, and not, say, a float() that failed?"""
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    code = trace.tb_frame.f_code
    ours = Path(code.co_filename).is_relative_to(Path(mp.__file__).parent)
    return ours and dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"


def holds(inputs, read, check, refusal=mp.ProblemError):
    """Each input is refused in words or passes `check`, and a fair share ends each way."""
    accepted = []

    @settings(max_examples=EXAMPLES)
    @given(inputs)
    def attempt(value):
        try:
            result = read(value)
        except refusal as error:
            if not (raised_by_minipinn(error) and len(str(error).split()) > 3):
                raise
            accepted.append(False)
        else:
            check(result)
            accepted.append(True)

    attempt()
    assert 0.1 < np.mean(accepted) < 0.9


@st.composite
def edited(draw, texts, pieces):
    """One of `texts`, with a few of its words and marks replaced, inserted, deleted or swapped."""
    parts = re.findall(r"[\w.]+|[\w\W]", draw(st.sampled_from(texts)))
    for _ in range(draw(st.sampled_from([1, 1, 1, 2, 3]))):
        i, j = (draw(st.sampled_from(range(len(parts)))) for _ in range(2))
        piece = draw(st.sampled_from(pieces))
        edit = draw(st.sampled_from(EDITS))
        if edit in (str.isalnum, str.isdigit):  # like for like tends to keep the text readable
            like = [k for k, part in enumerate(parts) if edit(part[:1])] or [i]
            piece = draw(st.sampled_from([piece for piece in pieces if edit(piece[0])]))
            parts[draw(st.sampled_from(like))] = piece
        elif edit == "swap":
            parts[i], parts[j] = parts[j], parts[i]
        else:
            parts[i] = {"replace": piece, "insert": piece + parts[i], "delete": ""}[edit]
    return "".join(parts)


def files(texts, pieces):
    """Edited texts as bytes, now and then with other line ends or in another encoding."""
    return st.builds(
        lambda text, end, encoding: text.replace("\n", end).encode(encoding, "replace"),
        edited(texts, pieces),
        st.sampled_from(["\n", "\r\n", "\r"]),
        st.sampled_from(["utf-8"] * 6 + ["utf-8-sig", "utf-16", "cp1252"]),
    )


def written(path, content):
    path.write_bytes(content)
    return path


def can_be_shown_and_copied(problem):
    assert problem._repr_latex_().startswith("$$")
    assert repr(pickle.loads(pickle.dumps(problem))) == repr(problem)


def test_the_check_tells_our_errors_from_others():
    with pytest.raises(mp.ProblemError) as ours:
        mp.Problem("u =", TX)
    with pytest.raises(TypeError) as pythons:
        mp.Problem("u = 0", TX).scope.axis([])
    assert raised_by_minipinn(ours.value) and not raised_by_minipinn(pythons.value)


WORDS = "u u_x u_xx u_t u_n x t k f D pi 0 1 2 0.5 1e300 du/dx ∂²u/∂x² ∇²u (x*u)_x f(0,x)"
KEYS = "d dx _x diff where sqrt log abs on at boundary and"
OPERANDS, MARKS = WORDS.split(), [*"+-*/^()=<,'²∂∇", *KEYS.split()]
EQUATIONS = [
    "u_t+u*u_x=k*u_xx+f",
    "∂u/∂t=d/dx((1+x^2)*du/dx)-D*u^2",
    "u_tt=(k*x*u_x)_x/x+where(0<x<0.5 or t>1,sin(u),0)",
    "u_t=diff(max(k,x)*u,x)+besselj(1,k*x)*∇²u-sqrt(abs(u))/k^2",
]
CONDITIONS = [
    "u(0,x)=sin(k*pi*x)",
    "u(x=0)=u(x=1)=f(t,0)",
    "u_n+k*u=t on boundary",
    "du/dx=D*log(1+t) at x=1",
    "u(t=0)=1/k on x^2=0.5",
    "(k*u)_x(t,1/k)=laplacian(u)(x=0)",
]


def problem_with(equation="u_t = u_xx", condition="u(t=0) = 0"):
    conditions, parameters = [condition, "u(x=0) = D"], {"k": 2, "f": "t + x"}
    return mp.Problem(equation, TX, conditions, parameters=parameters, infer={"D": 1})


def test_token_sequences():
    """Operands and operators mostly take turns, since a uniform draw is almost never a formula."""
    operand = st.sampled_from(OPERANDS * 6 + MARKS)
    pair = st.tuples(st.sampled_from([*"+-*/^"] * 15 + MARKS), operand).map(" ".join)
    texts = st.builds("u_t = {} {}".format, operand, st.lists(pair, max_size=6).map(" ".join))
    holds(texts, problem_with, can_be_shown_and_copied)


def test_edited_equations():
    holds(edited(EQUATIONS, OPERANDS + MARKS), problem_with, can_be_shown_and_copied)


def test_edited_conditions():
    texts = edited(CONDITIONS, OPERANDS + MARKS)
    holds(texts, lambda text: problem_with(condition=text), can_be_shown_and_copied)


ENTRIES = "0 1 0.5 0.02 0,5 1,000 1e300 1e999 1e-320 nan 1_0 ٣ t u U #N/A"
CELLS = [*',;\t| "\n#%-−°\0', *ENTRIES.split()]
TABLES = [
    "t,x,u\n0.25,0.5,1.5\n0.5,0.125,-2.25\n1,0.75,1e-3\n",
    "Rod at 20 °C\n\nT (s);X [m];u;note\n0,25;0,5;1,5;a\n0,5;0,125;-2,25;\n",
    "# t x u\n 0.25   0.5 1.5\n# a remark\n1 0.75 0.001",
    '"u"\t"t"\t"x"\n"1.5"\t0.25\t0.5\n2\t1\t0\n',
]


def test_edited_measurements(tmp_path):
    def check(problem):
        t, x, u = (problem.data[name] for name in "txu")
        assert len(t) == len(x) == len(u) > 0 and np.isfinite(u).all()
        assert np.abs(np.array([t, x]) - 0.5).max() < 0.501

    def read(content):
        return mp.Problem("u_t = u_xx", TX, data=written(tmp_path / "u.csv", content))

    holds(files(TABLES, CELLS), read, check)


KEYWORDS = {
    "equation": "u_t = k*u_xx + D*f",
    "domain": {"t": [0, 1], "x": [0, "L"]},
    "conditions": ["u(t=0) = sin(pi*x)", "u = 0 on boundary"],
    "fields": ["u"],
    "parameters": {"k": 0.1, "L": "2*pi", "f": "x/L"},
    "periodic": [],
    "where": ["x < 5"],
    "infer": {"D": 1},
    "data": "u.csv",
    "exact": {"u": "x*t"},
}
SCALARS = [
    0,
    1,
    2,
    0.5,
    -1,
    1e308,
    10**400,
    True,
    np.inf,
    np.nan,
    "",
    "u",
    "x",
    "L",
    "D",
    "2",
    "\0",
]
VALUES = st.recursive(
    st.sampled_from(SCALARS),
    lambda value: (
        st.lists(value, max_size=3) | st.dictionaries(st.sampled_from([*"txuk", ""]), value)
    ),
    max_leaves=4,
)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml(item)}' for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value)


def document(keywords):
    return "".join(f"{key} = {toml(value)}\n" for key, value in keywords.items())


@st.composite
def retyped(draw, value):
    """`value` with one part, at any depth, replaced by a value of any type."""
    keys = list(value) if isinstance(value, dict) else []
    keys += range(len(value)) if isinstance(value, list) else []
    if not keys or (value is not KEYWORDS and draw(st.integers(0, 3)) == 3):
        return draw(st.sampled_from([1, 2.5, "2", "x"]) | VALUES)
    value, key = value.copy(), draw(st.sampled_from(keys))
    value[key] = draw(retyped(value[key]))
    return value


TOML_PIECES = [
    *"[]{}=,.\"'\n#\\é",
    *("0", "2", "0.5", "x", "u", "k", "inf", "true", "1979-05-27", "07:32:00"),
    "9" * 5000,
]
ARRAYS = KEYWORDS | {"data": {"t": [0, 1], "x": 0.5, "u": [1, 2]}}


@pytest.mark.parametrize(
    "contents",
    [
        files([document(KEYWORDS)], TOML_PIECES),
        (retyped(KEYWORDS) | retyped(ARRAYS["data"]).map(lambda data: KEYWORDS | {"data": data}))
        .map(document)
        .map(str.encode),
    ],
    ids=["text", "values"],
)
def test_edited_toml_files(tmp_path, contents):
    def read(content):
        return mp.Problem.from_toml(written(tmp_path / "problem.toml", content))

    (tmp_path / "u.csv").write_text(TABLES[0])
    holds(contents, read, can_be_shown_and_copied)


RECORDS = {
    "a.csv": [
        "time (s),acceleration (g)\n0,0.1\n0.02,-0.2\n0.04,0.05\n0.06,0\n0.08,1e-2\n",
        "A station\n\n0,1;0\n-0,2;0,1\n0,05;0,2\n0;0,3\n",
        "0 0.1\n0.25 -0.2\n",
    ],
    "a.AT2": [
        "PEER record\nACCELERATION IN UNITS OF G\nNPTS=  5, DT= .0200 SEC\n"
        " .1E-01 -.2E-01-.3E-02\n .4E-01 .0E+00\n",
        "A station\n 3 0.1 NPTS, DT\n0.1 0.2 -0.1\n",
    ],
}


@pytest.mark.parametrize("name", RECORDS)
def test_edited_ground_motions(tmp_path, name):
    def read(content):
        return tasks.building(written(tmp_path / name, content), steps=16)

    def check(result):
        assert np.shape(result) == (2, 1, 16) and np.isfinite(result).all()

    holds(files(RECORDS[name], [*CELLS, "NPTS", "DT"]), read, check, ValueError)
