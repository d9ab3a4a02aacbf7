"""A problem that cannot be read gives a ProblemError that names the cause, and nothing else."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minipinn as mp

TX = {"t": (0, 1), "x": (0, 1)}


def nested(pattern, depth, inner="x"):
    for _ in range(depth):
        inner = pattern.format(inner)
    return inner


def start(problem):
    """Some faults show only at the collocation points."""
    network = mp.FourierNet(2, mp.Gaussian(1))
    return mp.train(problem, network, mp.GD(1e-9), 0, points=(5, 5), progress=False)


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("u_t = alpah*u_xx", "Did you mean 'alpha'", "alpah"),
        ("u_t = sni(x)", "Did you mean 'sin'", "sni"),
        ("u_t = u_yy", "'y' is not a coordinate", "u_yy"),
        ("T_t = T_xx", "'T'.*name it in `fields`", "T_t"),
        ("u_t = dw/dx", "'w'.*name it in `fields`", "dw"),
        ("u_t = alpha_max", "Did you mean 'alpha'", "alpha_max"),
        ("u_t = du/dx^2", "orders above and below differ", "du"),
        ("u_t = d^17u/dx^17", "0 to 16", "d^17"),
        ("u_t = ∂u/∂y", "by coordinates in `domain`", "∂u"),
        ("u_t = d/dx u*x", "Add brackets", "d/dx"),
        ("u_t = d/dx(u)^2", "two ways", "^2"),
        ("u_t = ∇²u^3", "two ways", "^3"),
        ("u_t = ∇^3u", "the Laplacian", "3u"),
        ("u_t = ∇u", "gives a vector", "∇u"),
        ("u_t = ∇×∇u", "Expected a number", "×"),
        ("u_t = grad(u)*grad(u)", "gives a vector", "grad(u)*"),
        ("u_t = div(grad(grad(u)))", "gives a vector", "grad(grad"),
        ("u_t = where(grad(u) < 0, 1, 2)", "gives a vector", "grad"),
        ("u_t = div(u)", "div needs a vector", "div"),
        ("u_t = div(grad(u) + 1)", "div needs a vector", "div"),
        ("u_t = div(sin(grad(u)))", "div needs a vector", "div"),
        ("u_t = abs(grad(u)^2)", "abs needs a vector", "abs"),
        ("u_t = mod(x, 0)", "cannot be zero", "mod"),
        ("u_t = (x*u)_y", "'y' is not a coordinate", "_y"),
        ("u_t = u_", "Unknown name 'u_'", "u_"),
        ("u_t = (u + (x)", "never closed", "(u"),
        ("u_t = u) + x", "no '\\(' before", ") +"),
        ("u_t = 2x", r"write '\*'", "x"),
        ("u_t = alpha(1 + x)", r"write '\*'", "(1"),
        ("u_t = * u", "Expected a number", "* u"),
        ("u_t = u[0]", "not part of the notation", "[0]"),
        ("u_t = __import__('os')", "not part of the notation", "__import__"),
        ("u_t = u.real", "not part of the notation", ".real"),
        ("u_t = u^1000", "too large", "^1000"),
        ("u_t = (u^99)^99", "too large", "^99"),
        ("u_t = 10^10^10", "not a finite real", "^10^10"),
        ("u_t = 1e999", "not finite", "1e999"),
        ("u_t = x/0", "division by zero", "/0"),
        ("u_t = sqrt(-1)", "not a finite real", "sqrt"),
        ("u_t = sin(x, t)", "takes 1 argument", "sin"),
        ("u_t = diff(u, x, 17)", "0 to 16", "diff"),
        ("u_t = besselj(1e9, 1e9)", "its order", "besselj"),
        ("u_t = diff(tanh(sin(exp(x))), x, 16)", "over 10000 parts", "diff"),
        ("u_t = u'", "exactly one coordinate", "'"),
        ("u_t = diff(where(u < 0.5, 1, 2)*u_x, x)", "jump whose place depends on an unk", "diff"),
        ("u_t = diff(abs(u), x, 2)", "across a jump", "diff"),
        ("u_t = diff(max(u, 0.5)*sign(x), x, 2)", "across a jump", "diff"),
        ("u_t = div(heaviside(u)*grad(u))", "across a jump", "div"),
        ("u_t = mod(u, 1)", "cannot be applied to a field", "mod"),
        ("u_t = where(x, 1, 2)", "a comparison", ", 1"),
    ],
)
def test_the_error_points_at_the_place(text, message, place):
    with pytest.raises(mp.ProblemError, match=message) as caught:
        mp.Problem(text, TX, parameters={"alpha": 1})
    *_, excerpt, caret = str(caught.value).splitlines()
    assert excerpt[caret.index("^") :].startswith(place)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"equation": "u_t - u_xx"}, "Expected '='"),
        ({"equation": ""}, "found the end"),
        ({"equation": []}, "no equation"),
        ({"equation": 5}, "`equation` must be"),
        ({"equation": "u - u = x"}, "says nothing"),
        ({"equation": "u(x=0) = 1"}, "Move it to `conditions`"),
        ({"equation": "u = " + "x + " * 2000 + "x"}, "limit is 5000 characters"),
        ({"equation": "u = " + nested("({})", 1000)}, "nested too deeply"),
        ({"equation": "u = " + "-" * 1000 + "x"}, "nested too deeply"),
        ({"equation": "u = x" + "^x" * 1000}, "nested too deeply"),
        ({"domain": {"t": (0, 1), "x": (1, 0)}}, r"'x' is reversed. Write \(0, 1\)"),
        ({"domain": {"t": (0, 1), "x": (1, 1)}}, "'x' is empty"),
        ({"domain": {"t": (0, 1), "x": (0, np.inf)}}, "finite"),
        ({"domain": {"t": (0, 1), "x": 1}}, "must be a pair"),
        ({"domain": {"t": (0, 1), "x": np.array(1.0)}}, "must be a pair"),
        ({"domain": {}}, "1 to 20 coordinates"),
        ({"domain": {f"x{l}": (0, 1) for l in range(21)}}, "1 to 20 coordinates"),
        ({"domain": [(0, 1)]}, "must be a dict"),
        ({"conditions": "u(x=2) = 0"}, "outside the domain"),
        ({"conditions": "u = 0 on x = 2"}, "outside the domain"),
        ({"conditions": "u(y=0) = 0"}, "'y' is not a coordinate"),
        ({"conditions": "u(x, 0) = 0"}, "order of `domain`"),
        ({"conditions": "u(0) = 0"}, "every coordinate"),
        ({"conditions": "u = 0"}, "Say where"),
        ({"conditions": "u(x=0) = u(t=0)"}, "same coordinates"),
        ({"conditions": "u(x=0) = u(x=1) + x"}, "links two values"),
        ({"conditions": "u_n(x=0.5) = 0"}, "single face"),
        ({"conditions": "u = 0 on boundary", "periodic": "x"}, "space is periodic"),
        ({"conditions": "(heaviside(x - 0.5)*u)_x(x=1) = 0"}, "only an equation may"),
        ({"conditions": "diff(floor(x)*u, x) = 0 on boundary"}, "only an equation may"),
        ({"conditions": "u = 0 on diff(floor(x), x) = t"}, "only an equation may"),
        ({"conditions": "u = 0 on x = 0 and diff(floor(t), t) < 1"}, "only an equation may"),
        ({"where": "diff(floor(x), x) < 1"}, "`where`.*only an equation may"),
        ({"exact": "diff(abs(x - 0.5), x, 2)"}, "`exact`.*only an equation may"),
        ({"exact": "grad(x)"}, "gives a vector"),
        ({"equation": "u_t = diff(heaviside(x - a)*u_x, x)", "infer": {"a": 1}}, "an unknown"),
        ({"equation": "div(grad(u)) = 0", "domain": {"t": (0, 1)}}, "other than the time"),
        ({"equation": "u_t = 0 on rest"}, "Move it to `conditions`"),
        ({"conditions": "u = 0 on x = 0 and u < 1"}, "coordinates alone"),
        ({"conditions": "u = 0 on x = 0 and 2 < 1"}, "never true"),
        ({"conditions": "u = 0 on x = 0 and t"}, "a comparison"),
        ({"periodic": "y"}, "not a coordinate"),
        ({"parameters": {"x": 1}}, "declared twice"),
        ({"parameters": {"2a": 1}}, "cannot be a name"),
        ({"parameters": {"a": np.nan}}, "finite real"),
        ({"parameters": {"a": complex(1, np.inf)}}, "finite real"),
        ({"parameters": {"a": [1, 2]}}, "holds several values"),
        ({"parameters": {"a": "a + 1"}}, "Unknown name 'a'"),
        ({"fields": ["u", "v"]}, "'v' is in no equation"),
        ({"where": "u < 1"}, "no unknowns"),
        ({"equation": "y' = 1", "domain": {"t": (0, 1)}}, "name it in `fields`"),
        ({"exact": ["x", "t"]}, "one for each field"),
        ({"exact": "u"}, "no unknowns"),
        ({"exact": {"v": "x"}}, "not a field"),
    ],
)
def test_the_error_names_the_cause(keywords, message):
    with pytest.raises(mp.ProblemError, match=message):
        mp.Problem(**{"equation": "u_t = u_xx", "domain": TX} | keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"equation": "u_t = u/x"}, "NaN or infinite at t=0, x=0"),
        ({"equation": "u_t = log(u - 1)"}, "not finite at the start"),
        ({"where": "x > 2"}, "region is empty"),
        ({"conditions": "u = 0 on x^2 + t^2 = 9"}, "empty set"),
        ({"equation": "u_t = f", "parameters": {"f": lambda s: s}}, "must take 2 NumPy arrays"),
    ],
)
def test_faults_that_show_at_the_points(keywords, message):
    with pytest.raises(mp.ProblemError, match=message):
        start(mp.Problem(**{"equation": "u_t = u_xx", "domain": TX} | keywords))


@pytest.mark.parametrize(
    ("pattern", "inner", "function"),
    [
        ("tanh(sqrt({}))", "x", lambda x: np.tanh(np.sqrt(x))),
        ("abs({} - 1)^0.5", "pi", lambda x: abs(x - 1) ** 0.5),
        ("(1/3)^({})", "pi", lambda x: 3**-x),
    ],
)
def test_deep_nests_within_the_limit_are_read(pattern, inner, function):
    """Left to itself, SymPy takes time exponential in the depth on each of these."""
    problem, expected = mp.Problem("u = 0", {"x": (0, 4)}, exact=nested(pattern, 15, inner)), np.pi
    for _ in range(15):
        expected = function(expected)
    value = problem.equations.region.evaluate(problem.exact_formulas["u"], np.array([[np.pi]]))
    assert value == pytest.approx(expected)


WORDS = "u u_x u_t u_n x t pi 0 1 2.5 1e300 sin sqrt diff where on boundary and or"
SOUP = st.lists(st.sampled_from([*WORDS.split(), *"+-*/^()=<>,'"]), max_size=12).map(" ".join)
UNARY = (
    "sin tan tanh cosh exp log sqrt abs sign floor heaviside asin acosh atanh cot erf laplacian -"
)
PATTERNS = [
    *(f"{name}({{0}})" for name in UNARY.split()),
    *(f"({{0}}){sign}({{1}})" for sign in "+-*/^"),
    *(f"{name}({{0}}, {{1}})" for name in ("min", "max", "mod", "atan2", "besselj", "diff")),
    *("div(({0})*grad({1}))", "abs(grad({0}))"),
    *("diff({0}, x)", "where({0} < {1}, {2}, x)", "(u*{0})(x={1})", "(u + {0})(x=0)"),
]
FORMULAS = st.recursive(
    st.sampled_from(["u", "u_x", "x", "t", "pi", "0", "1", "2", "0.5", "(-3)", "1e300", "1e-300"]),
    lambda part: st.builds(str.format, st.sampled_from(PATTERNS), part, part, part),
    max_leaves=12,
)


def share_accepted(inputs, attempt, examples):
    """Try each input. Any error but a ProblemError fails the test."""
    accepted = []

    @settings(max_examples=examples)
    @given(inputs)
    def run(value):
        try:
            attempt(value)
        except mp.ProblemError:
            accepted.append(False)
        else:
            accepted.append(True)

    run()
    return np.mean(accepted)


@pytest.mark.parametrize(
    ("keyword", "valid"),
    [
        ("equation", "u_t = {}"),
        ("conditions", "u = {} on boundary"),
        ("conditions", "u = 0 on rest and {} < x"),
        ("where", "{} < x"),
        ("exact", "{}"),
    ],
)
def test_any_text_gives_a_problem_or_a_problem_error(keyword, valid):
    def read(text):
        mp.Problem(**{"equation": "u_t = 0", "domain": TX, keyword: text})

    assert share_accepted(st.text(max_size=20) | SOUP | SOUP.map(valid.format), read, 200) < 0.5
    assert share_accepted(FORMULAS.map(valid.format), read, 100) > 0.15


def test_any_formula_can_be_shown_and_trained_or_gives_a_problem_error():
    def use(formula):
        problem = mp.Problem(f"u_t = {formula}", TX)
        assert problem._repr_latex_().startswith("$$")
        mp.symbol(problem)
        assert np.isfinite(start(problem).history.loss[0])

    assert 0.3 < share_accepted(FORMULAS, use, 200) < 0.95
