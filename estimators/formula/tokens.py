"""Splitting text into tokens."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from estimators.data.dialects import crossing_advice
from estimators.errors import InvalidFormula

# Given a position, the name that starts there and where it ends, if one does.
NameFinder: TypeAlias = Callable[[int], tuple[str, int] | None]

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<word>(?:[^\W\d]|\.(?=[^\W\d]))[\w.\u0300-\u036f]*)
      | (?P<name>`[^`]+`)
      | (?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")
      | (?P<symbol>\*\*|[=!<>]=|&&|\|\||%%|%(?!in%)|[-+*/^:~|&!(),\[\]<>=])""",
    re.VERBOSE,
)
_SPACE = re.compile(r"\s*")
_KEYWORDS = ("and", "or", "not", "in")
_CROSSING = re.compile(r"(##?)\s*([\w.]*)")
_HINTS = {
    "`": "Close the name with a second backtick.",
    "'": "Close the text with a second quote.",
    '"': "Close the text with a second quote.",
}


class Token(NamedTuple):
    """`position` counts characters from 1."""

    kind: Literal["number", "name", "text", "symbol", "end"]
    text: str
    position: int


def tokenize(text: str, find_name: NameFinder | None = None) -> list[Token]:
    tokens = []
    start = _skip_space(text, 0)
    while start < len(text):
        if find_name and (found := find_name(start)):
            tokens.append(Token("name", found[0], start + 1))
            start = _skip_space(text, found[1])
            continue
        match = _TOKEN.match(text, start)
        if match is None:
            before = tokens[-1].text if tokens and tokens[-1].kind == "name" else "a"
            raise syntax_error(f"Unexpected character {text[start]!r}", start + 1, _hint(text, start, before))
        tokens.append(_token(match.lastgroup, match[0], start + 1))
        start = _skip_space(text, match.end())
    return [*tokens, Token("end", "", len(text) + 1)]


def syntax_error(cause: str, position: int | None, mend: str) -> InvalidFormula:
    place = "" if position is None else f" at position {position}"
    return InvalidFormula(f"{cause}{place}. {mend}", position=position)


def _hint(text: str, start: int, before: str) -> str:
    if crossing := _CROSSING.match(text, start):
        return crossing_advice(before, crossing[2] or "b", crossing[1])
    if text.startswith("%in%", start):
        return f"Write {before} in [1, 2]."
    return _HINTS.get(text[start], "Put a column name with such characters in `backticks`.")


def _token(group: str | None, text: str, position: int) -> Token:
    if group == "symbol" or text in _KEYWORDS:
        return Token("symbol", "^" if text == "**" else text, position)
    if group in ("word", "name"):
        return Token("name", text.strip("`"), position)
    return Token("number" if group == "number" else "text", text, position)


def _skip_space(text: str, start: int) -> int:
    match = _SPACE.match(text, start)
    return match.end() if match else start
