"""A formula as text that the parser reads back, for the saved file and for messages."""

from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from minipinn.notation.functions import PythonFunction


class _Printer(StrPrinter):
    """SymPy's own text, but for the few names that the notation spells otherwise."""

    def _print_Float(self, number: sympy.Expr) -> str:
        return repr(float(number))

    _print_Pi = _print_Exp1 = _print_Float

    def _print_Term(self, term: Any) -> str:
        suffix = "".join(name * k for name, k in zip(term.names, term.orders, strict=True))
        return f"{term.field}_{suffix}" if suffix else term.field

    def _print_Function(self, call: Any) -> str:
        if isinstance(call, PythonFunction):
            return call.label
        name = call.func.__name__.lower().removeprefix("asreal")
        return f"{name}({self.stringify(call.args, ', ')})"


def text(formula: sympy.Expr) -> str:
    return _Printer().doprint(formula)
