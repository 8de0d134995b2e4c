"""What a compiled function takes and returns, as docs/artifact.md describes it."""

from __future__ import annotations

import bisect
import operator
from collections.abc import Callable, Sequence
from typing import Any

from fp8gemm._ir.shapes import Shape

# An integer, or a list that starts with an operator.
Expression = Any


def _divide(x: int, y: int) -> int:
    """As C does. The runtime refuses a division by zero, in better words."""
    return y and abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


_OPERATORS: dict[str, Callable[..., int]] = {
    **{
        name: getattr(operator, name)
        for name in ["add", "sub", "mul", "xor", "eq", "ne", "lt", "le", "gt", "ge"]
    },
    "and": operator.and_,
    "or": operator.or_,
    "min": min,
    "max": max,
    "div": _divide,
    "rem": lambda x, y: x - y * _divide(x, y),
    "ceildiv": lambda x, y: y and -(-x // y),
    "select": lambda condition, x, y: x if condition else y,
}


def evaluate(expression: Expression, shapes: Sequence[Shape]) -> int:
    """An expression of the arguments' sizes."""
    if isinstance(expression, int):
        return expression
    name, *operands = expression
    if name == "size":
        return int(shapes[operands[0]][operands[1]])
    return int(_OPERATORS[name](*(evaluate(operand, shapes) for operand in operands)))


def choose_m(choices: Sequence[dict[str, Any]], shapes: Sequence[Shape]) -> int:
    """An `expectedM` that gives each matmul its kernel for these shapes, or 0 if there is none.

    It is the same for all shapes that get the same kernels.
    """
    least, most = 1, 2**31
    for choice in choices:
        ends = [0, *choice["ends"]]
        index = bisect.bisect_left(ends, evaluate(choice["m"], shapes), 1, len(ends) - 1)
        least, most = max(least, ends[index - 1] + 1), min(most, ends[index])
    return least if choices and least <= most else 0
