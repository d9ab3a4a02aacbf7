"""Cut a line of the problem notation into tokens, and word errors that point into it."""

import re
import unicodedata
from typing import NamedTuple

from minipinn.checks import ProblemError
from minipinn.notation.unsupported import INFINITE

MAX_LENGTH = 5000  # characters in one line
NAME = r"[^\W\d_²³⁴][^\W²³⁴]*"

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:j\b)?)"
    rf"|(?P<name>∂?{NAME}|∂)"
    rf"|(?P<subscript>(?<=\))_{NAME})"
    r"|(?P<mark>\*\*|<=|>=|==|[-+*/^()=<>,'&|∇])|(?P<power>[²³⁴])|(?P<other>\S)"
)
_TYPESET = str.maketrans("−–·×⋅′’", "--***''")  # as pasted from a book
_SPELLINGS = {"**": "^", "==": "=", "&": "and", "|": "or", "≤": "<=", "≥": ">="}


class Token(NamedTuple):
    kind: str  # "number", "name", "subscript", "mark" or "end"
    text: str
    position: int


def error_at(text: str, position: int, message: str) -> ProblemError:
    """An error that shows the text around `position`, with a caret under it."""
    start = max(0, position - 60)
    excerpt = re.sub(r"\s", " ", text[start : position + 40])
    return ProblemError(f"{message}\n    {excerpt}\n    {' ' * (position - start)}^")


def tokenise(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise error_at(
            text,
            MAX_LENGTH,
            f"The text is too long: the limit is {MAX_LENGTH} characters. "
            "Name parts of it in `parameters`.",
        )
    tokens = []
    for match in _TOKEN.finditer(text.translate(_TYPESET)):
        kind, word, position = str(match.lastgroup), match.group(), match.start()
        word = _SPELLINGS.get(word, word)
        if kind == "power":
            tokens.append(Token("mark", "^", position))
            kind, word = "number", unicodedata.normalize("NFKC", word)
        elif word in ("and", "or", "on", "<=", ">="):
            kind = "mark"
        elif word == "∞":
            raise error_at(text, position, INFINITE)
        elif kind == "other":
            raise error_at(
                text,
                position,
                f"The character {word!r} is not part of the notation, which has names, numbers, "
                "round brackets and + - * / ^ =.",
            )
        tokens.append(Token(kind, word, position))
    _check_brackets(text, tokens)
    return [*tokens, Token("end", "", len(text))]


def _check_brackets(text: str, tokens: list[Token]) -> None:
    unclosed = []
    for _, word, position in tokens:
        if word == "(":
            unclosed.append(position)
        elif word == ")" and unclosed:
            unclosed.pop()
        elif word == ")":
            raise error_at(text, position, "Unbalanced brackets: this ')' has no '(' before it.")
    if unclosed:
        message = "Unbalanced brackets: this '(' is never closed by a ')'."
        raise error_at(text, unclosed[-1], message)
