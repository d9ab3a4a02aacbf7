"""The theory's predictions, against runs."""

import numpy as np
import pytest

import minipinn as mp
from minipinn import theory

WAVES = "sin(2*pi*x) + cos(4*pi*x) + sin(6*pi*x)"
RING = mp.Problem(
    "u - 0.01*u_xx = f - 0.01*diff(f, x, 2)",
    {"x": (0, 1)},
    periodic=["x"],
    parameters={"f": WAVES},
    exact=WAVES,
)
NET = mp.FourierNet(300, mp.Gaussian(1.5), frozen=True)
QUIET = {"progress": False}


def test_each_wave_fades_at_the_rate_rho_times_p():
    result = theory.predict(RING, NET, mp.GD(1e-4), 400, waves=3, **QUIET)
    assert result.frequencies.ravel() == pytest.approx([1, 2, 3])
    assert result.measured_rates == pytest.approx(result.predicted_rates, rel=0.1)

    w = np.abs(result.solution.frequencies.ravel())
    by_hand = [1e-4 * np.sum(w == n) * (1 + 0.04 * np.pi**2 * n**2) ** 2 for n in (1, 2, 3)]
    assert result.measured_rates == pytest.approx(by_hand, rel=0.1)
    assert len(result.plot().get_lines()) == 6


def test_gauss_newton_fades_every_wave_at_one_rate():
    net = mp.FourierNet(300, mp.Gaussian(1), frozen=True)
    by_gd, by_gauss_newton = (
        theory.predict(RING, net, optimizer, 20, waves=3, **QUIET).measured_rates
        for optimizer in (mp.GD(1e-4), mp.GaussNewton(0.2))
    )
    assert by_gd.max() > 3 * by_gd.min()
    assert by_gauss_newton == pytest.approx(-np.log(0.8), rel=1e-3)


def test_moving_frequencies_need_the_diffusion_term():
    f = "30*exp(-4*(x - 1)^2)*(1 + cos(12*x))"
    problem = mp.Problem(f"u = {f}", {"x": (-4, 4)}, exact=f)
    moving, frozen = (
        theory.predict(
            problem,
            mp.FourierNet(4000, mp.Gaussian(1), frozen, sigma_a=0.1),
            mp.GD(5e-5),
            200,
            points=(400,),
            **QUIET,
        )
        for frozen in (False, True)
    )
    miss = [np.linalg.norm(p.predicted - moving.measured) for p in (moving, frozen)]
    assert miss[0] < 0.1 * np.linalg.norm(moving.measured) and miss[0] < miss[1] / 2


def test_the_tangent_kernel_of_frozen_features_has_a_closed_form():
    problem = mp.Problem("u = x", {"x": (0, 1)})
    start = mp.train(problem, NET, mp.GD(1), 0, points=(30,), **QUIET)
    kernel = theory.tangent_kernel(start)
    phases = 2 * np.pi * (kernel.x - kernel.x.T)[..., None] * start.frequencies.ravel()
    assert kernel.matrix == pytest.approx(np.cos(phases).sum(axis=-1) / 30)
    assert theory.stable_rate(start) == pytest.approx(1 / kernel.eigenvalues[0], rel=1e-3)
    assert all(panel.has_data() for panel in kernel.plot())


def test_the_stable_rate_is_the_edge_of_divergence():
    edge = theory.stable_rate(mp.train(RING, NET, mp.GD(1), 0, **QUIET))
    assert mp.train(RING, NET, mp.GD(0.97 * edge), 500, **QUIET).error() < 1e-3
    with pytest.warns(mp.ConvergenceWarning, match="Diverg"):
        mp.train(RING, NET, mp.GD(1.03 * edge), 500, **QUIET)


def test_an_automatic_rate_never_raises_the_loss():
    problem, net = mp.catalog.get("burgers"), mp.FourierNet(50, mp.Gaussian(0.5))
    loss = mp.train(problem, net, mp.GD("auto"), 200, points=(20, 20), **QUIET).history.loss
    assert (np.diff(loss) <= 0).all() and loss[-1] < 0.7 * loss[0]


def test_bad_input():
    with pytest.raises(ValueError, match="is for GD"):
        mp.SOAP("auto")
    with pytest.raises(TypeError, match="GD or GaussNewton"):
        theory.predict(RING, NET, mp.Adam(1e-3), 5)
    with pytest.raises(ValueError, match="true solution"):
        theory.predict(mp.Problem("u = x", {"x": (0, 1)}), NET, mp.GD(1e-3), 5)
    with pytest.raises(TypeError, match="result of train"):
        theory.tangent_kernel(NET)


LACKING = mp.Problem(
    "u_xx = -sin(x) - 400*sin(20*x)", {"x": (0, "2*pi")}, periodic="x", exact="sin(x) + sin(20*x)"
)


def test_a_wave_that_the_network_lacks_does_not_spoil_the_others():
    network = mp.FourierNet(100, mp.Gaussian(0.15), frozen=True)
    result = theory.predict(LACKING, network, mp.GD("auto"), 200, waves=2, progress=False)
    assert result.measured_rates[0] == pytest.approx(result.predicted_rates[0], rel=0.1)
    with pytest.warns(mp.ConvergenceWarning, match="far from a solution"):
        fitted = mp.train(LACKING, network, mp.GaussNewton(), 5, progress=False)
    assert fitted.error() == pytest.approx(0.5**0.5, rel=1e-2)
