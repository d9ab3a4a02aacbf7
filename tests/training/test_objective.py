"""The research features, used in ways that once gave a wrong answer or an obscure error."""

import numpy as np
import pytest

import minipinn as mp

LINE, SQUARE = {"x": (0, 1)}, {"x": (0, 1), "y": (0, 1)}
WAVES = mp.FourierNet(2, mp.Gaussian(0.5), frozen=True, sigma_a=1)
RICCATI = mp.Problem("u' = -u^2", LINE, "u(0) = 1")


@pytest.mark.jax
def test_jax_finds_the_second_derivatives_of_a_nonlinear_residual():
    import jax

    loss = mp.Objective(RICCATI, WAVES, points=5, backend="jax", weighting={})

    def r(theta):
        return loss.residuals(theta)["u' = -u^2"].sum()

    theta, v = loss.theta, np.array([1.0, -2.0, 0.5, 3.0])
    exact = r(theta + v) - 2 * r(theta) + r(theta - v)  # since r is quadratic in θ
    assert v @ jax.jit(jax.hessian(r))(theta) @ v == pytest.approx(exact, rel=1e-4)
    with pytest.raises(TypeError, match=r'only \.residuals, and only with backend="jax"'):
        jax.jit(mp.Objective(RICCATI, WAVES, points=5).residuals)(theta)


def test_a_solution_that_ignores_the_data_has_not_converged():
    x = np.linspace(0, 1, 9)
    data = {"x": x, "u": np.exp(-3 * x)}
    problem = mp.Problem("u' = -k*u", LINE, "u(0) = 1", infer={"k": 1}, data=data)
    loss = mp.Objective(problem, WAVES, points=5, transform="1 + x*u")
    s = loss.solution(0 * loss.theta)  # u = 1 and k = 0 solve the equation
    assert s.residual == 0 and not s.converged
    assert s.message.startswith("From an Objective.") and "misfit to the data" in s.message


def test_a_singular_transform_is_named():
    with pytest.raises(mp.ProblemError, match=r"infinite at x=0.*The transform"):
        mp.Objective(RICCATI, WAVES, points=(5,), transform="1 + sqrt(x)*u")


@pytest.mark.jax
@pytest.mark.parametrize(
    ("apply", "message"),
    [
        (lambda W, x: np.tanh(x @ W), "apply.*failed(?s:.*)jax.numpy in place of numpy"),
        (lambda W, x: x @ W if x[0] > 0 else -x @ W, "apply.*failed(?s:.*)jnp.where"),
        (lambda W, x: x @ W.T, r"x of shape \(2,\) failed"),
        (lambda W, x: 1j * x @ W, "real numbers"),
        (lambda W, x: abs(x[0] - x[1] - 0.3) * x @ W, "none of order 2"),
    ],
    ids=["numpy", "if", "shape", "complex", "kink beside the diagonal"],
)
def test_a_faulty_network_is_refused_in_plain_words(apply, message):
    network = mp.deep.Network(lambda key, inputs, outputs: np.ones((inputs, outputs)), apply)
    with pytest.raises((TypeError, ValueError), match=message):
        mp.Objective(mp.Problem("laplacian(u) = 1", SQUARE, "u = 0 on boundary"), network)
