"""The loss against a hand formula, and its gradient against finite differences."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.core.loss import balanced, gradient_norms
from minipinn.core.network import Layout, Series
from minipinn.problem.blocks.collocation import at_random, collocate, on_grid
from minipinn.training.loss import FourierLoss

TX, XY = {"t": (0, 1), "x": (-1, 2)}, {"x": (-1, 1), "y": (-1, 1)}
PROBLEMS = {
    "linear": mp.catalog.get("wave-multiscale"),
    "fourth order": mp.Problem("u'''' = x", {"x": (0, 1)}, ["u(0) = u'(0) = u''(1) = 0"]),
    "nonlinear": mp.Problem("u_t + u*u_x + sin(u) = u_xx/10", TX, ["u(t=0)^3 = x"]),
    "switched": mp.Problem("u_t = where(u < 0, u_x, 2*u) + abs(u_x) + max(u, x)", TX),
    "variable coefficient": mp.Problem("u_t = diff((2 + sin(x))*u_x, x) + t", TX),
    "python coefficient": mp.Problem(
        "u_t = diff(k*u_x, x)", TX, ["u(t=0) = k"], parameters={"k": lambda t, x: 2 + t * x}
    ),
    "system": mp.Problem(
        ["u_t = v_x + u*v", "v_t = u_x"], TX, ["u(t=0) = v(t=0) = x"], fields=["u", "v"]
    ),
    "linked ends": mp.Problem("u_t = u_x", TX, ["u(x=-1) = u(x=2)", "u_x(x=-1) = u_x(x=2)^2"]),
    "robin": mp.Problem("u_t = u_xx", TX, ["u_x(x=2) + 2*u(x=2) = t", "u_n(x=-1) = 1"]),
    "periodic": mp.Problem("u_t + u*u_x = 0", TX, ["u(t=0) = sin(2*pi*x/3)"], periodic="x"),
    "curved": mp.Problem(
        "laplacian(u) = 1", XY, ["u_n + u = x on boundary"], where=["0.1 <= x^2 + y^2 <= 0.9"]
    ),
    "inferred": mp.Problem(
        "u_t = D*u_xx + r^2*u*(1 - u)", TX, ["u(t=0) = r*x"], infer={"D": 0.3, "r": 0.7}
    ),
    "four coordinates": mp.Problem(
        "u_t = laplacian(u) + u_xy^2", dict.fromkeys("txyz", (0, 1)), ["u_n = 1 on boundary"]
    ),
}


def loss_and_start(problem, *, scattered=False, frozen=False, backend=None):
    domain, rng = problem.equations.region, np.random.default_rng(0)
    place = (
        at_random(domain, 40, rng) if scattered else on_grid(domain, domain.axes([7] * domain.d))
    )
    a, b = rng.normal(scale=0.3, size=(2, len(problem.fields), 5))
    start = Series(a=a, b=b, w=mp.Gaussian(0.5).sample(problem, 5), backend=backend)
    loss = FourierLoss(
        collocate(problem.equations, place, merge=True),
        Layout(start, frozen, tuple(np.flatnonzero(domain.periodic))),
    )
    return loss, loss.pack(start, np.array(list(problem.infer.values())))


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize(
    "options", [{}, {"scattered": True}, {"frozen": True}, {"backend": "numpy"}], ids=str
)
def test_the_gradient_matches_finite_differences(name, options):
    loss, theta = loss_and_start(PROBLEMS[name], **options)
    loss.weights = balanced(gradient_norms(loss, theta))
    steps = 1e-6 * np.eye(len(theta))
    expected = np.array([(loss(theta + h).loss - loss(theta - h).loss) / 2e-6 for h in steps])
    if not loss.frozen:
        loss.unpack(expected)[0].w[:, list(loss.layout.periodic)] = 0  # these stay on the lattice
    np.testing.assert_allclose(loss(theta).gradient, expected, atol=1e-7 * np.abs(expected).max())


def test_the_weights_give_every_term_the_gradient_norm_of_the_equation():
    """Paper A, eq. 35."""
    loss, theta = loss_and_start(PROBLEMS["linear"])
    loss.weights = balanced(gradient_norms(loss, theta))
    steps = 1e-6 * np.eye(len(theta))
    pairs = [(loss(theta + h).terms, loss(theta - h).terms) for h in steps]
    norms = {
        kind: weight * np.linalg.norm([up[kind] - down[kind] for up, down in pairs])
        for kind, weight in loss.weights.items()
    }
    assert loss.weights["equation"] == 1
    assert norms == pytest.approx(
        dict.fromkeys(["equation", "initial", "boundary"], norms["equation"])
    )


def test_each_term_is_the_mean_square_of_its_residuals():
    conditions = ["u(t=0) = x", "u(x=-1) = u(x=2)", "u_n(x=-1) + 2*u(x=-1) = t"]
    problem = mp.Problem("u_t + u*u_x = x*u_xx", TX, conditions)
    network = mp.FourierNet(5, mp.Gaussian(0.5), sigma_a=0.3)
    u = mp.train(problem, network, mp.GD(1), 0, points=(6, 9), progress=False)
    u_t, u_x, u_xx = u.diff("t"), u.diff("x"), u.diff("x", 2)
    t, x = np.linspace(0, 1, 6)[:, None], np.linspace(-1, 2, 9)
    residuals = {
        "equation": [u_t(t, x) + u(t, x) * u_x(t, x) - x * u_xx(t, x)],
        "initial": [u(0, x) - x],
        "boundary": [u(t, -1) - u(t, 2), -u_x(t, -1) + 2 * u(t, -1) - t],
    }
    expected = {kind: sum(np.mean(r**2) for r in parts) for kind, parts in residuals.items()}
    assert {kind: values[0] for kind, values in u.history.terms.items()} == pytest.approx(expected)


def test_normals_point_out_of_a_ring_on_both_of_its_edges():
    domain = PROBLEMS["curved"].equations.region
    (level,) = domain.cuts
    x = domain.crossings(level, domain.axes([20, 20]))
    r = np.linalg.norm(x, axis=1, keepdims=True)
    assert set(np.round(r.ravel() ** 2, 12)) == {0.1, 0.9}
    np.testing.assert_allclose(domain.normals(level, x), np.where(r > 0.5, x, -x) / r, atol=1e-12)
