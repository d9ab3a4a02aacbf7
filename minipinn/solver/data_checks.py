"""The checks of the verdict that concern measurements, and what is inferred from them."""

import numpy as np

from minipinn.notation.terms import coordinate, terms_of
from minipinn.solution.inferred import Inferred
from minipinn.solution.status import Status
from minipinn.solver.adapt import Adaptation
from minipinn.solver.constants import promised
from minipinn.solver.estimate import Result
from minipinn.solver.faults import SMALL, Fault, all_linear, weakest
from minipinn.solver.identify import UNCERTAIN, Sensitivity
from minipinn.solver.misfit import Misfit, misfits

PATTERN, HOPELESS = 0.02, 0.75  # the largest pattern and misfit, as shares of the data's spread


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
        return sparse(self.worst, self.data)

    def error(self) -> float:
        """The relative error that the data leaves in the fields and the unknown functions."""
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
    for misfit in filter(_is_poor, data):
        # The fit is the best of all if the constants enter as plain sources in a linear problem.
        unknowns = set(map(coordinate, equations.constants))
        slopes = [r.formula.diff(t) for r in equations.residuals for t in unknowns]
        best = all_linear(equations) and not any(terms_of(s) or s.has(*unknowns) for s in slopes)
        return Fault(
            Status.MISFIT,
            f"The model does not fit: {misfit.field} misses the data by {misfit.size:.1%} of its "
            f"spread, most near {equations.region.name(misfit.place)}, which noise does not "
            "explain. Check the equation and its units"
            + (", or try other guesses in `infer`." if unknowns and not best else "."),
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
    manner = ", with a slight pattern" * (slight and size > SMALL)
    return f" The data scatters about the result by {100 * size:.2g}% of its spread{manner}."


def uncertainty(result: Result, data: list[Misfit]) -> float:
    """The relative error that the data causes. A pattern does not average out."""
    if not data:
        return 0.0
    patterned = any(misfit.pattern or _is_poor(misfit) for misfit in data)
    return max(result.estimate.condition * _noise(result, data), patterned * result.estimate.misfit)


def _is_poor(misfit: Misfit) -> bool:
    return misfit.pattern > PATTERN or misfit.size > HOPELESS


def _noise(result: Result, data: list[Misfit]) -> float:
    """The relative uncertainty of the data's mean. Averaging n measurements divides it by √n."""
    return result.estimate.misfit / np.sqrt(min((misfit.points for misfit in data), default=1))
