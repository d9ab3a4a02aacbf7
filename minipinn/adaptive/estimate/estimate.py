"""Estimate: the residual of a fit on unseen points, and the error that it implies.

A small residual does not prove a small error. So the rows are shifted at random, each by as much
as its patch's residual, and the factorisation says how far that moves the solution. This is the
propagated error. Its size for a unit shift is a randomised estimate of the condition number, which
is huge if a condition is missing. Each time window adds its own error to the one it inherits.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from minipinn.adaptive import poles
from minipinn.adaptive.actions import Estimate
from minipinn.adaptive.constants import Constants
from minipinn.adaptive.estimate import residuals, tails
from minipinn.adaptive.estimate.sample import Sample, draw
from minipinn.adaptive.evolution import stability
from minipinn.adaptive.newton import Fit, Newton
from minipinn.adaptive.rows import Rows
from minipinn.analysis import accuracy
from minipinn.analysis.accuracy import Magnitudes, rms
from minipinn.kernels import Array
from minipinn.piecewise.marching import March, Time
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.patches import Patches
from minipinn.piecewise.system import Values
from minipinn.problem.unknowns import DECAY

UNDERFLOW = 1e-100  # long before a narrow pulse, a field may be too small to square
FROZEN = 24  # points at which the coefficients are frozen, to find how a disturbance grows


@dataclass(frozen=True, eq=False)
class Result:
    """A fit, and what its examination found."""

    mesh: Mesh
    theta: Array  # the coefficients, then the constants
    model: Patches
    constants: Array
    estimate: Estimate
    magnitudes: Magnitudes
    scaled_by: Magnitudes  # those that the fit assumed
    sample: Sample
    amplitudes: Array  # (patches, fields) as in rows.py
    norms: Array  # (fields,) the root mean square of each field
    errors: Array  # (fields,) and that of its error
    peaks: Array  # (fields,) the largest size of each field, in this window or an earlier one
    figures: dict[str, float]  # the largest relative residual of each kind
    places: Array  # (patches, d) where each patch's residual is largest
    worst: tuple[str, Array]  # the text of the residual that does most harm, and the place (d,)
    pole: tuple[str, Array] | None  # the same, if the fields pass through a pole
    unbounded: list[Time]  # the directions in which the problem is ill-posed
    propagated: Patches  # a sample of the error, with the inherited part
    error: float  # the estimated relative L² error, with that part
    lost: float  # the least that it can fade to


def examine(
    newton: Newton,
    fit: Fit,
    rng: np.random.Generator,
    march: March | None = None,
    before: Result | None = None,
) -> Result:
    """If a window came `before`, its error is inherited."""
    mesh, c, start = newton.nodes.mesh, newton.policy, newton.start
    model, constants = mesh.model(fit.theta), fit.theta[mesh.space.constants]
    unseen, several = Nodes(mesh, checking=True), len(mesh.patches) > 1
    F = unseen.system.inputs(fit.theta)
    sample = draw(unseen, rng)

    # 1. The size of each field and derivative. One that has died away is measured against a small
    #    part of what it once was.
    peaks = before.peaks if before else np.zeros(len(mesh.equations.fields))
    least = np.maximum(c.faded * peaks, _on_conditions(unseen, F) if several else 0)
    if march and mesh.geometry.narrow:
        least = np.maximum(least, UNDERFLOW)
    magnitudes = accuracy.measure(mesh.equations, unseen.blocks, F, model, sample.uniform, least)
    sizes = accuracy.field_sizes(magnitudes)
    usable = ((sizes > 0) & (sizes < np.inf)).all()
    rows = Rows(unseen, F, magnitudes if usable else start.magnitudes, 1.0, c)

    # 2. The residual and the tails of each patch, and their weights in the error.
    tail, decay = tails.of_mesh(mesh, model, rows.amplitudes, c.top)
    if march and several:  # a shorter window would not cure a residual that comes from space
        orders = mesh.patches[0].basis.orders
        tail[:, march.time.axis] /= c.per_order ** (orders.max() - orders[march.time.axis])
    dwarfing = 1.0 if before or several else accuracy.source_scaling(rows.sources)
    found = residuals.by_patch(unseen, F, rows, tail.max(axis=1), dwarfing)
    spread = np.maximum(found.rms, c.rounding)
    roughness = tail
    # A fit may stay smooth by ignoring a rough coefficient, whose own tails then name the axis.
    for of_text, its_decay in tails.of_features(mesh, c.top):
        roughness = np.maximum(roughness, of_text)
        of_text = np.minimum(of_text, spread[:, None])
        tail, decay = np.maximum(tail, of_text), np.where(of_text > tail, its_decay, decay)
    lasts = lasting(mesh.volumes, march.age(mesh.region) if march else 1.0, c)
    weights = lasts * np.sqrt(mesh.volumes)

    # 3. The propagated error, and the condition number.
    # A constant guessed to be zero may be zero. Judge it by the size at which it would matter.
    matters = c.column_floor / fit.factors.constant_norms * (mesh.equations.guesses == 0)
    matters[newton.of_function] = 0
    typical = np.r_[sizes, np.maximum(mesh.equations.sizes(constants), matters)]

    for each in mesh.equations.expansions.values():  # a coefficient counts as much as its feature
        typical[len(sizes) :][each.columns] /= DECAY**each.degrees

    def size(theta: Array) -> float:
        """The largest relative change of a field or a constant."""
        changes = sample.norms(mesh.model(theta))
        ratios = np.abs(np.r_[changes, theta[mesh.space.constants]]) / np.where(typical, typical, 1)
        return float(np.nan_to_num(ratios.max(), nan=np.inf))

    # The fit's rows were scaled by the earlier magnitudes, and its data had less than full weight.
    units = start.data_weight * rows.relative_to(newton.rows)

    def response(share: Array | float) -> Array:
        shifts = _shifts(newton, share * spread, share * found.means, rng)
        return fit.factors.response(units * shifts, rng)

    condition = units * max(size(fit.factors.weakest(rng)) for _ in range(1 if several else 2))
    propagated = response(1.0)
    own = size(response(lasts) if march and several else propagated)
    if march and before:
        inputs = zip(newton.nodes.blocks, newton.first, strict=True)
        changes = [march.inherited(block, values, before.propagated) for block, values in inputs]
        propagated -= newton.tangent(fit, newton.rows.weighted(changes))

    if several:
        local = c.local * np.sqrt(mesh.volumes @ spread**2)
        own = max(own, c.local * float(np.linalg.norm(weights * spread)))
    else:
        local, own = spread[0], max(spread[0], own / c.slack)

    # 4. Growth that the features might not show. A poor fit says nothing of it.
    residual = max(figure for kind, figure in found.figures.items() if kind != "data")
    growth: Array = np.zeros(len(mesh.patches))
    rate, unbounded, frozen = 0.0, [], (unseen, F, sample.chosen[:FROZEN])
    if newton.system.linear or residual < c.usable:
        rate = stability.rate(*frozen, march.time) if march else 0.0
        ways = {*mesh.geometry.one_sided, *([march.time] if march else [])}
        unbounded = [way for way in sorted(ways) if stability.ill_posed(*frozen, way)]
        if not march:
            growth, amplification = stability.unchecked_growth(unseen, F, sample)
            if growth.max() > c.steady * c.e_folds:
                unseen_error = amplification * max(residual, c.rounding)
                growth *= unseen_error > own
                own, local = max(own, unseen_error), max(local, unseen_error)

    pole, norms = poles.within(unseen.blocks, F), sample.norms(model)
    entries = newton.system.starts[-1] * np.mean(mesh.space.widths)
    one_pass = c.overhead * len(mesh.patches) + c.per_entry * entries
    estimate = Estimate(
        error=own,
        indicators=weights * spread,
        tails=weights[:, None] * tail,
        roughness=roughness,
        decay=decay,
        cut=np.array([patch.is_cut for patch in mesh.patches]),
        sizes=np.array([patch.basis.sizes for patch in mesh.patches]),
        unknowns=np.array(mesh.space.widths),
        lengths=mesh.lengths,
        layers=_layers(unseen, F),
        residual=residual,
        condition=condition,
        rate=rate,
        growth=growth,
        faded=bool((norms < c.faded * peaks).any()),
        ill_posed=bool(unbounded),
        dispersive=bool(march and several and stability.dispersive(*frozen, march.time)),
        beyond_help=found.figures.get("function", 0.0),
        settled=fit.settled and not pole,
        misfit=found.figures.get("data", 0.0),
        data_weight=start.data_weight,
        work=newton.work + one_pass * (c.passes + newton.evaluations),
        factoring=fit.factors.work * newton.system.linear,
    )
    return Result(
        mesh=mesh,
        theta=fit.theta,
        model=model,
        constants=constants,
        estimate=estimate,
        magnitudes=magnitudes,
        scaled_by=start.magnitudes,
        sample=sample,
        amplitudes=rows.amplitudes,
        norms=norms,
        errors=sample.norms(mesh.model(propagated)),
        peaks=np.maximum(peaks, sizes),
        figures=found.figures,
        places=found.places,
        worst=found.worst,
        pole=pole,
        unbounded=unbounded,
        propagated=mesh.model(propagated),
        error=max(size(propagated), local),
        lost=residuals.lost_mass(unseen, F, rows),
    )


def beside(now: Result, best: Result, c: Constants) -> Result:
    """If two fits hold the equations equally well, the later is no surer than they are alike."""
    if not now.estimate.several or now.estimate.residual < c.gain * best.estimate.residual:
        return now
    changes = now.sample.norms(now.model, minus=best.model) / accuracy.field_sizes(now.magnitudes)
    estimate = replace(now.estimate, error=float(np.fmax(now.estimate.error, changes.max())))
    return replace(now, estimate=estimate, error=max(now.error, estimate.error))


def lasting(volumes: Array, age: float, c: Constants) -> Array:
    """The share of a patch's error that counts. Soon after a rough start, most of it will fade."""
    return np.maximum(np.sqrt(age), volumes**c.fading)


