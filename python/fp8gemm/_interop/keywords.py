"""Checks of the plain values that ops take as keywords."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

from fp8gemm.errors import ArgumentError

_MAX_INT32 = 2**31 - 1
_MAX_FLOAT32 = (2 - 2**-23) * 2**127


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ArgumentError(f"{name} is {value!r}; pass one of {', '.join(map(repr, choices))}")


def check_count(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, int) and 0 < value <= _MAX_INT32):
        raise ArgumentError(f"{name} is {value!r}; pass a positive int below 2**31, or omit it")


def check_number(name: str, value: object, advice: str, above: float = -_MAX_FLOAT32) -> float:
    """It must be finite in FP32."""
    if not isinstance(value, (float, numbers.Real)):
        raise ArgumentError(f"{name} is {value!r}; pass {advice}, not a {type(value).__name__}")
    if not above < float(value) <= _MAX_FLOAT32:
        raise ArgumentError(f"{name} is {value!r}; pass {advice}")
    return float(value)


def check_scale_number(scale: object, scaling: str) -> float:
    number = check_number("scale", scale, "a positive float, or a tensor", 0)
    if scaling != "tensor":
        raise ArgumentError(f"scale is one number, but scaling is {scaling!r}; pass 'tensor'")
    return number


def by_name(names: Sequence[str], values: Sequence[object]) -> dict[str, Any]:
    """As under `torch.compile`, one that is None takes its default."""
    return {name: x for name, x in zip(names, values, strict=False) if x is not None}
