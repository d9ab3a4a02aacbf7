"""Estimate: the residual of a fit on unseen points, and the error that it implies.

A small residual does not prove a small error, so propagation.py finds how far it moves the
solution. Each time window adds its own error to the one that it inherits.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from minipinn.adaptive import poles
from minipinn.adaptive.actions import Estimate
from minipinn.adaptive.constants import Constants
from minipinn.adaptive.estimate import residuals, tails
from minipinn.adaptive.estimate.propagation import Propagation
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

UNDERFLOW = 1e-100  # long before a narrow pulse, a field may be too small to square
LOCAL = 0.1  # the error within a patch, per unit of its residual
FADING = 0.7  # of a patch's error, its volume to this power outlasts the window
PASSES = 5  # over the patches in a fit, besides those of Gauss-Newton
PER_ENTRY = 20.0  # operations that the kernels cost for one feature at one point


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

    # 1. The size of each field and derivative, which everything below is relative to.
    peaks = before.peaks if before else np.zeros(len(mesh.equations.fields))
    least = _least_sizes(unseen, F, c.faded * peaks, in_window=bool(march))
    magnitudes = accuracy.measure(mesh.equations, unseen.blocks, F, model, sample.uniform, least)
    sizes = accuracy.field_sizes(magnitudes)
    is_usable = ((sizes > 0) & (sizes < np.inf)).all()
    rows = Rows(unseen, F, magnitudes if is_usable else start.magnitudes, 1.0)

    # 2. The residual and the tails of each patch, and their weights in the error.
    tail, decay = tails.of_mesh(mesh, model, rows.amplitudes)
    scaling = 1.0 if before or several else accuracy.source_scaling(rows.sources)
    found = residuals.by_patch(unseen, F, rows, tail.max(axis=1), scaling)
    residual = max(figure for kind, figure in found.figures.items() if kind != "data")
    spread = np.maximum(found.rms, c.rounding)
    tail, decay, roughness = tails.with_text(mesh, tail, decay, spread)
    lasts = lasting(mesh.volumes, march.age(mesh.region) if march else 1.0)
    weights = lasts * np.sqrt(mesh.volumes)

    # 3. The error. `lasting_error` is the part that this fit made and that will not fade.
    propagation = Propagation(newton, fit, sample, sizes, rows)
    condition = propagation.condition(rng)
    change = lasting_change = propagation.response(spread, found.means, rng)
    if march and several:
        lasting_change = propagation.response(lasts * spread, lasts * found.means, rng)
    if march and before:
        change = change - _inherited(newton, fit, march, before)
    if several:  # the fit cannot show an error that its features cannot represent
        local = LOCAL * float(np.linalg.norm(weights * spread))
        lasting_error = max(propagation.size(lasting_change), local)
        error = max(propagation.size(change), LOCAL * np.sqrt(mesh.volumes @ spread**2))
    else:
        lasting_error = max(spread[0], propagation.size(lasting_change) / c.caution)
        error = max(propagation.size(change), spread[0])

    # 4. Growth that the features might not show. A poor fit says nothing of it.
    time, growth = march.time if march else None, stability.Growth()
    if newton.system.linear or residual < c.usable:
        growth = stability.of_fit(unseen, F, sample, time)
    e_folds = growth.e_folds
    if np.max(e_folds) > c.leeway * c.e_folds:
        grown = growth.factor * max(residual, c.rounding)
        e_folds = e_folds * (grown > lasting_error)
        lasting_error, error = max(lasting_error, grown), max(error, grown)

    pole, norms = poles.within(unseen.blocks, F), sample.norms(model)
    propagated = mesh.model(change)
    estimate = Estimate(
        error=lasting_error,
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
        rate=growth.rate,
        growth=e_folds,
        faded=bool((norms < c.faded * peaks).any()),
        ill_posed=bool(growth.unbounded),
        dispersive=bool(time and several and stability.dispersive(unseen, F, sample, time)),
        function_residual=found.figures.get("function", 0.0),
        settled=fit.settled and not pole,
        misfit=found.figures.get("data", 0.0),
        data_weight=start.data_weight,
        work=_work(newton),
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
        errors=sample.norms(propagated),
        peaks=np.maximum(peaks, sizes),
        figures=found.figures,
        places=found.places,
        worst=found.worst,
        pole=pole,
        unbounded=growth.unbounded,
        propagated=propagated,
        error=error,
        lost=residuals.lost_mass(unseen, F, rows),
    )


def beside(now: Result, best: Result, c: Constants) -> Result:
    """If two fits hold the equations equally well, the later is no surer than they are alike."""
    if not now.estimate.several or now.estimate.residual < c.gain * best.estimate.residual:
        return now
    changes = now.sample.norms(now.model, minus=best.model) / accuracy.field_sizes(now.magnitudes)
    estimate = replace(now.estimate, error=float(np.fmax(now.estimate.error, changes.max())))
    return replace(now, estimate=estimate, error=max(now.error, estimate.error))


def lasting(volumes: Array, age: float) -> Array:
    """The share of a patch's error that counts. Soon after a rough start, most of it will fade."""
    return np.maximum(np.sqrt(age), volumes**FADING)


def _inherited(newton: Newton, fit: Fit, march: March, before: Result) -> Array:
    """The change of θ that would make up for the error of the window before."""
    inputs = zip(newton.nodes.blocks, newton.first, strict=True)
    changes = [march.inherited(block, values, before.propagated) for block, values in inputs]
    return newton.tangent(fit, newton.rows.weighted(changes))


def _work(newton: Newton) -> float:
    """The operations of a fit and of its examination."""
    mesh = newton.nodes.mesh
    entries = newton.system.starts[-1] * np.mean(mesh.space.widths)
    one_pass = newton.policy.overhead * len(mesh.patches) + PER_ENTRY * entries
    return newton.work + one_pass * (PASSES + newton.evaluations)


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


def _least_sizes(unseen: Nodes, F: Values, faded: Array, in_window: bool) -> Array:
    """The least size (fields,) that a field is measured against, once it has `faded` or is tiny.

    On patches, that includes its size on the boundary, which may be all of it in a thin layer.
    """
    sizes = np.maximum(faded, UNDERFLOW if in_window and unseen.mesh.geometry.narrow else 0)
    for block, values in zip(unseen.blocks, F, strict=True):
        if block.residual.kind == "boundary" and len(unseen.mesh.patches) > 1:
            for probe in block.probes:
                for term in (term for term in probe.outputs if not any(term.orders)):
                    sizes[probe.field] = max(sizes[probe.field], rms(values[term]))
    return sizes
