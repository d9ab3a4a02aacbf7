"""From the attributes of a Solution to the plain contents of its file, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from minipinn.checks import ProblemError
from minipinn.core.network import Series
from minipinn.deep import KAN, MLP, own_network
from minipinn.deep.model import Deep
from minipinn.kernels import Operators, Points
from minipinn.lattice.series import LatticeSeries
from minipinn.notation.functions import PythonFunction
from minipinn.notation.parser import Parser, parse
from minipinn.notation.scope import Scope
from minipinn.notation.text import text
from minipinn.piecewise.patches import Patches
from minipinn.piecewise.space import BoxSeries
from minipinn.problem.callables import has_complex_values
from minipinn.problem.problem import Problem
from minipinn.problem.tables.table import Table
from minipinn.solution.history import History
from minipinn.solution.status import Status
from minipinn.solution.transform import Transform, Transformed

# The attributes that are plain data already. In the file they have no underscore.
PLAIN = ("residual", "message", "parameters", "estimate", "_inferred", "_run", "_state", "_errors")


def contents_of(attributes: dict[str, Any]) -> dict[str, Any]:
    problem, model = attributes["problem"], attributes["_model"]
    return {name.lstrip("_"): attributes[name] for name in PLAIN} | {
        "problem": _keywords_of(problem),
        "sources": sorted(problem._sources),
        "status": attributes["status"],
        "history": vars(attributes["history"]),
        "model": layout_of(model),
        "pieces": [_plain_piece(piece) for piece in model.pieces],
        "snapshots": {step: _plain_piece(kept) for step, kept in attributes["_snapshots"].items()},
    }


def attributes_from(contents: dict[str, Any], network: Any = None) -> dict[str, Any]:
    problem = _problem_from(contents["problem"])._read_from(contents["sources"])
    pieces = [_piece_from(piece, problem, network) for piece in contents["pieces"]]
    snapshots = {int(k): _piece_from(v, problem, network) for k, v in contents["snapshots"].items()}
    model = patches_from(contents["model"], pieces, problem)
    region = problem.equations.region
    for index in range(len(problem.equations.fields)):  # this checks that the shapes fit together
        model.apply(index, Operators.derivatives((0,) * region.d), Points(region.low[None]))
    return {name: contents[name.lstrip("_")] for name in PLAIN} | {
        "problem": problem,
        "status": Status(contents["status"]),
        "history": History(**contents["history"]),
        "_model": model,
        "_snapshots": snapshots,
    }


def layout_of(model: Patches) -> dict[str, Any]:
    """Where each piece holds. Curves go as text."""
    places = {"boxes": model.boxes, "anchors": model.anchors, "reached": model.reached}
    return places | {"curves": [text(curve) for curve in model.curves]}


def patches_from(layout: dict[str, Any], pieces: Sequence[Any], problem: Problem) -> Patches:
    # In the text of a curve, only coordinates and functions have names.
    names = [*problem.domain, *(name for name, f in problem.parameters.items() if callable(f))]
    scope = Scope(problem.scope.box, values={name: problem.scope.values[name] for name in names})
    curves = tuple(parse(Parser.sum, level, scope) for level in layout["curves"])
    boxes, anchors, reached = layout["boxes"], layout["anchors"], layout["reached"]
    return Patches(tuple(pieces), boxes, anchors, problem.equations.region, curves, reached)


def _plain_piece(piece: Any) -> dict[str, Any]:
    if isinstance(piece, Transformed):
        for call in sympy.Tuple(*piece.transform.formulas.values()).atoms(PythonFunction):
            if call.source.kind != "table":
                raise ValueError(
                    f"The transform calls {call.label!r}, which a saved file cannot hold. Write it "
                    "as a formula or a Table, or use pickle."
                )
        return _plain_piece(piece.raw) | {"transform": piece.transform.texts}
    if isinstance(piece, Deep | LatticeSeries):
        return piece.describe()
    return {"a": piece.a, "b": piece.b, "w": piece.w, "box": getattr(piece, "box", None)}


def needs_network(contents: dict[str, Any]) -> bool:
    return contents["pieces"][0].get("network") == {"kind": "Network"}


def _piece_from(piece: dict[str, Any], problem: Problem, network: Any) -> Any:
    if "transform" in piece:
        transform = Transform(problem, piece.pop("transform"))
        return Transformed(_piece_from(piece, problem, network), transform)
    if "lattice" in piece:
        return LatticeSeries.restored(piece)
    if "network" not in piece:
        a, b, w, box = (piece[key] for key in ("a", "b", "w", "box"))
        return Series(a, b, w) if box is None else BoxSeries(a, b, w, box)
    settings = dict(piece["network"])
    if settings["kind"] == "Network":
        return own_network.restored(network, problem, piece["arrays"])
    kind = {"MLP": MLP, "KAN": KAN}[settings.pop("kind")]
    return Deep(**piece | {"network": kind(**settings)})


def _keywords_of(problem: Problem) -> dict[str, Any]:
    """The problem's keywords. A Python function cannot be saved, so a marker takes its place."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, Table):
            return {"$table": value._values, "axes": dict(value._axes), "degree": value._degree}
        if callable(value):
            return {"$function": True} | ({"complex": True} if has_complex_values(value) else {})
        return value

    description = plain(problem._keywords())
    for name, value in description["parameters"].items():
        if isinstance(value, dict) and "$function" in value:
            call = next(iter(problem.scope.values[name].atoms(PythonFunction)))
            value["arguments"] = [text(x) for x in call.args]
    return description


def _problem_from(description: dict[str, Any]) -> Problem:
    def restore(name: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "$table" in value:
            return Table(value["$table"], degree=value.get("degree"), **value["axes"])
        if "$function" in value:
            arguments = dict.fromkeys(value["arguments"]) if "arguments" in value else None
            return Absent(name, arguments, "complex" in value)
        return {k: restore(k, v) for k, v in value.items()}

    return Problem(**restore("", description))


@dataclass(frozen=True)
class Absent:
    """It stands for a Python function in a loaded problem. Unlike a closure, it can be pickled."""

    name: str
    _coordinates: dict[str, Any] | None = field(default=None, compare=False)
    is_complex: bool = False

    def __call__(self, *_: Any) -> Any:
        raise ProblemError(
            f"{self.name!r} was a Python function, which a saved file cannot hold. Build the "
            "Problem again, and pass that one."
        )
