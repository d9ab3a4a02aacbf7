"""The symbol against formulas worked by hand, with k = 2πw."""

import numpy as np
import pytest

import minipinn as mp

TX = {"t": (0, 1), "x": (0, 1)}


@pytest.mark.parametrize(
    ("equation", "keywords", "p"),
    [
        ("u_t + 3*u_x = 0", {}, lambda s, k: (s + 3 * k) ** 2),
        ("u_t = u_xx/10 + sin(x)", {}, lambda s, k: s**2 + k**4 / 100),
        ("u_tt = c^2*u_xx", {"parameters": {"c": 2}}, lambda s, k: (s**2 - 4 * k**2) ** 2),
        ("u_tt + u_xx + 100*u = 0", {}, lambda s, k: (100 - s**2 - k**2) ** 2),
        ("u_t + u*u_x + u_xxx = 0", {}, lambda s, k: (s - k**3) ** 2),
        ("u_tt - u_xx + sin(u) = 0", {}, lambda s, k: (s**2 - k**2) ** 2),
        ("u_t = u*(1 - u)", {}, lambda s, k: s**2 + 1),
        ("u_t = (2 + x)*u_x", {}, lambda s, k: (s - 2 * k) ** 2),
        ("u_tx + u_xxxx = 0", {}, lambda s, k: (k**4 - s * k) ** 2),
        ("u_t = D*u_xx", {"infer": {"D": 0.5}}, lambda s, k: s**2 + k**4 / 4),
        ("u = sin(x)", {}, lambda s, k: 1 + 0 * k),
        ("u*u_x = 1", {}, lambda s, k: 0 * k),
        (["u_t = v_x", "v_t = 2*u_x"], {"fields": ["u", "v"]}, lambda s, k: 2 * s**2 + 5 * k**2),
    ],
)
def test_the_symbol_with_all_its_constants(equation, keywords, p):
    w = np.random.default_rng(0).normal(size=(20, 2))
    symbol = mp.symbol(mp.Problem(equation, TX, **keywords))
    np.testing.assert_allclose(symbol(w), p(*(2 * np.pi * w.T)), rtol=1e-11)


def test_frequencies_follow_the_order_of_the_domain():
    symbol = mp.symbol(mp.Problem("u_t + 3*u_x = 0", {"x": (0, 1), "t": (0, 1)}))
    assert symbol([[1, -3], [1, 0]]) == pytest.approx([0, (6 * np.pi) ** 2])
    with pytest.raises(ValueError, match=r"\(m, 2\), for x, t"):
        symbol(np.zeros((4, 3)))


def test_it_shows_as_text_and_as_latex():
    symbol = mp.symbol(mp.Problem("u_t + u_x = 0", TX))
    assert repr(symbol) == "p(w) = (2*pi*w_t + 2*pi*w_x)**2"
    assert r"2 \pi w_{t} + 2 \pi w_{x}" in symbol._repr_latex_()


def test_the_plot_marks_the_zero_set_and_the_frequencies():
    w = np.array([[1.0, 2.0], [-3.0, 0.5]])
    ax = mp.symbol(mp.Problem("u_t + 2*u_x = 0", TX)).plot(w, bound=5)
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    np.testing.assert_array_equal(lines["frequencies"], w)
    assert len(lines["p = 0"]) > 100
    assert np.abs(lines["p = 0"] @ [1, 2]).max() < 0.05


@pytest.mark.parametrize("names", ["x", "xy", "xyz"])
@pytest.mark.parametrize("equation", ["laplacian(u) + 9*u = 0", "u*u_x = 1"])
def test_it_plots_in_any_dimension_even_where_it_is_zero(names, equation):
    ax = mp.symbol(mp.Problem(equation, dict.fromkeys(names, (0, 1)))).plot(
        np.ones((2, len(names)))
    )
    assert "frequency in x" in ax.get_xlabel()
