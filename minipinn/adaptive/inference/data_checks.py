"""The checks of the verdict that concern measurements, and what is inferred from them."""

import numpy as np

from minipinn.adaptive.constants import promised
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.inference.identify import UNCERTAIN, Sensitivity
from minipinn.adaptive.inference.misfit import Misfit, misfits
from minipinn.adaptive.inference.restarts import has_one_minimum
from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.verdict.faults import SMALL, Fault, weakest
from minipinn.solution.inferred import Inferred
from minipinn.solution.status import Status

PATTERN, HOPELESS = 0.02, 0.75  # the largest pattern and misfit, as shares of the data's spread
UNLIKELY = 1e-3  # a χ² that chance reaches less often than this is too large


class Measured:
    """What the verdict asks about the data of a run, whose `worst` window holds all of it."""

    def __init__(self, run: Adaptation, worst: Result, inferred: Inferred) -> None:
        self.run, self.worst, self.inferred, self.data = run, worst, inferred, misfits(worst)

    def fault_of_model(self) -> Fault | None:
        """The equations miss the data, or have unknowns that it does not fix."""
        return (
            poor_fit(self.run, self.worst, self.data)
            or loose_constants(self.run, self.worst, self.data)
            or unseen_function(self.worst, self.inferred)
        )

    def fault_of_data(self) -> Fault | None:
        """This is asked only of a result that is otherwise sound."""
        return ambiguous(self.inferred) or sparse(self.worst, self.data)

    def error(self) -> float:
        """The relative error that the data leaves in the fields and the unknown functions."""
        if self.inferred.rivals:
            return np.inf
        bands = [self.inferred.band(name)[0] for name in self.run.equations.functions]
        return float(np.max([uncertainty(self.worst, self.data), *bands]))

    def note(self) -> str:
        """For the message of a converged result."""
        has_unknowns = self.data and self.run.equations.constants
        return scatter(self.data) + (self.inferred.sentences() if has_unknowns else "")


def poor_fit(run: Adaptation, worst: Result, data: list[Misfit]) -> Fault | None:
    if worst.estimate.residual > max(SMALL, promised(run.policy.tol)):
        return None  # the equations do not hold, so the model is not what misses
    equations = run.equations
    for misfit in filter(is_poor, data):
        size, suspects = f"{misfit.size:.1%} of its spread", "the equation and its units"
        if misfit.chance < UNLIKELY:
            size = f"{np.sqrt(misfit.chi_square):.2g} times its sigma ({_chi_square(misfit)})"
            suspects = f"the sigmas, {suspects}"
        return Fault(
            Status.MISFIT,
            f"The model does not fit: {misfit.field} misses the data by {size}, most near "
            f"{equations.region.name(misfit.place)}, which noise does not explain. Check {suspects}"
            + ("." if has_one_minimum(equations) else ", or try other guesses in `infer`."),
        )
    return None


def loose_constants(run: Adaptation, worst: Result, data: list[Misfit]) -> Fault | None:
    plain = run.equations.constants and not run.equations.functions
    if not plain or worst.estimate.residual > max(SMALL, run.policy.tol):
        return None
    if not (text := Sensitivity(worst, run.policy, _noise(worst, data)).loose()):
        return None
    return Fault(
        Status.UNDETERMINED,
        f"The {'data does' if data else 'conditions do'} not fix the constants: {text}. Give one a "
        "value in `parameters`, or measure something that depends on it.",
    )


def ambiguous(inferred: Inferred) -> Fault | None:
    if not inferred.rivals:
        return None
    others = "; and ".join(map(inferred.listed, inferred.rivals))
    return Fault(
        Status.UNDETERMINED,
        f"The constants are not unique. This result has {inferred.listed(inferred.c)}, but the "
        f"data is fitted about equally well by {others}. Give one of them a value in `parameters`, "
        "or measure something that tells them apart.",
    )


def unseen_function(worst: Result, inferred: Inferred) -> Fault | None:
    for name in inferred.equations.functions if worst.estimate.residual < SMALL else ():
        usual, most, place = inferred.band(name)
        if not usual < UNCERTAIN:
            return Fault(
                Status.UNDETERMINED,
                f"The data does not fix {name}: its standard error is {usual:.0%} of its size, and "
                f"{most:.0%} near {place}. Plot .uncertainty[{name!r}] to see where. Measure "
                f"there, or give {name} a value in a condition.",
            )
    return None


def sparse(worst: Result, data: list[Misfit]) -> Fault | None:
    if uncertainty(worst, data) > UNCERTAIN:
        return Fault(
            Status.UNDETERMINED,
            "The problem is under-determined: the data is too sparse or too noisy to fix the "
            f"solution, above all near {weakest(worst)}. Add conditions or data.",
        )
    return None


def scatter(data: list[Misfit]) -> str:
    if not data:
        return ""
    size, slight = max(misfit.size for misfit in data), any(misfit.pattern for misfit in data)
    manner = ", with a slight pattern" if slight and size > SMALL else ""
    if weighted := [misfit for misfit in data if misfit.noise is not None]:
        worst = max(weighted, key=lambda misfit: misfit.chi_square)
        manner += f", weighted by its sigma ({_chi_square(worst)})"
    return f" The data scatters about the result by {100 * size:.2g}% of its spread{manner}."


def uncertainty(result: Result, data: list[Misfit]) -> float:
    """The relative error that the data causes. A pattern does not average out."""
    if not data:
        return 0.0
    patterned = any(misfit.pattern or is_poor(misfit) for misfit in data)
    return max(result.estimate.condition * _noise(result, data), patterned * result.estimate.misfit)


def _chi_square(misfit: Misfit) -> str:
    return f"chi-square {misfit.chi_square:.3g} per degree of freedom"


def is_poor(misfit: Misfit) -> bool:
    too_large = misfit.size > HOPELESS if misfit.noise is None else misfit.chance < UNLIKELY
    return misfit.pattern > PATTERN or too_large


def _noise(result: Result, data: list[Misfit]) -> float:
    """The relative uncertainty of the data's mean. Averaging n measurements divides it by √n."""
    given = min((misfit.noise for misfit in data if misfit.noise is not None), default=0.0)
    points = min((misfit.points for misfit in data), default=1)
    return max(result.estimate.misfit, given) / np.sqrt(points)
