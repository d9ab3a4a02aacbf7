"""Complex fields, against exact solutions and Python's own complex arithmetic."""

import pickle

import numpy as np
import pytest

import minipinn as mp

PACKET = mp.Problem(
    "i*h_t + h_xx/2 = 0",
    {"t": (0, 1), "x": (-15, 15)},
    "h(t=0) = exp(-x^2/2 + 2j*x)",
    fields="h",
    periodic="x",
    exact="exp(-(x - 2*t)^2/(2*(1 + i*t)) + 2*i*(x - t))/sqrt(1 + i*t)",
)
X = np.linspace(0, 1, 30)


@pytest.fixture(scope="module")
def packet():
    return mp.solve(PACKET, progress=False)


def test_a_packet_is_solved_on_its_dispersion_curve(packet):
    assert packet.converged and packet.error() < 1e-12
    k, omega = 2 * np.pi * packet.frequencies[:, ::-1].T
    assert np.abs(omega + k**2 / 2).max() < 1e-9
    assert packet(t=0, x=0.5) == pytest.approx(np.exp(-0.125 + 1j))
    assert packet["abs(h)^2"].integral("x")(t=[0, 1]) == pytest.approx(np.sqrt(np.pi))
    assert abs(packet.residuals[0](t=0.3, x=0.1)) < 1e-11 and len(packet.residuals) == 1


def test_the_symbol_vanishes_on_one_branch_only():
    w = np.array([[-np.pi, 1], [np.pi, 1]])  # ω = ∓k²/2, for k = 2π
    assert mp.symbol(PACKET)(w) == pytest.approx([0, (4 * np.pi**2) ** 2], abs=1e-9)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("exp(z)", np.exp),
        ("sqrt(z)*log(z)", lambda z: np.sqrt(z) * np.log(z)),
        ("sin(z)/cosh(z) + tanh(z)*sech(z)", lambda z: (np.sin(z) + np.tanh(z)) / np.cosh(z)),
        ("z^-3 + z^0.5 + 2^z + z^i", lambda z: z**-3 + z**0.5 + 2**z + z**1j),
        ("conj(z)*real(z) + imag(z^2)*abs(z)", lambda z: z.conj() * z.real + (z * z).imag * abs(z)),
        ("where(x < 0.4, z, 1j)", lambda z: np.where(X < 0.4, z, 1j)),
        ("diff(z^3, x)", lambda z: 3 * z**2 * (-2 + 1j)),
    ],
)
def test_formulas_agree_with_numpy(text, function):
    problem = mp.Problem("u = 1", {"x": (0, 1)}, parameters={"z": "1 - 2*x + i*(x + 0.5)"})
    u = mp.train(problem, mp.FourierNet(1, mp.Gaussian(1)), mp.GD(0.1), 0, progress=False)
    assert u[text](X) == pytest.approx(function(1 - 2 * X + 1j * (X + 0.5)))


@pytest.mark.parametrize(
    "keywords",
    [
        {
            "equation": "laplacian(u) + 100*u = 0",
            "domain": {"x": (0, 1), "y": (0, 1)},
            "conditions": ["u_n - 10j*u = -4j*g on x = 1", "u = g on rest"],
            "parameters": {"g": "exp(i*(6*x + 8*y))"},
            "exact": "g",
        },
        {
            "equation": "u' = a*u",
            "conditions": "u(0) = 1",
            "parameters": {"a": 2j - 1},
            "exact": lambda x: np.exp((2j - 1) * x),
        },
        {"equation": "u = f", "parameters": {"f": lambda x: np.exp(3j * x)}, "exact": "exp(3j*x)"},
        {"equation": "u' = i*abs(u)^2*u", "conditions": "u(0) = 2", "exact": "2*exp(4j*x)"},
        {"equation": "u' = i*conj(u)", "conditions": "u(0) = 1", "exact": "cosh(x) + i*sinh(x)"},
        {
            "equation": "(where(x < 0.5, 1, i)*u')' = 0",
            "conditions": ["u(0) = 0", "u'(0) = 1"],
            "exact": "where(x < 0.5, x, 0.5 - i*(x - 0.5))",
        },
        {
            "equation": "u'' + w*u = 0",
            "infer": {"w": 5},
            "data": {"x": X, "u": np.exp(3j * X)},
            "exact": lambda x: np.exp(3j * x),
        },
    ],
)
def test_it_is_solved_shown_and_saved(keywords, tmp_path):
    problem = mp.Problem(**{"domain": {"x": (0, 1)}} | keywords)
    u = mp.solve(problem, progress=False)
    assert u.converged and u.error() < 1e-9
    assert "Re u" not in problem._repr_latex_()
    u.save(tmp_path / "u.npz")
    x = [0.3] * len(problem.domain)
    assert mp.load(tmp_path / "u.npz")(*x) == u(*x) and np.iscomplex(u(*x))


def test_latex_keeps_the_modulus():
    problem = PACKET.replace(equation="i*h_t + abs(h)^2*conj(h) = 0")
    assert r"\left|{h}\right|^{2}" in problem._repr_latex_()


def test_a_declared_i_wins():
    problem = mp.Problem("u' = i*u", {"t": (0, 1)}, "u(0) = 1", parameters={"i": 2})
    assert mp.solve(problem, progress=False)(1) == pytest.approx(np.exp(2))


def test_complex_numbers_in_a_file(tmp_path):
    (tmp_path / "u.csv").write_text("x,u\n0,1+2i\n0.2,(3-1e-1j)\n0.5,-2j\n1,4\n")
    problem = mp.Problem(None, {"x": (0, 1)}, data=tmp_path / "u.csv")
    assert problem.data["u"].tolist() == [1 + 2j, 3 - 0.1j, -2j, 4]


def test_the_informed_start_trains_and_the_plot_has_modulus_and_phase(packet):
    net = mp.FourierNet(200, mp.Informed())
    u = mp.train(PACKET, net, mp.Adam("auto"), 200, points=(20, 100), progress=False)
    assert u.error() < 0.05
    labels = {ax.get_ylabel() for ax in u.plot(t=0.5).figure.axes}
    assert labels == {"|h|", "phase of h"}
    assert pickle.loads(pickle.dumps(packet))(0.5, 1) == packet(0.5, 1)
    assert packet.diagnose().ring_errors[0] < 1e-9


@pytest.mark.parametrize(
    ("keywords", "match"),
    [
        ({"equation": "i*h_t = where(h > 0, 1, 0)"}, "Complex values have no order"),
        ({"equation": "i*h_t = max(h, 0)"}, "max needs a real argument"),
        ({"domain": {"t": (0, "i"), "x": (0, 1)}}, "finite real number"),
        ({"equation": "h_t = h_xx", "conditions": "h(t=0) = 1"}, "`exact` is complex"),
    ],
)
def test_bad_input(keywords, match):
    with pytest.raises(mp.ProblemError, match=match):
        PACKET.replace(**keywords)