def _shifts(newton: Newton, spread: Array, means: Array, rng: np.random.Generator) -> Array:
    """A random residual for the fit's rows, with these root mean squares and means by patch."""
    c, shifts = newton.policy, []
    for runs, share in zip(newton.nodes.runs, newton.rows.shares, strict=True):
        each = np.minimum(spread, 1)[runs.patches].max(axis=1)[runs.run]
        shifts.append(share * c.safety * each * rng.normal(size=len(share)))
        if newton.rows.several:  # a run's mean has a weight of its own
            mean = np.minimum(means, 1)[runs.patches].min(axis=1) * rng.normal(
                size=len(runs.patches)
            )
            conserved = np.bincount(runs.run, runs.quadrature) > 0
            shifts[-1] += share * c.conservation * (conserved * mean)[runs.run]
    return np.concatenate(shifts)


def _layers(unseen: Nodes, F: Values) -> Array:
    """On a layer of width δ, the highest derivative along an axis matches a lower: a/δ² = b/δ."""
    region = unseen.mesh.region
    lengths, widths = region.lengths, region.lengths
    for block, values in zip(unseen.blocks[: len(unseen.mesh.equations.formulas)], F, strict=False):
        slopes = {term: np.mean(np.abs(block.slopes[term](values))) for term in block.outputs}
        for probe, l in itertools.product(block.probes, np.flatnonzero(~region.periodic)):
            sizes = np.zeros(1 + max(term.orders[l] for term in probe.outputs))  # by order
            for term in probe.outputs:
                sizes[term.orders[l]] += slopes[term] / np.prod(np.delete(lengths**term.orders, l))
            found = (sizes[-1] / sizes[:-1]) ** (1 / np.arange(len(sizes) - 1, 0, -1))
            widths[l] = np.min(found[found > 0], initial=widths[l])
    return widths / lengths


def _on_conditions(unseen: Nodes, F: Values) -> Array:
    """The size of each field where conditions hold, which may be all of it in a thin layer."""
    sizes = np.zeros(len(unseen.mesh.equations.fields))
    for block, values in zip(unseen.blocks, F, strict=True):
        for probe in block.probes if block.residual.kind == "boundary" else ():
            for term in (term for term in probe.outputs if not any(term.orders)):
                sizes[probe.field] = max(sizes[probe.field], rms(values[term]))
    return sizes
