"""The constants of the adaptive loop, all from experiment. Other files name their own at the top.

Effort is counted in floating-point operations, not seconds, so that one seed gives one result.
Where a constant is a tuple of four, it has an entry for each number of coordinates.
"""

from dataclasses import dataclass

SECOND = 4e10  # operations that one core of a laptop does in about a second
ALLOWED = 100  # a result is converged if its estimated error is below this many times tol,
LOOSE, LOOSEST = 1e-3, 3  # but once that passes the first figure, below the second times tol

Aims = tuple[tuple[float, float], ...]  # until the first figure is spent, aim at the second × tol
Limits = tuple[tuple[int, int], ...]  # the least and the most features an axis


def promised(tol: float) -> float:
    """The largest error that counts as converged."""
    return min(ALLOWED * tol, max(LOOSE, LOOSEST * tol))


@dataclass(frozen=True)
class Constants:
    tol: float = 1e-8

    # The weights of rows and columns.
    conservation: float = 100.0  # of a run's mean residual
    column_floor: float = 0.1  # a feature's column counts as at least this, per unit of its field
    reweighting: float = 20.0  # the data's weight falls by this at a time,
    pull: float = 1000.0  # until it pulls the residual up by no more than tol over this
    pulled: float = 10.0  # a residual within this factor of that pull is put down to it
    below_noise: float = 1e-4  # with unknown functions, tol is at least this share of the noise

    # Gauss-Newton.
    newton_steps: int = 60
    factorisations: int = 12
    backtracks: int = 10  # halvings of a step
    keeps_signs: bool = True  # must each denominator keep the sign that it has in the guess?
    stall: float = 0.9  # it has converged if a step would leave this share of the residual
    stall_with_data: float = 0.9999  # the same, where most of the residual is noise
    nearly_linear: float = 1e-3  # below this residual, an old Jacobian is as good as a new one
    at_rounding: float = 1e-10  # below this one, a failed step is put down to rounding
    rough_solve: float = 0.1  # the relative accuracy to which an inherited error is carried on
    damping: float = 0.3  # of the unknown constants
    ridge: float = 1e-3  # of the fields, with data, per unit of the equations' residual
    usable: float = 0.03  # the next fit starts from one with a residual below this
    hopeless: float = 0.3  # a residual above this has no digit right
    similar: float = 30.0  # factors are reused while the fields' sizes stay within this factor

    # The estimate.
    rounding: float = 1e-14  # no residual is known to be smaller than this
    safety: float = 3.0  # the random shifts of the rows are this many times their residual
    local: float = 0.1  # the error within a patch, per unit of its residual
    fading: float = 0.7  # of a patch's error, its volume to this power outlasts the window
    faded: float = 1e-3  # a field that has died away counts as this share of its peak
    top: float = 0.8  # a tail starts at this share of the degree
    per_order: float = 4.0  # a tail harms the residual this much more for each derivative
    slack: float = 100.0  # on one patch, the propagated error may exceed the aim by this factor
    singular: float = 1e9  # a larger condition number means that the answer is not determined,
    cured: float = 1000.0  # unless refining lowers it by this factor,
    dwarfing: float = 1e8  # or the answer is this many times as large as its sources

    # The second opinion, from a richer fit.
    richer: float = 1.25  # times the features an axis
    worth_checking: tuple[float, float] = (5e-12, 1e-10)  # the least error: in 1-D, and beyond
    checking_budget: float = 5 * SECOND
    unshared: float = 2.0  # the error is this many times the difference of the fits,
    caution: float = 100.0  # and at least the propagated error over this

    # Effort. While fits are cheap, aim far below tol. Later, settle for what counts as converged.
    smooth_aims: Aims = ((0.6 * SECOND, 1 / 300), (8 * SECOND, 1 / 30), (float("inf"), 1 / 10))
    rough_aims: Aims = (
        (0.7 * SECOND, 1 / 300),
        (6 * SECOND, 1),
        (12 * SECOND, 10),
        (float("inf"), 30),
    )
    very_smooth: float = 0.01  # with a decay below this, digits are cheap,
    allowance: float = 6.0  # and this many times as much may be spent on each aim
    decent: float = 1e-4  # an error that is good enough for most purposes
    coarse: float = 3e-3  # and one that will do for a picture
    budgets: tuple[float, float] = (30 * SECOND, 70 * SECOND)  # with such an error, and without
    windows: int = 20  # a window's fit is judged as if so many were needed,
    fits_per_window: int = 2  # each with this many fits
    marching_budget: float = 120 * SECOND  # a march that falls behind it gives up accuracy,
    easing: float = 1.5  # by this factor a window; past this many budgets, it stops
    largest_fit: float = 25 * SECOND
    overhead: float = 2e7  # operations that Python costs for one pass over one patch
    per_entry: float = 20.0  # and that the kernels cost for one feature at one point
    passes: int = 5  # over the patches in a fit, besides those of Gauss-Newton
    memory_share: float = 0.3  # of the limit on memory, for one factorisation
    bytes_per_entry: float = 50.0  # of memory, for a single patch's unknowns squared

    # Progress.
    gain: float = 0.7  # a fit has made progress if it leaves this share of the error, or less
    patience: int = 12  # fits in a row without progress
    undefined_fits: int = 4  # or fits in all at which the equations have no value,
    futile: float = 6.0  # or so many times the unknowns of a decent fit, and no better
    resolved: float = 1e-4  # tails this far below the residual cannot be its cause
    thin: tuple[float, float] = (5e-3, 1e-3)  # a thinner layer may go unseen: steady, or in time
    layer_patch: float = 16.0  # the patch at a face is then at most this many times its width
    unstable: float = 10.0  # a window is too long if its error exceeds its residual this much
    e_folds: float = 5.0  # in one window, a disturbance may grow by e to this power,
    most_e_folds: float = 200.0  # without windows, patches are not cut to follow more than this
    follow_decay: bool = False  # and, if it will grow again, decay by no more
    second_try: float = 10 * SECOND  # no run is tried again if it cost more than this
    swamped: float = 100.0  # marching ends when the estimated error is this large

    # One patch.
    cheap: int = 1200  # unknowns: a fit of this size takes a fraction of a second
    largest: int = 5200
    largest_window: int = 1600
    growth: float = 0.6  # more unknowns in each fit
    pays: tuple[float, float] = (3.0, 10.0)  # the gain that enriching must bring: cheap, and not
    unresolved: float = 0.15  # with a larger tail, some wave has yet to be reached
    most_in_time: int = 70  # features along a cheap window, on the lattice

    # Several patches.
    marking: float = 0.1  # refine those whose indicator is at least this share of the largest,
    marking_singular: float = 0.3  # or this share, if the largest is at a singularity
    polluted: float = 0.01  # a residual has its cause elsewhere if the tails are below this share
    needy: float = 0.1  # refine the axes whose tail is at least this share of the largest,
    needy_in_time: float = 0.5  # or this for time, since a shorter window costs every patch
    smooth: float = 0.04  # a decay above this means a singularity
    depth: int = 2  # halvings at a time towards it,
    small: float = 0.2  # or up to twice as many, once its patch is this share of the largest
    lattice_sizes: Limits = ((17, 41), (13, 25), (7, 11), (5, 9))
    zero_set_sizes: Limits = ((17, 41), (17, 41), (17, 25), (7, 11))
    in_time: tuple[int, ...] = (21, 15, 9, 7)  # the most along a costly window, on the lattice
    enrichment: float = 1.25
    halved: float = 0.65  # the share of its features that half of a smooth patch needs

    # From one window to the next.
    stretch: tuple[float, float] = (0.7, 3.0)  # the least and the most that its length changes by
    steady: float = 1.3  # a smaller growth is declined, so that the factors can be reused
    dear: float = 0.5 * SECOND  # to keep factors that cost this much, its patches stay as they are,
    thinning: float = 0.6  # unless merging would leave this share of them, or less
    order_in_time: int = 10  # the error goes like a window's length to this power
    margins: tuple[float, float] = (3.0, 10.0)  # it is planned to beat its aim: in time, in space
