"""Tensors that another compiler has traced, and that have a layout but no memory yet."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NoReturn

from fp8gemm._interop.frameworks import Allocator, Framework
from fp8gemm._ir.shapes import Shape
from fp8gemm._native.devices import Location


@dataclasses.dataclass(frozen=True, eq=False)
class Placeholder:
    """An op that is called on these checks them, and returns its `Plan` instead of running it."""

    shape: Shape
    strides: Shape
    dtype: str
    # What it stands for.
    value: Any = None

    def stride(self) -> Shape:
        return self.strides

    def data_ptr(self) -> int:
        """It is taken to be aligned."""
        return 0

    def __dlpack__(self) -> NoReturn:
        raise BufferError("a placeholder has no memory")


class Unplaced(Framework):
    location = Location("meta")

    def __init__(self, inputs: Sequence[Placeholder]) -> None:
        # One for each of the plan's inputs.
        self.inputs = inputs

    def allocator(self, dtype: str) -> Allocator:
        return functools.partial(Placeholder, dtype=dtype)
