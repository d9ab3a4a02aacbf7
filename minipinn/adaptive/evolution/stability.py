"""How fast a small disturbance grows, from the symbol of the linearised equations.

Freeze their coefficients at a point, and try exp(s·t + ik·x). That is a solution if the symbol
vanishes at (s, ik), and it grows at the rate Re s. Features cannot follow a growth of many powers
of e, and then no residual shows it. If Re s has no bound as k rises, the problem is ill-posed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from minipinn.adaptive.estimate.sample import Sample
from minipinn.analysis.accuracy import rms
from minipinn.kernels import Array, Points
from minipinn.notation.terms import opened, terms_of
from minipinn.piecewise.marching import Time, time_axis
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.system import Values
from minipinn.problem.blocks.block import FormulaBlock, Model
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations

MODES = np.r_[0, np.geomspace(1, 1000, 13)]  # half-waves across the box, beyond the lowest
FINE = np.array([1e5, 1e7])  # at these, only the highest derivatives count
FROZEN, SURVEYED = 24, 100  # points at which growth is looked for: in a window, and without one
TRAVELS = 1e3  # such a wave travels if its phase turns by more than this in all the time
UNBOUNDED = 3  # a rate that rises this much from the one to the other has no bound,
DAMPED = 0.1  # unless it is below this share of |s|, as rounding or a lower term would leave it


@dataclass
class Growth:
    rate: float = 0.0  # in a window; negative if every disturbance decays
    unbounded: list[Time] = field(default_factory=list)  # the directions in which it has no bound
    e_folds: Array | float = 0.0  # (patches,) without windows: within each patch,
    factor: float = 1.0  # and over all the time


def of_fit(nodes: Nodes, F: Values, sample: Sample, time: Time | None) -> Growth:
    """How a disturbance of the fields F grows. `time` is the way of the march, if there is one."""
    chosen, ways = sample.chosen[:FROZEN], {*nodes.mesh.geometry.one_sided, *filter(None, [time])}
    unbounded = [way for way in sorted(ways) if _is_ill_posed(nodes, F, chosen, way)]
    if time:
        return Growth(_rate(nodes.mesh.equations, nodes.blocks, F, chosen, time), unbounded)
    return Growth(0.0, unbounded, *_unchecked_growth(nodes, F, sample))


class Survey:
    """How a disturbance of any model behaves, at random points of a window."""

    def __init__(self, equations: Equations, model: Model, window: Domain, time: Time) -> None:
        x = np.random.default_rng(0).uniform(window.low, window.high, (FROZEN, window.d))
        self.equations, self.time = equations, time
        self.frozen = *linearised(equations, model, np.zeros(0), x), np.arange(FROZEN)
        self.rate = _rate(equations, *self.frozen, time)
        s = growth_rates(equations, *self.frozen, time, _directions(equations, time, FINE), False)
        self.ill_posed = bool(_unbounded(s).any())
        # Do the shortest waves travel, with next to no damping?
        phases = np.abs(s.imag) * equations.region.lengths[time.axis]
        self.oscillates = bool(((phases > TRAVELS) & (np.abs(s.real) <= DAMPED * np.abs(s))).any())

    def frequency(self, half_waves: Array) -> float:
        """The largest |s| of a wave with this many half-waves along each axis of space."""
        k = np.pi * np.insert(half_waves, self.time.axis, 0) / self.equations.region.lengths
        return float(
            abs(growth_rates(self.equations, *self.frozen, self.time, k[None], False)).max()
        )


def linearised(
    equations: Equations, model: Model, constants: Array, x: Array
) -> tuple[list[FormulaBlock], Values]:
    """A block for each equation at the points x (n, d), and its inputs."""
    residuals = equations.residuals[: len(equations.formulas)]
    blocks = [FormulaBlock(residual, Points(x), equations) for residual in residuals]
    return blocks, [block.inputs(model, constants) for block in blocks]


def _rate(
    equations: Equations, blocks: Sequence[FormulaBlock], F: Values, chosen: np.ndarray, time: Time
) -> float:
    """The largest Re s, over the `chosen` points; the mean, if that is negative everywhere.

    Odd derivatives in space only carry a disturbance along, so they are left out. The points are
    averaged by root mean square, since a disturbance does not stay in a thin layer.
    """
    k = lowest_wave(equations) + np.pi * _directions(equations, time, MODES)
    s = growth_rates(equations, blocks, F, chosen, time, k, even=True)
    rates = s.real.max(axis=(1, 2), initial=-np.inf)
    return rms(rates.clip(min=0)) or float(np.nan_to_num(rates.mean(), neginf=0))


def _unchecked_growth(nodes: Nodes, F: Values, sample: Sample) -> tuple[Array, float]:
    """Without windows: the e-folds (patches,) of the growth in each patch, and its whole factor.

    Each condition that lies ahead of a point holds one of the modes that grow from there, the
    fastest first, and a measurement holds them all. What counts is the fastest of the others.
    """
    mesh, equations = nodes.mesh, nodes.mesh.equations
    t, e_folds = time_axis(mesh.region), np.zeros(len(mesh.patches))
    if t is None or mesh.region.periodic[t]:
        return e_folds, 1.0
    order = sum(equations.order(name, t) for name in equations.fields)
    spans = _spans(equations, t)
    if not order or np.sum([not measured for *_, measured in spans]) < order:
        return e_folds, 1.0  # smoothness, or the data, must stand in for a condition

    chosen, patch = sample.chosen[:SURVEYED], sample.uniform.pieces[:SURVEYED]
    times, whole = nodes.blocks[0].points.x[chosen, t], 0.0
    modes = MODES if mesh.region.d > 1 else MODES[:1]
    k = lowest_wave(equations) + np.pi * _directions(equations, Time(t, 1), modes)
    forward = growth_rates(equations, nodes.blocks, F, chosen, Time(t, 1), k, even=True).real
    for direction in (1, -1):
        held = np.zeros(len(chosen), dtype=int)
        for first, last, measured in spans:
            ahead = times < last if direction > 0 else times > first
            held += ahead * (order if measured else 1)
        fastest_first = -np.sort(-direction * forward, axis=2)  # (points, wave vectors, roots)
        free = np.arange(order) >= held[:, None, None]
        rates = np.max(fastest_first, axis=(1, 2), where=free, initial=0)
        means = np.bincount(patch, rates, len(e_folds)) / np.bincount(patch, None, len(e_folds))
        e_folds = np.fmax(e_folds, means * mesh.lengths[:, t])
        whole = max(whole, rates.mean() * mesh.region.lengths[t])
    return e_folds, float(np.exp(whole))


def _spans(equations: Equations, t: int) -> list[tuple[float, float, bool]]:
    """For each condition in time: the first and the last time that it reads; and is it data?"""
    spans = []
    for r in equations.residuals:
        times = [dict(term.at)[t] for term in terms_of(opened(r.formula)) if t in dict(term.at)]
        if r.x is not None:
            spans.append((r.x[:, t].min(), r.x[:, t].max(), True))
        elif times:
            spans.append((min(times), max(times), False))
        elif t in dict(r.at):  # an integral over all the time
            spans.append((-np.inf, np.inf, False))
    return spans


def _is_ill_posed(nodes: Nodes, F: Values, chosen: np.ndarray, time: Time) -> bool:
    """Hadamard's test: do ever shorter waves grow ever faster, at most of the points?"""
    k = _directions(nodes.mesh.equations, time, FINE)
    s = growth_rates(nodes.mesh.equations, nodes.blocks, F, chosen, time, k, even=False)
    return bool(_unbounded(s).mean() > 0.5)


