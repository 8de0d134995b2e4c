"""What happens to a matmul's totals before they are stored, and the region of IR that says so."""

from __future__ import annotations

import dataclasses
import math
import struct
from collections.abc import Callable
from typing import Literal, NamedTuple

Activation = Literal["relu", "gelu", "gelu_tanh", "silu", "swiglu"]


class Input(NamedTuple):
    """A tensor that the epilogue reads."""

    # "alpha", "bias", "up_bias", "row_weights" or "residual".
    name: str
    kind: Literal["scalar", "row", "column", "element"]
    mlir_type: str
    per_group: bool = False


class _Block:
    """Appends scalar ops on f32. A number as an operand becomes a constant."""

    def __init__(self, approximate: bool) -> None:
        self.lines: list[str] = []
        self.approximate = approximate

    def define(self, operation: str) -> str:
        self.lines.append(f"%{len(self.lines)} = {operation}")
        return f"%{len(self.lines) - 1}"

    def __call__(self, name: str, *operands: str | float) -> str:
        values = ", ".join(x if isinstance(x, str) else self._constant(x) for x in operands)
        flags = " fastmath<afn>" if self.approximate and name in ("math.tanh", "math.erf") else ""
        return self.define(f"{name} {values}{flags} : f32")

    def _constant(self, value: float) -> str:
        (rounded,) = struct.unpack("f", struct.pack("f", value))
        return self.define(f"arith.constant {rounded:.8e} : f32")


def _relu(op: _Block, x: str) -> str:
    return op("arith.maximumf", x, 0.0)


def _gelu(op: _Block, x: str) -> str:
    half = op("arith.mulf", x, 0.5)
    return op("math.fma", half, op("math.erf", op("arith.mulf", x, math.sqrt(0.5))), half)


def _gelu_tanh(op: _Block, x: str) -> str:
    half, slope = op("arith.mulf", x, 0.5), math.sqrt(2 / math.pi)
    factor = op("math.fma", op("arith.mulf", x, x), 0.044715 * slope, slope)
    return op("math.fma", half, op("math.tanh", op("arith.mulf", x, factor)), half)


def _silu(op: _Block, x: str) -> str:
    if not op.approximate:
        return op("arith.divf", x, op("arith.addf", op("math.exp", op("arith.negf", x)), 1.0))
    # One instruction of the special function unit, instead of two.
    half = op("arith.mulf", x, 0.5)
    return op("math.fma", half, op("math.tanh", half), half)


_ACTIVATIONS: dict[Activation, Callable[[_Block, str], str]] = {
    "relu": _relu,
    "gelu": _gelu,
    "gelu_tanh": _gelu_tanh,
    "silu": _silu,
}


@dataclasses.dataclass(frozen=True)
class Epilogue:
    """`activation(alpha * total + bias) * row_weights + residual`, less whatever is absent."""

    inputs: tuple[Input, ...] = ()
    activation: Activation | None = None
    clamp: float | None = None

    @property
    def is_gated(self) -> bool:
        return self.activation == "swiglu"

    def to_ir(self, *, approximate: bool) -> list[str]:
        """The lines of the region's block, or none if there is nothing to do.

        `approximate` allows the hardware's tanh, whose error only an FP32 result would show.
        """
        if not (self.inputs or self.activation):
            return []
        op = _Block(approximate)
        totals = ["%gate", "%up"] if self.is_gated else ["%total"]
        parameters = [f"{total}: f32" for total in totals]
        values = {}
        for name, _, type_, _ in self.inputs:
            value = f"%{name}_value"
            parameters.append(f"{value}: {type_}")
            values[name] = (
                value if type_ == "f32" else op.define(f"arith.extf {value} : {type_} to f32")
            )

        def scale_and_add(x: str, factor: str, term: str) -> str:
            if factor in values and term in values:
                return op("math.fma", x, values[factor], values[term])
            if factor in values:
                return op("arith.mulf", x, values[factor])
            return op("arith.addf", x, values[term]) if term in values else x

        x = scale_and_add(totals[0], "alpha", "bias")
        if self.is_gated:
            up = scale_and_add(totals[1], "alpha", "up_bias")
            if self.clamp is not None:
                x = op("arith.minimumf", x, self.clamp)
                up = op("arith.maximumf", op("arith.minimumf", up, self.clamp), -self.clamp)
            x = op("arith.mulf", _silu(op, x), up)
        elif self.activation:
            x = _ACTIVATIONS[self.activation](op, x)
        x = scale_and_add(x, "row_weights", "residual")
        body = [f"  {line}" for line in [*op.lines, f"fp8gemm.yield {x}"]]
        return [f"^bb0({', '.join(parameters)}):", *body]
