"""Read a line of the problem notation into SymPy, by recursive descent. Nothing is executed.

statement  = sum "=" sum {"=" sum} [("on" | "at") surface ["and" test]]
surface    = ["the"] ("boundary" | "rest") | polygon | sum "=" sum
test       = comparison {("and" | "or") comparison}
comparison = "not" comparison | "(" test ")" | polygon | sum ("<" | "<=" | ">" | ">=") sum {…}
polygon    = "polygon" "(" "(" sum "," sum ")" {"," …} ")"
sum        = product {("+" | "-") product}
product    = factor {("*" | "/") factor}
factor     = ("+" | "-") factor | primary {"'" | subscript | "(" place ")"} ["^" factor]
primary    = number | name | function "(" arguments ")" | "(" sum ")" | leibniz | nabla
nabla      = ("∇" | "∇·" | "∇²") primary
leibniz    = "d" ["^" order] [name] "/" {"d" coordinate ["^" order]} ["(" sum ")"]
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeVar

import sympy

from minipinn.checks import ProblemError
from minipinn.notation import places, unsupported
from minipinn.notation.complex_parts import ordered
from minipinn.notation.geometry.polygons import polygon
from minipinn.notation.geometry.vectors import scalar
from minipinn.notation.jumps import level_of
from minipinn.notation.limits import checked, number, power
from minipinn.notation.scope import Scope
from minipinn.notation.terms import Blank, coordinate, elsewhere_in, is_law, terms_of
from minipinn.notation.tokens import NAME, Token, error_at, tokenise

MAX_DEPTH = 32  # of brackets, signs and powers inside one another
_COMPARISONS = {"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge}
# These match tokens joined by spaces, such as "d ^ 2 u / dx ^ 2".
_DIFFERENTIAL = rf"[d∂]({NAME}) (?:\^ ([0-9]+) )?"
_LEIBNIZ = re.compile(rf"[d∂](?: \^ ([0-9]+))? ?({NAME})? / ((?:{_DIFFERENTIAL})+)")
_FRACTIONAL = re.compile(r"[dD∂] \^ (\( )?([0-9]*\.[0-9]*[1-9]|[0-9]+ / [0-9]+ \))")

T = TypeVar("T")


Surface = str | tuple[sympy.Expr, sympy.Expr]  # "boundary", "rest", or the sides of an equation


class Statement(NamedTuple):
    sides: list[sympy.Expr]  # two or more, all equal
    on: Surface | None = None
    part: sympy.Basic | None = None  # a test that picks a part of the surface


def parse(rule: Callable[["Parser"], T], text: str, scope: Scope) -> T:
    """Read the whole of `text` by one rule of the grammar, such as Parser.sum."""
    if not isinstance(text, str):
        raise ProblemError(f"Expected a formula as text, but got {text!r}.")
    parser = Parser(text, scope)
    result = rule(parser)
    if parser.next.kind != "end":
        raise parser.unexpected("the end of the text")
    return result


class Parser:
    """One method for each rule of the grammar."""

    def __init__(self, text: str, scope: Scope) -> None:
        self.text, self.scope, self.tokens = text, scope, tokenise(text)
        self.index = self.depth = 0

    def statement(self) -> Statement:
        sides = [self.scalar()]
        if self.next.text in _COMPARISONS:
            raise error_at(self.text, self.next.position, unsupported.INEQUALITY)
        self.expect("=", "'=', as in u_xx = 0")
        sides.append(self.scalar())
        while self.accept("="):
            sides.append(self.scalar())
        if not self.accept("on", "at"):
            return Statement(sides)
        return Statement(sides, self.surface(), self.test() if self.accept("and") else None)

    def surface(self) -> Surface:
        if self._ahead(2) in ("the boundary ", "the rest "):
            self.index += 1
        elif self.next.text == "rest" and self.scope.is_declared("rest"):
            return self.curve()
        word = self.accept("boundary", "rest")
        return word.text if word else self.curve()

    def curve(self) -> tuple[sympy.Expr, sympy.Expr]:
        if self._is_word("polygon"):
            return level_of(self.polygon()), sympy.S.Zero
        left = self.scalar()
        self.expect("=", "'on boundary', 'on rest', or an equation as in 'on x^2 + y^2 = 1'")
        return left, self.scalar()

    def test(self) -> sympy.Basic:
        options = [[self.comparison()]]
        while word := self.accept("and", "or"):
            if word.text == "or":
                options.append([])
            options[-1].append(self.comparison())
        return sympy.Or(*(sympy.And(*option) for option in options))

    def comparison(self) -> sympy.Basic:
        if self._is_word("not"):
            self.index += 1
            with self.nested():
                return sympy.to_nnf(~self.comparison(), simplify=False)
        if self._is_word("polygon"):
            return self.polygon()
        if self._bracket_holds_a_test():
            with self.nested():
                self.expect("(")
                inner = self.test()
                self.expect(")")
                return inner
        left, links = self.scalar(), []
        while sign := self.accept(*_COMPARISONS):
            right = self.scalar()
            with self.blame(sign):
                links.append(_COMPARISONS[sign.text](ordered(left), ordered(right)))
            left = right
        if not links:
            raise self.unexpected("a comparison, as in x < 0")
        return sympy.And(*links)

    def polygon(self) -> sympy.Basic:
        start, vertices, scope = self.expect("polygon"), list[complex](), self.scope
        self.expect("(")
        while not vertices or self.accept(","):
            bracket, x = self.expect("(", "a vertex, as in polygon((0, 0), …)"), self.scalar()
            self.expect(",")
            y = self.scalar()
            self.expect(")", "')', since a vertex has two coordinates")
            if not (x.is_number and y.is_number):
                raise error_at(self.text, bracket.position, "A vertex must be two real numbers.")
            vertices.append(complex(float(x), float(y)))
        self.expect(")")
        plane = [scope.names[l] for l in scope.space[:2]]
        with self.blame(start):
            if len(plane) < 2 or any(scope.coordinates.scale(name) != 1 for name in plane):
                raise ProblemError("A polygon needs two straight coordinates, such as x and y.")
            return polygon(vertices, *map(coordinate, plane))

    def scalar(self) -> sympy.Expr:
        """A sum that is not a vector."""
        start, formula = self.next, self.sum()
        with self.blame(start):
            return scalar(formula)

    def sum(self) -> sympy.Expr:
        start, parts = self.next, [self.product()]
        while sign := self.accept("+", "-"):
            parts.append(self.product() if sign.text == "+" else -self.product())
        with self.blame(start):
            return checked(sympy.Add(*parts))

    def product(self) -> sympy.Expr:
        parts = [self.factor()]
        while sign := self.accept("*", "/"):
            factor = self.factor()
            with self.blame(sign):
                parts.append(factor if sign.text == "*" else checked(1 / factor))
        return sympy.Mul(*parts)

    def factor(self) -> sympy.Expr:
        with self.nested():
            if sign := self.accept("+", "-"):
                return self.factor() if sign.text == "+" else -self.factor()
            result = self.primary()
            while self._has_suffix() or (self.next.text == "(" and self._can_be_placed(result)):
                result = self.suffix(result) if self._has_suffix() else self.place(result)
            if result.has(Blank):
                message = "Give this function its arguments, as in k(T)."
                raise error_at(self.text, self.tokens[self.index - 1].position, message)
            if hat := self.accept("^"):
                exponent = self.factor()
                with self.blame(hat):
                    return power(result, exponent)
            return result

    def primary(self) -> sympy.Expr:
        if self.accept("("):
            inner = self.sum()
            self.expect(")")
            return inner
        token = self.next
        if token.text == "∇":
            return self.nabla()
        if (derivative := self.leibniz()) is not None:
            return derivative
        if token.kind not in ("number", "name"):
            raise self.unexpected("a number, a name or '('")
        self.index += 1
        if not self.scope.is_function(token.text):
            with self.blame(token):
                if token.kind == "number":
                    unit = self.scope.imaginary if token.text.endswith("j") else 1
                    return number(float(token.text.removesuffix("j"))) * unit
                return self.scope.lookup(token.text, differentiated=self.next.text == "'")
        primes = 0
        while token.text == "delta" and self.accept("'"):
            primes += 1
        self.expect("(", f"'(' after the function {token.text}")
        if token.text == "integral" and (dummy := self._dummy()):
            return self.between(token, dummy)
        arguments = [self.test() if token.text == "where" else self.sum()]
        while self.accept(","):
            arguments.append(self.sum())
        self.expect(")")
        with self.blame(token):
            if primes and len(arguments) == 1:
                return self.scope.delta(arguments[0], primes)
            return self.scope.call(token.text, arguments)

    def between(self, start: Token, dummy: Token) -> sympy.Expr:
        """The rest of integral(K*u(s), s, 0, t). The name s has a meaning only in the integrand."""
        outer, s = self.scope, coordinate(dummy.text)
        if outer.is_declared(s.name) and s.name not in outer.box:
            message = f"{s.name!r} is in use already. Give the dummy variable another name."
            raise error_at(self.text, dummy.position, message)
        self.scope = replace(outer, values=outer.values | {s.name: s})
        integrand, self.scope = self.scalar(), outer
        for text in (",", s.name, ","):
            self.expect(text)
        low, _, high, _ = self.scalar(), self.expect(","), self.scalar(), self.expect(")")
        with self.blame(start):
            return outer.between(integrand, s, low, high)

    def nabla(self) -> sympy.Expr:
        """∇u, ∇·(k*∇u) or ∇²u."""
        token, name = self.expect("∇"), "grad"
        if self.accept("^"):
            self.expect("2", "∇², the Laplacian (write other derivatives as in u_x)")
            name = "laplacian"
        elif self.next.text == "*" and self.text[self.next.position] in "·⋅":  # not ∇×, the curl
            self.index += 1
            name = "div"
        operand = self.operand()
        with self.blame(token):
            return self.scope.call(name, [operand])

    def leibniz(self) -> sympy.Expr | None:
        """du/dx, ∂²u/∂x∂y or d/dx(k*u_x). None for anything else, such as a ratio of parameters."""
        start = self.next
        if _FRACTIONAL.match(self._ahead(8)) and self._is_word(start.text):
            raise error_at(self.text, start.position, unsupported.FRACTIONAL)
        if not (found := _LEIBNIZ.match(self._ahead(20))):
            return None
        by = re.findall(_DIFFERENTIAL, found[3])
        declared = any(
            self.scope.is_declared(word) for word in [start.text, *found[3].split()] if word != "d"
        )
        if declared or any(name not in self.scope.box for name, _ in by):
            return None
        self.index += len(found[0].split())
        if not found[2] and self.next.text != "(":
            raise error_at(self.text, start.position, "Add brackets, as in d/dx(k*u_x).")
        formula = None if found[2] else self.operand()
        with self.blame(start):
            if int(found[1] or 1) != sum(int(order or 1) for _, order in by):
                raise ProblemError(
                    "The orders above and below differ. Write d^2u/dx^2, or (du/dx)^2 for a square."
                )
            if formula is None:
                formula = self.scope.lookup(found[2], differentiated=True)
            for name, order in by:
                steps = sympy.Integer(order or 1)
                formula = self.scope.diff(formula, self.scope.values[name], steps)
            return formula

    def operand(self) -> sympy.Expr:
        """What d/dx or ∇ acts on. Books differ on whether that includes a power after it."""
        with self.nested():
            formula = self.primary()
        if self.next.text == "^" or self._has_suffix():
            message = "This can be read in two ways. Add brackets, as in ∇²(u^2) or (∇²u)^2."
            raise error_at(self.text, self.next.position, message)
        return formula

    def suffix(self, formula: sympy.Expr) -> sympy.Expr:
        """A prime, or the subscript in (k*u_x)_x."""
        token = self.expect(self.next.text)
        with self.blame(token):
            if token.kind == "subscript":
                return self.scope.subscripted(formula, token.text[1:])
            axes = set(range(len(self.scope.variables)))
            if len(axes) > 1 and self.scope.absent:  # as in L' for a field L(t)
                axes &= self.scope.varying(formula)
            if len(axes) != 1:
                raise ProblemError("A prime needs exactly one coordinate. Name it, as in u_x.")
            return self.scope.derivative(formula, axes.pop())

    def place(self, formula: sympy.Expr) -> sympy.Expr:
        bracket = self.expect("(")
        arguments: list[places.Argument] = []
        while not arguments or self.accept(","):
            name = None
            if self.next.kind == "name" and self.tokens[self.index + 1].text == "=":
                name = self.next.text
                self.index += 2
            arguments.append((name, self.sum()))
        self.expect(")")
        with self.blame(bracket):
            return places.place(self.scope, formula, arguments)

    # What follows is bookkeeping: looking ahead, and pointing at the place of an error.

    @property
    def next(self) -> Token:
        return self.tokens[self.index]

    def accept(self, *texts: str) -> Token | None:
        if self.next.text not in texts:
            return None
        self.index += 1
        return self.tokens[self.index - 1]

    def expect(self, text: str, wanted: str = "") -> Token:
        if token := self.accept(text):
            return token
        raise self.unexpected(wanted or repr(text))

    def unexpected(self, wanted: str) -> ProblemError:
        found = self.next
        message = f"Expected {wanted}, but found {repr(found.text) if found.text else 'the end'}."
        if found.kind in ("number", "name") or found.text in ("(", "∇"):
            message += " To multiply, write '*', as in 2*x."
        return error_at(self.text, found.position, message)

    @contextmanager
    def blame(self, token: Token) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, ArithmeticError) as error:  # ours, and SymPy's
            raise error_at(self.text, token.position, str(error)) from None

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            message = f"The text is nested too deeply: the limit is {MAX_DEPTH} levels."
            raise error_at(self.text, self.next.position, message)
        yield
        self.depth -= 1

    def _ahead(self, count: int) -> str:
        """The next tokens, each with a space after it."""
        return "".join(f"{token.text} " for token in self.tokens[self.index : self.index + count])

    def _is_word(self, word: str) -> bool:
        """Is this word of the notation next? A declared name always wins."""
        return self.next.text == word and not self.scope.is_declared(word)

    def _dummy(self) -> Token | None:
        """Inside integral(…): the second of four arguments, unless they are as in (u, x, y, z)."""
        arguments, depth = [list[Token]()], 0
        for token in self.tokens[self.index :]:
            if (depth := depth + (token.text == "(") - (token.text == ")")) < 0:
                break
            if depth == 0 and token.text == ",":
                arguments.append([])
            else:
                arguments[-1].append(token)
        if len(arguments) != 4 or [token.kind for token in arguments[1]] != ["name"]:
            return None
        are_axes = all(len(each) == 1 and each[0].text in self.scope.box for each in arguments[1:])
        return None if are_axes else arguments[1][0]

    def _has_suffix(self) -> bool:
        return self.next.text == "'" or self.next.kind == "subscript"

    def _can_be_placed(self, formula: sympy.Expr) -> bool:
        """u(x=0) and f(x) fix coordinates, but c(1 + x) and x(1 - x) lack a '*'."""
        name = self.tokens[self.index - 1].text
        varies = formula.has(*(self.scope.values[axis] for axis in self.scope.box))
        return bool(terms_of(formula) or elsewhere_in(formula) or is_law(formula)) or (
            varies and name in self.scope.values.keys() - self.scope.box
        )

    def _bracket_holds_a_test(self) -> bool:
        """Is the next bracket as in "(x < 0) or …", rather than as in "(x + 1) < 0"?"""
        depth = 0
        for token in self.tokens[self.index :]:
            depth += (token.text == "(") - (token.text == ")")
            if depth == 0:
                return False
            is_word = token.text in ("not", "polygon") and not self.scope.is_declared(token.text)
            if depth == 1 and (is_word or token.text in (*_COMPARISONS, "and", "or")):
                return True
        return False