def _unbounded(s: np.ndarray) -> np.ndarray:
    """At which points, from the rates s (points, wave vectors, roots) of the FINE modes."""
    rates = np.where(s.real > DAMPED * np.abs(s), s.real, 0).max(axis=2, initial=0)
    fine, finer = rates.reshape(len(s), len(FINE), -1).swapaxes(0, 1)
    return np.asarray(((finer > UNBOUNDED * fine) & (fine > 0)).any(axis=1))


def dispersive(nodes: Nodes, F: Values, sample: Sample, time: Time) -> bool:
    """Do ever shorter waves travel ever faster, undamped? Then a kink spreads, and never fades."""
    k = _directions(nodes.mesh.equations, time, FINE)
    s = growth_rates(nodes.mesh.equations, nodes.blocks, F, sample.chosen[:1], time, k, even=False)
    speed, later_speed = np.abs(s).reshape(len(FINE), -1).max(axis=1, initial=0) / FINE
    faster = later_speed > UNBOUNDED * speed
    return bool(faster and (np.abs(s.real) <= DAMPED * np.abs(s)).all())


def _directions(equations: Equations, time: Time, modes: Array) -> Array:
    """Each mode along each other axis, as wave vectors (modes × axes, d)."""
    region = equations.region
    units = np.delete(np.diag(1 / region.lengths), time.axis, axis=0) if region.d > 1 else [[0]]
    return np.multiply.outer(modes, units).reshape(-1, region.d)


