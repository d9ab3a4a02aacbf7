"""The measures on plain arrays, against closed forms, SciPy and Paper B's check value."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import minipinn as mp
from minipinn import spectral

x = np.arange(64) / 32  # one period, of length 2


@pytest.mark.parametrize("p", [0, 2, 4])
def test_spectral_error_of_one_wave(p):
    k = 5 * np.pi
    error = spectral.spectral_error(3 * np.sin(k * x), 0 * x, p, length=2)
    assert error == pytest.approx(9 / 2 * k**p)
    assert spectral.spectral_error(3 * np.sin(k * x), 0 * x, p, length=x) == pytest.approx(error)


def test_two_axes_give_the_gradient_and_the_laplacian():
    u = np.outer(np.sin(3 * np.pi * x), np.cos(2 * np.pi * np.arange(20) / 20))
    errors = [spectral.spectral_error(u, 0 * u, p, (2, 1), axis=None) for p in (0, 2, 4)]
    assert errors == pytest.approx((13 * np.pi**2) ** np.arange(3) / 4)


def test_paper_b_scores_its_failed_runs_on_the_fourth_driven_wave_as_we_do():
    problem, axis = mp.catalog.get("driven-wave-4"), np.linspace(0, 1, 640)
    points = np.stack(np.meshgrid(axis, axis, indexing="ij"), -1).reshape(-1, 2)
    u = problem.equations.region.evaluate(problem.exact_formulas["u"], points).reshape(640, 640)
    logs = [np.log10(spectral.spectral_error(0 * u, u, p, length=2)) for p in (0, 2, 4)]
    assert logs == pytest.approx([-1.648, 2.228, 6.803], abs=1e-3)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=3), st.integers(0, 99))
def test_parseval(shape, seed):
    u = np.random.default_rng(seed).normal(size=shape)
    assert spectral.spectral_error(u, 0 * u) == pytest.approx(np.mean(u**2))
    assert spectral.energy_spectrum(u)[1].sum() == pytest.approx(np.mean(u**2) / 2)


def test_barron_norm_and_energy_of_two_waves():
    u = 2 * np.sin(np.pi * x) + 0.5 * np.cos(6 * np.pi * x) + 7
    assert spectral.barron_norm([u, 2 * u], length=2) == pytest.approx([5 * np.pi, 10 * np.pi])
    w, energy = spectral.energy_spectrum(u, length=2)
    assert dict(zip(w[energy > 1e-20], energy[energy > 1e-20], strict=True)) == pytest.approx(
        {0: 24.5, 0.5: 1, 3: 1 / 16}
    )


def test_moments():
    u = np.random.default_rng(0).gamma(2, size=(3, 200))
    shape = scipy.stats.skew(u, axis=1), scipy.stats.kurtosis(u, axis=1, fisher=False)
    assert np.allclose(spectral.moments(u), [u.mean(axis=1), u.var(axis=1), *shape])
    assert spectral.moments(np.full(7, 0.1)) == pytest.approx([0.1, 0, 0, 0])


def test_ring_errors_find_the_frequency_that_is_wrong():
    waves = np.sin(np.pi * np.outer([1, 3, 6, 12, 24], x))
    pred = np.array([1, 1, 0.5, 1, 0]) @ waves
    assert spectral.ring_errors(pred, waves.sum(axis=0)) == pytest.approx([0, 0, 0.5, 0, 1])


def test_a_ring_without_energy_is_measured_against_the_whole():
    true = np.sin(np.pi * x)
    errors = spectral.ring_errors(true + 0.1 * np.sin(24 * np.pi * x), true)
    assert errors == pytest.approx([0, 0, 0, 0, 0.1], abs=1e-12)


def test_a_window_stops_leakage():
    def gradient_error(n, window):
        return spectral.spectral_error(np.arange(n) / n, np.zeros(n), 2, window=window)

    assert gradient_error(1024, None) > 7 * gradient_error(128, None)
    assert gradient_error(1024, "hann") == pytest.approx(gradient_error(128, "hann"), rel=1e-3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: spectral.spectral_error(x, x[1:]), "one grid"),
        (lambda: spectral.spectral_error(np.r_[x[1:], np.nan], x), r"pred is NaN.*\[63\]"),
        (lambda: spectral.spectral_error(x, x, length=x**2), "not uniform"),
        (lambda: spectral.spectral_error(x, x, length=0), "length"),
        (lambda: spectral.spectral_error(x, x, p=-1), "p must"),
        (lambda: spectral.spectral_error(x, x, axis=1), "axis"),
        (lambda: spectral.barron_norm(x, window="hamm burger"), "window"),
        (lambda: spectral.barron_norm(1j * x), "real samples"),
        (lambda: spectral.moments([]), "real samples"),
        (lambda: spectral.ring_errors(x, 0 * x), "true is zero"),
        (lambda: spectral.ring_errors(x[:4], x[:4]), "fewer rings"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
