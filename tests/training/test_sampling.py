"""The samplers' distributions, against quadrature of their densities."""

import numpy as np
import pytest
from scipy import stats

import minipinn as mp
from minipinn.core.polynomials import Polynomials
from minipinn.kernels import tensor_product

M = 20_000
CHANCE = 1e-4  # that a true sampler fails one of the checks below
TX = {"t": (0, 1), "x": (0, 1)}
TRANSPORT = mp.Problem("u_t + u_x = 0", TX)
BURGERS = mp.Problem("u_t + u*u_x = u_xx/10", TX)


def midpoints(low, high, n):
    return low + (high - low) * (np.arange(n) + 0.5) / n


def assert_distributed(values, cdf):
    assert stats.kstest(values, cdf).pvalue > CHANCE


def assert_follows(w, density, bound, nodes, bins):
    """Pearson's test on bins^d cells of the box, whose masses come from the midpoint rule."""
    d = w.shape[1]
    x, box = tensor_product([midpoints(-bound, bound, nodes)] * d), [(-bound, bound)] * d
    mass = np.histogramdd(x, bins, box, weights=density(x))[0].ravel()
    counts = np.histogramdd(w, bins, box)[0].ravel()
    assert counts.sum() == len(w)
    assert_counts(counts, mass)


def assert_counts(counts, mass):
    expected = counts.sum() * mass / mass.sum()
    rare = expected < 5
    assert counts[rare].sum() <= stats.poisson.isf(CHANCE, expected[rare].sum() + 1e-9)
    expected = expected[~rare] * counts[~rare].sum() / expected[~rare].sum()
    assert stats.chisquare(counts[~rare], expected).pvalue > CHANCE


def test_gaussian():
    assert_distributed(mp.Gaussian(2.5).sample(TRANSPORT, M).ravel(), stats.norm(scale=2.5).cdf)


@pytest.mark.parametrize(
    ("equation", "names", "sigma", "nodes", "bins"),
    [
        ("u'' + 30*u = 0", "x", 0.02, 4000, 80),
        ("u_t + u_x = 0", "tx", 0.6, 600, 20),
        ("u_tt = u_xx", "tx", 0.01, 600, 20),
        ("u_t = u_xx/10", "tx", 0.2, 600, 20),
        ("u_t + u_xxx/20 = 0", "tx", 0.3, 600, 20),
        ("laplacian(u) + 60*u = 0", "xy", 0.03, 600, 20),
        ("u_tt = laplacian(u)", "txy", 0.002, 120, 8),
    ],
)
def test_informed(equation, names, sigma, nodes, bins):
    problem = mp.Problem(equation, dict.fromkeys(names, (0, 1)))
    w, p = mp.Informed(sigma, bound=2).sample(problem, M), mp.symbol(problem)
    assert_follows(w, lambda w: np.exp(-sigma * p(w)), 2, nodes, bins)


def test_a_thin_ring_is_even_along_it_and_gaussian_across():
    problem = mp.Problem("laplacian(u) + 100*u = 0", {"x": (0, 1), "y": (0, 1)})
    k = 2 * np.pi * mp.Informed(1e4).sample(problem, M)
    assert_distributed(np.arctan2(*k.T), stats.uniform(-np.pi, 2 * np.pi).cdf)
    assert_distributed(np.sqrt(2e4) * ((k**2).sum(axis=1) - 100), stats.norm.cdf)


def test_the_thin_cross_of_the_wave_equation():
    """Uniform proposals would be accepted once in 10^5 tries."""
    w = mp.Informed(53.5).sample(mp.catalog.get("wave-multiscale"), M)
    # With r, s = |w_t| ± |w_x| the density is exp(−(c r s)²), on |s| ≤ min(r, 2·bound − r).
    c, edges = np.sqrt(53.5) * 4 * np.pi**2, np.r_[0, np.geomspace(1e-4, 99, 20_000)]
    r = (edges[1:] + edges[:-1]) / 2
    across = (stats.norm.cdf(np.sqrt(2) * c * r * np.minimum(r, 99 - r)) - 0.5) / r
    mass = np.r_[0, np.cumsum(across * np.diff(edges))]
    assert_distributed(np.abs(w).sum(axis=1), lambda r: np.interp(r, edges, mass / mass[-1]))
    assert_counts(np.bincount((w > 0) @ [1, 2]), np.ones(4))


@pytest.mark.parametrize(("mix", "share"), [(None, 0.5), (0.2, 0.2), (0, 0)])
def test_each_part_of_the_mixture_is_normalised_over_the_box(mix, share):
    def density(w):
        ridge, bell = np.exp(-0.3 * mp.symbol(BURGERS)(w)), np.exp(-2 * 0.3 * (w**2).sum(axis=1))
        return share * ridge / ridge.sum() + (1 - share) * bell / bell.sum()

    assert_follows(mp.Informed(0.3, mix, k=2, bound=2).sample(BURGERS, M), density, 2, 600, 20)


