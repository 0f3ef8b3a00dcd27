"""One precedence-climbing parser for formulas, filters, hypotheses and simulated processes."""

import re
from collections.abc import Mapping

from estimators.data.dialects import function_advice
from estimators.errors import InvalidFormula, LimitExceeded
from estimators.formula.functions import BY, FUNCTIONS, Signature
from estimators.formula.syntax import (
    BY_SIGN,
    COMPARISONS,
    SLOPES,
    Binary,
    Call,
    Group,
    Items,
    Literal,
    Name,
    Node,
    Sum,
    Unary,
)
from estimators.formula.tokens import NameFinder, Token, syntax_error, tokenize
from estimators.runtime.budget import current_budget

MAX_CHARACTERS = 100_000

# R's precedence. `not` binds at 3 and a sign at 8.
_BINDING = {
    "or": 1,
    "and": 2,
    "in": 4,
    **dict.fromkeys(COMPARISONS, 4),
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "%": 6,
    ":": 7,
    "^": 9,
}
_SYNONYMS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "%%": "%"}
_MENDS = {
    "=": "Write '==' to compare.",
    "~": "Write '!=' for 'not equal'. A formula has one '~', and a second before its instruments.",
    ")": "Remove it, or open it with '('.",
    "[": "A list in brackets follows 'in', as in: year in [1980, 1990]. Slopes, as in state[year], go after '|'.",
}
_OF_A_ROW = {
    "min": "Write least(a, b) for the smaller in each row, or min(x, by=group).",
    "max": "Write greatest(a, b) for the larger in each row, or max(x, by=group).",
}