def lowest_wave(equations: Equations) -> Array:
    """The least wave vector (d,): each face on which every field is held adds a quarter-wave."""
    held: dict[tuple[int, float], set[str]] = {}
    region = equations.region
    for r in (r for r in equations.residuals if len(r.at) == 1 and r.part is None):
        terms, (l, value) = terms_of(r.formula), r.at[0]
        holds_a_value = len(terms) == 1 and not any(terms[0].orders)
        if holds_a_value and value in region.box[:, l] and not r.unless:
            held.setdefault((l, value), set()).add(terms[0].field)
    axes = [l for (l, _), fields in held.items() if len(fields) == len(equations.fields)]
    return np.bincount(axes, minlength=region.d) * np.pi / 2 / region.lengths


def growth_rates(
    equations: Equations,
    blocks: Sequence[FormulaBlock],
    F: Values,
    chosen: np.ndarray,
    time: Time,
    k: np.ndarray,
    even: bool,
) -> np.ndarray:
    """The s (points, wave vectors, roots), as eigenvalues of the companion matrix."""
    t = time.axis
    orders = [equations.order(name, t) for name in equations.fields]
    tops = np.cumsum(np.add(orders, 1)) - 1  # a column for each field's u, u_t, …, up to its top
    symbol = np.zeros((len(chosen), len(k), len(equations.formulas), tops[-1] + 1), dtype=complex)
    for i, (block, values) in enumerate(zip(blocks[: symbol.shape[2]], F, strict=False)):
        for term in block.outputs:
            f, powers = equations.fields.index(term.field), np.delete(term.orders, t)
            slope = np.broadcast_to(block.slopes[term](values), len(block.points))[chosen]
            if not even or not (powers % 2).any():
                factors = np.prod((1j * np.delete(k, t, axis=1)) ** powers, axis=1)
                symbol[:, :, i, tops[f] - orders[f] + term.orders[t]] += np.outer(slope, factors)
    C, *_ = companion(np.nan_to_num(symbol, posinf=0, neginf=0), tops)
    return time.direction * np.linalg.eigvals(np.nan_to_num(C))


def companion(symbol: np.ndarray, tops: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Write equations as v′ = C·v, by solving for the top derivative of each field.

    The `symbol` (n, k, equations, columns) has a column for each of a field's u, u′, …, and `tops`
    are the last of each field. The states v are the others. This returns C (n, k, states, states),
    every column in terms of the states (n, k, columns, states), and the matrix that was inverted.
    """
    states = np.delete(np.arange(tops[-1] + 1), tops)
    symbol = symbol / _largest(symbol[..., tops], 3)  # in units that make the rows alike,
    units = _largest(symbol[..., tops], 2)  # and the columns
    columns = np.zeros((*symbol.shape[:2], symbol.shape[3], len(states)), dtype=complex)
    columns[:, :, states] = np.eye(len(states))
    columns[:, :, tops] = -np.linalg.pinv(symbol[..., tops] / units) @ symbol[..., states]
    columns[:, :, tops] /= units.swapaxes(2, 3)
    return columns[:, :, states + 1], columns, symbol[..., tops]


def _largest(matrices: np.ndarray, axis: int) -> Array:
    sizes = np.abs(matrices).max(axis=axis, keepdims=True)
    return np.where(sizes > 0, sizes, 1.0)
