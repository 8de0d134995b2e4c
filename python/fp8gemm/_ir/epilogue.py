"""What happens to a matmul's accumulator before it is stored, as a region of IR."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import math
import struct
from collections.abc import Callable
from typing import Literal, NamedTuple

Activation = Literal["relu", "relu2", "gelu", "gelu_tanh", "silu", "swiglu", "geglu", "swiglu_oai"]
# Under these, B holds gate rows and then as many up rows.
GATED_ACTIVATIONS: tuple[Activation, ...] = ("swiglu", "geglu", "swiglu_oai")
InputKind = Literal["scalar", "row", "column", "element"]


class Input(NamedTuple):
    """A tensor that the epilogue reads."""

    # "alpha", "bias", "up_bias", "row_weights" or "residual".
    name: str
    kind: InputKind
    mlir_type: str
    per_group: bool = False


class Block:
    """Appends scalar ops on f32. A number as an operand becomes a constant."""

    def __init__(self, approximate: bool) -> None:
        self.lines: list[str] = []
        self.approximate = approximate

    def define(self, operation: str) -> str:
        self.lines.append(f"%{len(self.lines)} = {operation}")
        return f"%{len(self.lines) - 1}"

    def __call__(self, name: str, *operands: str | float) -> str:
        values = ", ".join(x if isinstance(x, str) else self.constant(x) for x in operands)
        flags = " fastmath<afn>" if self.approximate and name in ("math.tanh", "math.erf") else ""
        return self.define(f"{name} {values}{flags} : f32")

    def constant(self, value: float) -> str:
        rounded = ctypes.c_float(value).value
        if not math.isfinite(rounded):
            return self.define(f"arith.constant 0x{struct.pack('>f', rounded).hex()} : f32")
        return self.define(f"arith.constant {rounded:.8e} : f32")


def _gelu(op: Block, half: str) -> str:
    return op("math.fma", half, op("math.erf", op("arith.mulf", half, math.sqrt(2))), half)


def _gelu_tanh(op: Block, half: str) -> str:
    slope = 2 * math.sqrt(2 / math.pi)
    factor = op("math.fma", op("arith.mulf", half, half), 4 * 0.044715 * slope, slope)
    return op("math.fma", half, op("math.tanh", op("arith.mulf", half, factor)), half)


def _swish(op: Block, half: str, slope: float = 1) -> str:
    """x * sigmoid(slope * x)."""
    if op.approximate:
        # One instruction of the special function unit, instead of two.
        steep = half if slope == 1 else op("arith.mulf", half, slope)
        return op("math.fma", half, op("math.tanh", steep), half)
    power = op("math.exp", op("arith.mulf", half, -2 * slope))
    return op("arith.divf", half, op("math.fma", power, 0.5, 0.5))


# Each takes x / 2: the multiply-add that applies alpha and the bias can halve at no extra cost.
_SMOOTH: dict[Activation | None, Callable[[Block, str], str]] = {
    "gelu": _gelu,
    "gelu_tanh": _gelu_tanh,
    "silu": _swish,
    "swiglu": _swish,
    "geglu": _gelu_tanh,
    "swiglu_oai": functools.partial(_swish, slope=1.702),
}


@dataclasses.dataclass(frozen=True)
class Epilogue:
    """`activation(alpha * accumulator + bias) * row_weights + residual`; each step is optional."""

    inputs: tuple[Input, ...] = ()
    activation: Activation | None = None
    clamp: float | None = None

    @property
    def is_gated(self) -> bool:
        return self.activation in GATED_ACTIVATIONS

    def to_ir(self, *, approximate: bool) -> list[str]:
        """The lines of the region's block, or none if there is nothing to do.

        `approximate` allows the hardware's tanh, whose error only an FP32 result would show.
        """
        if not (self.inputs or self.activation):
            return []
        op = Block(approximate)
        accumulators = ["%gate", "%up"] if self.is_gated else ["%accumulator"]
        parameters = [f"{name}: f32" for name in accumulators]
        values = {}
        for name, _, type_, _ in self.inputs:
            value = f"%{name}_value"
            parameters.append(f"{value}: {type_}")
            values[name] = (
                value if type_ == "f32" else op.define(f"arith.extf {value} : {type_} to f32")
            )

        def scale_and_add(x: str, factor: str | float | None, term: str | None) -> str:
            if factor and term:
                return op("math.fma", x, factor, term)
            if factor:
                return op("arith.mulf", x, factor)
            return op("arith.addf", x, term) if term else x

        alpha, bias = values.get("alpha"), values.get("bias")
        if smooth := _SMOOTH.get(self.activation):
            factor = op("arith.mulf", alpha, 0.5) if alpha else 0.5
            half = scale_and_add(accumulators[0], factor, bias and op("arith.mulf", bias, 0.5))
            if self.clamp is not None:
                half = op("arith.minimumf", half, self.clamp / 2)
            x = smooth(op, half)
        else:
            x = scale_and_add(accumulators[0], alpha, bias)
        if self.activation in ("relu", "relu2"):
            x = op("arith.maximumf", x, 0.0)
        if self.activation == "relu2":
            x = op("arith.mulf", x, x)
        if self.is_gated:
            up = scale_and_add(accumulators[1], alpha, values.get("up_bias"))
            if self.clamp is not None:
                up = op("arith.maximumf", op("arith.minimumf", up, self.clamp), -self.clamp)
            if self.activation == "swiglu_oai":
                up = op("arith.addf", up, 1.0)
            x = op("arith.mulf", x, up)
        x = scale_and_add(x, values.get("row_weights"), values.get("residual"))
        body = [f"  {line}" for line in [*op.lines, f"fp8gemm.yield {x}"]]
        return [f"^bb0({', '.join(parameters)}):", *body]