class Parser:
    """Reads expressions one after another; the caller takes the separators between them (`~`, `|`, `=`, `,`).

    `|` is a separator only in a `formula`, and outside all brackets. Elsewhere it means `or`.
    """

    def __init__(
        self,
        text: str,
        functions: Mapping[str, Signature] = FUNCTIONS,
        find_name: NameFinder | None = None,
        *,
        formula: bool = False,
    ) -> None:
        if len(text) > MAX_CHARACTERS:
            raise LimitExceeded(f"The expression passes the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
        self._tokens = tokenize(text, find_name)
        self._functions = functions
        self._index = 0
        self._depth = 0
        self._bar_separates = formula
        self._slopes = False

    @property
    def token(self) -> Token:
        return self._tokens[self._index]

    def accept(self, symbol: str) -> bool:
        """Step over `symbol` if it comes next."""
        found = self._symbol == symbol
        self._index += found
        return found

    def expect(self, symbol: str, mend: str) -> None:
        if not self.accept(symbol):
            raise self._unexpected(mend)

    def finish(self) -> None:
        if self.token.kind != "end":
            raise self._unexpected("Join the parts with an operator, or put a name with spaces in `backticks`.")

    def effects(self) -> Node:
        """An expression in which a name may have slopes: `state[year]`."""
        self._slopes = True
        node = self.expression()
        self._slopes = False
        return node

    def expression(self, floor: int = 0) -> Node:
        """The longest expression whose operators bind more tightly than `floor`."""
        depth = self._depth
        self._deepen()
        left = self._operand()
        while (binding := _BINDING.get(operator := self._symbol, 0)) > floor:
            self._deepen()
            if binding == _BINDING["+"]:
                left = self._sum(left)
                continue
            _, text, position = self.token
            self._index += 1
            # A power groups from the right, and its exponent may have a sign.
            right = self._items() if operator == "in" else self.expression(7 if operator == "^" else binding)
            if text[0] == "|" and (isinstance(left, Sum | Literal)):
                mend = "There are no random effects in a formula. Absorb the group after '|', or use /v1/panel."
                raise syntax_error("'|' joins no two conditions", position, mend)
            left = Binary(operator, left, right, position=position, typed=text)
            if binding == _BINDING["in"] == _BINDING.get(self._symbol):
                raise syntax_error("Comparisons are chained", self.token.position, "Write 'a < b and b < c'.")
        self._depth = depth
        return left

    @property
    def _symbol(self) -> str:
        token = self._tokens[self._index]
        if token.kind != "symbol":
            return ""
        return token.text if self._bar_separates and token.text == "|" else _SYNONYMS.get(token.text, token.text)

    def _bracketed(self) -> Node:
        outer, self._bar_separates, self._slopes = (self._bar_separates, self._slopes), False, False
        node = self.expression()
        self._bar_separates, self._slopes = outer
        return node

    def _deepen(self) -> None:
        self._depth += 1
        limit = current_budget().nesting
        if self._depth > limit:
            raise LimitExceeded(
                f"The expression nests past the limit of {limit} levels (max_formula_nesting). Simplify it.",
                position=self.token.position,
            )

    def _sum(self, first: Node) -> Sum:
        parts = [("+", first)]
        while (sign := self._symbol) in ("+", "-"):
            self._index += 1
            parts.append((sign, self.expression(_BINDING["+"])))
        return Sum(tuple(parts), position=first.position)

    def _operand(self) -> Node:
        kind, text, position = self.token
        symbol = self._symbol
        if kind == "end" or (kind == "symbol" and symbol not in ("(", "-", "+", "not")):
            raise self._unexpected("A name, a number or '(' belongs here.")
        self._index += 1
        if kind == "number":
            return Literal(int(text) if text.isdigit() and len(text) < 300 else float(text), text, position=position)
        if kind == "text":
            return Literal(text[1:-1].replace(text[0] * 2, text[0]), text, position=position)
        if kind == "name":
            node = self._call(text, position) if self.accept("(") else Name(text, position=position)
            sloped = self._slopes and self._symbol == "["
            return Binary(SLOPES, node, self._items(), position=position) if sloped else node
        if text == "(":
            inner = self._bracketed()
            self.expect(")", f"Close the '(' at position {position}.")
            return Group(inner, position=position)
        return Unary(symbol, self.expression(3 if symbol == "not" else 8), position=position, typed=text)

    def _items(self, mend: str = "Write a list in brackets, as in: year in [1980, 1990].") -> Items:
        position = self.token.position
        self.expect("[", mend)
        items = [self._bracketed()]
        while self.accept(","):
            items.append(self._bracketed())
        self.expect("]", "Close the list with ']'.")
        return Items(tuple(items), position=position)

    def _call(self, function: str, position: int) -> Call:
        if function not in self._functions:
            raise self._unknown_function(function, position)
        parameters, required, variadic = self._functions[function]
        usage = _usage(function, self._functions[function])
        bound: dict[int, Node] = {}
        while not self.accept(")"):
            if bound:
                self.expect(",", f"Close the '(' of {function} at position {position}.")
            token, slot = self.token, len(bound)
            if token.kind == "name" and self._tokens[self._index + 1][:2] == ("symbol", "="):
                if token.text not in parameters:
                    raise syntax_error(f"{function}() has no argument '{token.text}'", token.position, usage)
                slot = parameters.index(token.text)
                self._index += 2
            elif parameters[slot : slot + 1] == (BY,):
                raise syntax_error(
                    f"{function}() has too many arguments", token.position, _OF_A_ROW.get(function, usage)
                )
            if (slot >= len(parameters) and not variadic) or slot in bound:
                raise syntax_error(f"{function}() has too many arguments", token.position, usage)
            bound[slot] = self._argument(parameters[min(slot, len(parameters) - 1)])
        if any(slot not in bound for slot in range(required)):
            raise syntax_error(f"{function}() lacks an argument", position, usage)
        arguments = tuple(bound.get(slot) for slot in range(max(bound, default=-1) + 1))
        if function == "ln":
            return Call("log", arguments, position=position, typed=function)
        return Call("C" if function == "factor" else function, arguments, position=position)

    def _argument(self, parameter: str) -> Node:
        if parameter == "breaks":
            return self._items("Write the breaks as a list, as in: cut(age, [18, 30, 65]).")
        node = self._bracketed()
        return Unary(BY_SIGN, node, position=node.position) if parameter == BY else node

    def _unknown_function(self, function: str, position: int) -> InvalidFormula:
        mend = function_advice(function, self._functions)
        if self.token.kind == "name":
            mend = re.sub(r"\bx\b", lambda _: self.token.text[:80], mend)
        return syntax_error(f"Unknown function '{function}'", position, mend)

    def _unexpected(self, mend: str) -> InvalidFormula:
        kind, text, position = self.token
        if kind == "end":
            return syntax_error("The text ends too early", position, mend)
        return syntax_error(f"Unexpected '{text[:80]}'", position, _MENDS.get(self._symbol, mend))


def _usage(function: str, signature: Signature) -> str:
    parameters = [f"{BY}=group" if name == BY else name for name in signature.parameters]
    return f"Write {function}({', '.join([*parameters, '...'] if signature.variadic else parameters)})."


def parse_expression(text: str, functions: Mapping[str, Signature] = FUNCTIONS) -> Node:
    parser = Parser(text, functions)
    node = parser.expression()
    parser.finish()
    return node
