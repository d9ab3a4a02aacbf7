"""The checks of the verdict that concern measurements, and what is inferred from them."""

import numpy as np

from minipinn.adaptive.constants import promised
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.inference.identify import UNCERTAIN, Sensitivity
from minipinn.adaptive.inference.misfit import UNLIKELY, Misfit, misfits
from minipinn.adaptive.inference.restarts import has_one_minimum
from minipinn.adaptive.policy import Policy
from minipinn.adaptive.verdict.faults import SMALL, Fault, weakest
from minipinn.solution.inferred import Inferred
from minipinn.solution.status import Status


class Measured:
    """The checks of one fit, which holds all the data, since such a problem has no windows."""

    def __init__(self, fit: Result, policy: Policy, inferred: Inferred) -> None:
        self.fit, self.policy, self.inferred = fit, policy, inferred
        self.equations, self.misfits = inferred.equations, misfits(fit)
        self.noise = self.field_error = 0.0  # relative: of the data's mean, and what it causes
        if self.misfits:
            # Averaging n measurements divides their noise by √n, but a pattern stays as it is.
            given = min((m.noise for m in self.misfits if m.noise is not None), default=0.0)
            n, misfit = min(m.points for m in self.misfits), fit.estimate.misfit
            self.noise = max(misfit, given) / np.sqrt(n)
            patterned = any(m.pattern or m.is_poor for m in self.misfits)
            self.field_error = max(fit.estimate.condition * self.noise, patterned * misfit)

    def error(self) -> float:
        """The relative error that the data leaves in the fields and the unknown functions."""
        bands = [self.inferred.band(name)[0] for name in self.equations.functions]
        return np.inf if self.inferred.rivals else float(np.max([self.field_error, *bands]))

    def poor_fit(self) -> Fault | None:
        equations_hold = self.fit.estimate.residual <= max(SMALL, promised(self.policy.tol))
        poor = next((misfit for misfit in self.misfits if misfit.is_poor), None)
        if not (equations_hold and poor):
            return None
        size, suspects = f"{poor.size:.1%} of its spread", "the equation and its units"
        if poor.chance < UNLIKELY:
            size = f"{np.sqrt(poor.chi_square):.2g} standard deviations ({_chi_square(poor)})"
            suspects = f"the standard deviations, {suspects}"
        if not has_one_minimum(self.equations):
            suspects += ", or try other guesses in `infer`"
        return Fault(
            Status.MISFIT,
            f"The model does not fit: {poor.field} misses the data by {size}, most near "
            f"{self.equations.region.name(poor.place)}, which noise does not explain. "
            f"Check {suspects}.",
        )

    def loose_constants(self) -> Fault | None:
        only_constants = self.equations.constants and not self.equations.functions
        if not only_constants or self.fit.estimate.residual > max(SMALL, self.policy.tol):
            return None
        if not (text := Sensitivity(self.fit, self.policy, self.noise).loose()):
            return None
        return Fault(
            Status.UNDETERMINED,
            f"The {'data does' if self.misfits else 'conditions do'} not fix the constants: "
            f"{text}. Give one a value in `parameters`, or measure something that depends on it.",
        )

    def unseen_function(self) -> Fault | None:
        for name in self.equations.functions if self.fit.estimate.residual < SMALL else ():
            usual, most, place = self.inferred.band(name)
            if not usual < UNCERTAIN:
                return Fault(
                    Status.UNDETERMINED,
                    f"The data does not fix {name}: its standard error is {usual:.0%} of its size, "
                    f"and {most:.0%} near {place}. Plot .uncertainty[{name!r}] to see where. "
                    f"Measure there, or give {name} a value in a condition.",
                )
        return None

    def ambiguous(self) -> Fault | None:
        if not self.inferred.rivals:
            return None
        this, *others = map(self.inferred.listed, [self.inferred.c, *self.inferred.rivals])
        return Fault(
            Status.UNDETERMINED,
            f"The constants are not unique. This result has {this}, but the data is fitted about "
            f"equally well by {'; and '.join(others)}. Give one of them a value in `parameters`, "
            "or measure something that tells them apart.",
        )

    def sparse(self) -> Fault | None:
        if self.field_error > UNCERTAIN:
            return Fault(
                Status.UNDETERMINED,
                "The problem is under-determined: the data is too sparse or too noisy to fix the "
                f"solution, above all near {weakest(self.fit)}. Add conditions or data.",
            )
        return None

    def note(self) -> str:
        """For the message of a converged result."""
        if not self.misfits:
            return ""
        size = max(misfit.size for misfit in self.misfits)
        text = f" The data scatters about the result by {100 * size:.2g}% of its spread"
        if size > SMALL and any(misfit.pattern for misfit in self.misfits):
            text += ", with a slight pattern"
        if weighted := [misfit for misfit in self.misfits if misfit.noise is not None]:
            worst = max(weighted, key=lambda misfit: misfit.chi_square)
            text += f", weighted by its standard deviations ({_chi_square(worst)})"
        return f"{text}.{self.inferred.sentences() if self.equations.constants else ''}"


def _chi_square(misfit: Misfit) -> str:
    return f"chi-square {misfit.chi_square:.3g} per degree of freedom"
