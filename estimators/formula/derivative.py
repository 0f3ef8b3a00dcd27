"""Exact derivatives of expressions, as expressions."""

from collections.abc import Callable, Mapping

from estimators.formula.syntax import Binary, Call, Group, Literal, Node, Sum, Unary, constant

ZERO, ONE = Literal(0), Literal(1)
# From a call and its argument, the derivative in that argument.
_SLOPES: Mapping[str, Callable[[Call, Node], Node]] = {
    "exp": lambda call, x: call,
    "abs": lambda call, x: Call("sign", (x,)),
    "log1p": lambda call, x: _ratio(ONE, total([("+", ONE), ("+", x)])),
    "asinh": lambda call, x: _ratio(ONE, Call("sqrt", (total([("+", ONE), ("+", product(x, x))]),))),
    "sin": lambda call, x: Call("cos", (x,)),
    "cos": lambda call, x: Unary("-", Call("sin", (x,))),
    "lgamma": lambda call, x: Call("polygamma", (x, ZERO)),
    "polygamma": lambda call, x: Call("polygamma", (x, Literal(int(constant(call.argument(1)) or 0) + 1))),
    "normal_cdf": lambda call, x: Call("normal_pdf", (x,)),
    "normal_pdf": lambda call, x: product(Unary("-", x), call),
    "normal_quantile": lambda call, x: _ratio(ONE, Call("normal_pdf", (call,))),
    "log_normal_cdf": lambda call, x: Call("inverse_mills", (x,)),
    "inverse_mills": lambda call, x: product(Unary("-", call), total([("+", x), ("+", call)])),
}


def derivative(node: Node, variable: Node) -> Node:
    """Returns `ZERO` itself where the node does not move with the variable.

    The variable is a name or a lag. Conditions and steps are flat. A lag is a variable of its own, so D(x) has
    slope one.
    """
    if node == variable:
        return ONE
    match node:
        case Group(inner) | Unary("+", inner):
            return derivative(inner, variable)
        case Unary("-", operand):
            return total([("-", derivative(operand, variable))])
        case Sum(parts):
            return total([(sign, derivative(part, variable)) for sign, part in parts])
        case Binary("*" | "/" | "^" as operator, left, right):
            return _binary(operator, left, right, derivative(left, variable), derivative(right, variable))
        case Binary("%", left, right):
            whole = Call("floor", (Binary("/", left, right),))
            return total([("+", derivative(left, variable)), ("-", product(whole, derivative(right, variable)))])
        case Call("least" | "greatest" | "coalesce" as function, (first, *others)) if first is not None:
            rest = Call(function, tuple(others)) if len(others) > 1 else others[0]
            assert rest is not None
            passed = Binary(">" if function == "least" else "<", first, rest)
            test = Call("is_missing", (first,)) if function == "coalesce" else passed
            return derivative(Call("ifelse", (test, rest, first)), variable)
        case Call("ifelse", (test, yes, no)) if yes is not None and no is not None:
            slopes = derivative(yes, variable), derivative(no, variable)
            return ZERO if slopes == (ZERO, ZERO) else Call("ifelse", (test, *slopes))
        case Call("I" | "D"):
            return derivative(node.first, variable)
        case Call("log"):
            return _ratio(derivative(node.first, variable), node.first)
        case Call("sqrt"):
            return _ratio(derivative(node.first, variable), product(Literal(2), node))
        case Call(function) if function in _SLOPES:
            return product(_SLOPES[function](node, node.first), derivative(node.first, variable))
    return ZERO


def _binary(operator: str, left: Node, right: Node, left_slope: Node, right_slope: Node) -> Node:
    if operator == "*":
        return total([("+", product(left_slope, right)), ("+", product(left, right_slope))])
    if operator == "/":
        through_right = _ratio(product(left, right_slope), Binary("^", right, Literal(2)))
        return total([("+", _ratio(left_slope, right)), ("-", through_right)])
    if isinstance(right, Literal) and not isinstance(right.value, str):
        lowered = left if right.value == 2 else Binary("^", left, Literal(right.value - 1))
    else:
        lowered = Binary("^", left, Sum((("+", right), ("-", ONE))))
    # At a base of zero, a^b log(a) tends to zero.
    log_base = Call("ifelse", (Binary("==", left, ZERO), ZERO, Call("log", (left,))))
    through_base = product(product(right, lowered), left_slope)
    through_exponent = product(product(Binary("^", left, right), log_base), right_slope)
    return total([("+", through_base), ("+", through_exponent)])


def total(parts: list[tuple[str, Node]]) -> Node:
    kept = [(sign, part) for sign, part in parts if part != ZERO]
    if not kept:
        return ZERO
    sign, first = kept[0]
    first = Unary("-", first) if sign == "-" else first
    return first if len(kept) == 1 else Sum((("+", first), *kept[1:]))


def product(left: Node, right: Node) -> Node:
    if ZERO in (left, right):
        return ZERO
    return right if left == ONE else left if right == ONE else Binary("*", left, right)


def _ratio(top: Node, bottom: Node) -> Node:
    return ZERO if top == ZERO else Binary("/", top, bottom)
