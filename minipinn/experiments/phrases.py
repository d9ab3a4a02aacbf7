"""Read a phrase of a recipe, such as "Adam(1e-3, decay=0.9)". It is walked, never executed."""

import ast
import operator
from collections.abc import Mapping
from typing import Any

ARITHMETIC = {
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda a, b: max(1, a // b),  # steps//20 stays a count, however short the run
}


def read(text: str, names: Mapping[str, Any]) -> Any:
    """The value of `text`. A name that stands for text is a phrase too, and a.b is a["b"]."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return read(names[name], names) if isinstance(names[name], str) else names[name]
            case ast.Attribute(table, key):
                return value(table)[key]
            case ast.Call(function, arguments, keywords):
                by_name = {str(keyword.arg): value(keyword.value) for keyword in keywords}
                return value(function)(*map(value, arguments), **by_name)
            case ast.BinOp(left, sign, right):
                return ARITHMETIC[type(sign)](value(left), value(right))
            case ast.Tuple(items):
                return tuple(map(value, items))
        return ast.literal_eval(node)

    return value(ast.parse(text.strip(), mode="eval").body)
