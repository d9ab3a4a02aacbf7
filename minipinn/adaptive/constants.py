"""The budgets, and the constants that several files share. All come from experiment.

Effort is counted in floating-point operations, not seconds, so that one seed gives one result.
"""

from dataclasses import dataclass
from math import inf

SECOND = 4e10  # operations that one core of a laptop does in about a second
ALLOWED = 100  # a result is converged if its estimated error is below this many times tol,
LOOSE, LOOSEST = 1e-3, 3  # but once that passes the first figure, below the second times tol

Aims = tuple[tuple[float, float], ...]  # until the first figure is spent, aim at the second × tol


def promised(tol: float) -> float:
    """The largest error that counts as converged."""
    return min(ALLOWED * tol, max(LOOSE, LOOSEST * tol))


@dataclass(frozen=True)
class Constants:
    # What may differ from one run to the next.
    tol: float = 1e-8
    keeps_signs: bool = True  # must each denominator keep the sign that it has in the guess?
    faded: float = 1e-3  # a field that has died away counts as this share of its peak
    follow_decay: bool = False  # does a decay limit a window's length, as a growth does?

    # What a residual or an error means.
    rounding: float = 1e-14  # no residual is known to be smaller than this
    decent: float = 1e-4  # an error that is good enough for most purposes,
    coarse: float = 3e-3  # and one that will do for a picture
    usable: float = 0.03  # the next fit starts from one with a residual below this
    hopeless: float = 0.3  # a residual above this has no digit right
    gain: float = 0.7  # a fit has made progress if it leaves this share of the error, or less
    safety: float = 3.0  # the factor by which an estimate errs on the safe side
    caution: float = 100.0  # on one patch, the propagated error is often this many times too large
    singular: float = 1e9  # a larger condition number means that the answer is not determined
    unstable: float = 10.0  # an error this many times its cause has been magnified
    e_folds: float = 5.0  # on one patch, a disturbance may grow by e to this power
    leeway: float = 1.3  # a length in time is left as it is, if it is right to within this factor

    # Effort. While fits are cheap, aim far below tol. Later, settle for what counts as converged.
    smooth_aims: Aims = ((0.6 * SECOND, 1 / 300), (8 * SECOND, 1 / 30), (inf, 1 / 10))
    rough_aims: Aims = ((0.7 * SECOND, 1 / 300), (6 * SECOND, 1), (12 * SECOND, 10), (inf, 30))
    budgets: tuple[float, float] = (30 * SECOND, 70 * SECOND)  # with a decent error, and without
    marching_budget: float = 120 * SECOND  # a march that falls behind it gives up accuracy,
    easing: float = 1.5  # by this factor a window; past this many budgets, it stops
    patience: int = 12  # fits in a row without progress
    cheap: int = 1200  # unknowns: a fit of this size takes a fraction of a second
    largest_fit: float = 25 * SECOND  # the most work on one refined fit
    overhead: float = 2e7  # operations that Python costs for one pass over one patch
    memory_share: float = 0.3  # of the limit on memory, for one factorisation
    bytes_per_entry: float = 50.0  # of memory, for a single patch's unknowns squared