@pytest.mark.parametrize("periodic", [["x"], ["t", "x"]])
@pytest.mark.parametrize("plain", [False, True], ids=["own symbol", "plain function"])
def test_periodic_axes_take_the_density_on_their_lattice(periodic, plain):
    problem = mp.Problem("u_tt = u_xx", {"t": (0, 2), "x": (0, 2)}, periodic=periodic)
    p = mp.symbol(problem)
    w = mp.Informed(0.002, bound=2, symbol=p.__call__ if plain else None).sample(problem, M)
    lattice, box = np.arange(-4, 5) / 2, [(-2.25, 2.25)] * 2
    assert np.isin(w[:, -len(periodic) :], lattice).all()
    x = tensor_product([lattice if "t" in periodic else midpoints(-2, 2, 2000), lattice])
    mass = np.histogramdd(x, 9, box, weights=np.exp(-0.002 * p(x)))[0]
    assert_counts(np.histogramdd(w, 9, box)[0].ravel(), mass.ravel())


def test_gaussian_frequencies_lie_on_the_lattice_too():
    problem = mp.Problem("u_t = u_xx", {"t": (0, 1), "x": (0, 4)}, periodic="x")
    t, x = mp.Gaussian(1).sample(problem, 50).T
    assert (4 * x % 1 == 0).all() and (x % 1).any() and (4 * t % 1).all()


def test_the_default_box_is_nyquist_and_each_axis_can_have_its_own():
    problem = mp.Problem("u = t", {"t": (0, 1), "x": (0, 10)})
    for bound, reach in [(None, [49.5, 4.95]), ((2, 3), [2, 3])]:
        w = mp.Informed(1, bound=bound).sample(problem, 5000)
        assert np.abs(w).max(axis=0) == pytest.approx(reach, rel=0.005)


def test_another_problem_can_lend_its_symbol():
    w = mp.Informed(1e6, mix=1, symbol=mp.symbol(TRANSPORT)).sample(BURGERS, 100)
    assert np.abs(w.sum(axis=1)).max() < 1e-3 < w.std()


@pytest.mark.parametrize("init", [mp.Gaussian(1), mp.Informed(1)])
def test_the_seed_decides_the_draw(init):
    first, again, other = (init.sample(BURGERS, 7, seed=seed) for seed in (1, 1, 2))
    assert first.shape == (7, 2)
    assert (first == again).all() and (first != other).all()


def test_the_bounds_that_make_rejection_exact_are_true():
    rng = np.random.default_rng(0)
    P = Polynomials(rng.integers(0, 4, (5, 2)), rng.normal(size=(2, 5)))
    centre, radius = rng.normal(size=(5000, 2)), rng.uniform(0, 0.2, (5000, 2))
    least, least_slope, _ = P.bounds(centre, radius)
    assert (least > 0).mean() > 0.5 and (least_slope > 0).mean() > 0.3
    w = centre + radius * rng.uniform(-1, 1, centre.shape)
    assert (np.abs(P(w)) >= least).all()
    for l, h in enumerate(1e-6 * np.eye(2)):
        assert (np.abs(P(w + h) - P(w - h)) / 2e-6 + 1e-8 >= least_slope[:, :, l]).all()


def test_a_symbol_without_derivatives_is_reported():
    with pytest.warns(UserWarning, match="draws uniformly"):
        mp.Informed(1).sample(mp.Problem("x*u_t = t*u_xx", TX), 5)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sigma": 0}, "sigma"),
        ({"sigma": np.nan}, "sigma"),
        ({"sigma": 10**400}, "sigma"),
        ({"mix": 1.5}, "mix"),
        ({"k": -1}, "k must"),
        ({"bound": -1}, "bound"),
        ({"sigma": 1e300, "bound": 1e300}, "smaller sigma or bound"),
        ({"bound": (1, 2, 3)}, "one for each of t, x"),
        ({"symbol": "w^2"}, "symbol must"),
        ({"symbol": lambda w: -np.ones(len(w))}, "at least 0"),
        ({"symbol": mp.symbol(mp.Problem("u' = 0", {"x": (0, 1)}))}, "1 coordinates"),
    ],
)
def test_bad_settings_are_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        mp.Informed(**{"sigma": 1} | keywords).sample(TRANSPORT, 5)


@pytest.mark.parametrize("m", [10**12, 10**400])
def test_too_many_frequencies_are_refused(m):
    with pytest.raises(ValueError, match="MINIPINN_MEMORY_GB"):
        mp.Gaussian(1).sample(TRANSPORT, m)
