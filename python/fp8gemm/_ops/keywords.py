"""Checks of the plain values that ops take as keywords."""

from __future__ import annotations

import numbers

from fp8gemm.errors import ArgumentError

_MAX_FLOAT32 = (2 - 2**-23) * 2**127


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ArgumentError(f"{name} is {value!r}; pass one of {', '.join(map(repr, choices))}")


def check_number(name: str, value: object, advice: str, above: float = -_MAX_FLOAT32) -> float:
    """It must be finite in FP32."""
    if not (isinstance(value, (float, numbers.Real)) and above < float(value) <= _MAX_FLOAT32):
        raise ArgumentError(f"{name} is {value!r}; pass {advice}")
    return float(value)
