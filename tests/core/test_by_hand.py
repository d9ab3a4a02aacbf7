"""core/ alone trains a problem from hand-built blocks, and `train` takes the same steps."""

import functools
import textwrap

import numpy as np
import pytest

import minipinn as mp
from minipinn import core
from minipinn.core import sampling
from minipinn.core.block import Block, Probe, linear_block  # noqa: F401 (for the examples)
from minipinn.core.loop import descend
from minipinn.core.loss import Loss, balanced, gradient_norms
from minipinn.core.network import Layout, near_zero
from minipinn.core.optimisers import adam, gd
from minipinn.core.symbol import squared_symbol
from minipinn.kernels import Operators, Points, grid

M, N, STEPS, BOUND = 40, 60, 30, 6.0
AXIS, ZERO = np.linspace(0, 1, N), np.zeros(1)
INSIDE, IDENTITY = grid([AXIS, AXIS]), Operators.derivatives((0, 0))
PULSE = ["u(t=0) = exp(-100*(x - 0.2)^2)", "u(x=0) = exp(-100*(t + 0.2)^2)"]


def pulse_on(kind, points):
    t, x = points.x.T
    return linear_block(kind, Probe(0, IDENTITY, points), np.exp(-100 * (x - t - 0.2) ** 2))


def transport():
    """The problem of tutorials/one_page.py."""
    D = {(0, 1): 1.0, (1, 0): 1.0}
    return D, linear_block("equation", Probe(0, Operators.of(D), INSIDE), np.zeros(N * N))


def burgers():
    """The example in core/block.py."""
    names = globals() | {"points": INSIDE}
    exec(textwrap.dedent(core.block.__doc__.split("∂_x:")[1]), names)
    return {(0, 2): -0.1, (1, 0): 1.0}, names["burgers"]


@pytest.mark.parametrize(
    ("text", "equation", "ours", "theirs"),
    [
        ("u_t + u_x = 0", transport, functools.partial(adam, lr=2e-3), mp.Adam(2e-3)),
        ("u_t + u_x = 0", transport, functools.partial(gd, lr=5e-4), mp.GD(5e-4)),
        ("u_t + u*u_x = 0.1*u_xx", burgers, functools.partial(adam, lr=2e-3), mp.Adam(2e-3)),
    ],
)
def test_it_matches_train_step_for_step(text, equation, ours, theirs):
    (D, block), rng = equation(), np.random.default_rng(0)
    blocks = [
        block,
        pulse_on("initial", grid([ZERO, AXIS])),
        pulse_on("boundary", grid([AXIS, ZERO])),
    ]
    w = sampling.informed(
        M, squared_symbol([D], 2), 0.1, np.full(2, BOUND), np.full(2, np.inf), rng
    )
    layout = Layout(near_zero(w, 1, 1e-3, rng))
    theta, loss = layout.pack(layout.first), Loss(blocks, layout)
    loss.weights = balanced(gradient_norms(loss, theta))
    losses = [loss(theta).loss]
    end, _ = descend(
        loss, ours, loss(theta), STEPS, watch=lambda _, now, __: losses.append(now.loss)
    )

    problem = mp.Problem(text, {"t": (0, 1), "x": (0, 1)}, PULSE)
    network = mp.FourierNet(M, mp.Informed(0.1, mix=1, bound=BOUND))
    s = mp.train(problem, network, theirs, STEPS, points=(N, N), condition_points=N, progress=False)
    assert losses[-1] < 0.99 * losses[0]
    np.testing.assert_allclose(losses, s.history.loss, rtol=1e-10)
    np.testing.assert_allclose(layout.unpack(end.theta).w, s.frequencies, atol=1e-10)


def test_the_hook_can_end_a_run_and_the_state_continues_it():
    layout = Layout(near_zero(np.eye(2), 1, 1e-3, np.random.default_rng(0)))
    loss = Loss([pulse_on("initial", INSIDE)], layout, {"initial": 1.0})
    first, optimiser = loss(layout.pack(layout.first)), functools.partial(adam, lr=1e-2)
    half, state = descend(loss, optimiser, first, 100, watch=lambda done, *_: done == 3)
    continued, unbroken = (
        descend(loss, optimiser, half, 2, state),
        descend(loss, optimiser, first, 5),
    )
    np.testing.assert_array_equal(continued[0].theta, unbroken[0].theta)


def test_the_example_that_opens_the_core_learns():
    extra = {"informed": sampling.informed, "partial": functools.partial, "Points": Points}
    exec(textwrap.dedent(core.__doc__.split("both ends:")[1]), names := globals() | extra)
    assert names["u"].item() == pytest.approx(np.exp(-0.1 * np.pi**2), rel=0.03)


def test_a_weight_must_belong_to_a_block():
    layout = Layout(near_zero(np.eye(2), 1, 1e-3, np.random.default_rng(0)))
    with pytest.raises(ValueError, match="No block is of the kind 'intial'"):
        Loss([pulse_on("initial", INSIDE)], layout, {"intial": 10})
