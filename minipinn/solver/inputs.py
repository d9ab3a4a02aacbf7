"""What tables and earlier solutions in `parameters` add to the error of a result."""

from minipinn.solver.adapt import Adaptation
from minipinn.solver.faults import Fault


def error(run: Adaptation) -> float:
    """The relative error that the inputs cause."""
    return run.equations.accuracy


def fault(run: Adaptation) -> Fault | None:
    return None


def note(run: Adaptation, estimate: float) -> str:
    """For the message of a converged result."""
    return " That is the rounding of the tables." * (estimate == run.equations.accuracy > 0)
