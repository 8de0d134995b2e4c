"""The elementwise ops that are left after Inductor's decompositions, as scalar IR."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from fp8gemm._ir.epilogue import Block
from fp8gemm.integrations.inductor._graph import Unserved, aten, fake

# It gives the value of an argument, which is a node or a number.
_Read = Callable[..., str]
# It takes an op's arguments by name, and gives its value.
_Write = Callable[[Block, _Read, dict[str, Any]], str]


def _plain(name: str) -> _Write:
    return lambda op, read, given: op(name, *map(read, given.values()))


def _sum(name: str) -> _Write:
    def write(op: Block, read: _Read, given: dict[str, Any]) -> str:
        term = read(given["other"])
        if given["alpha"] != 1:
            term = op("arith.mulf", term, read(given["alpha"]))
        return op(name, read(given["self"]), term)

    return write


def _divide(op: Block, dividend: str, divisor: str) -> str:
    """The quick division is off by two units in FP32's last place, as Triton's is."""
    flags = " fastmath<afn>" if op.approximate else ""
    return op.define(f"arith.divf {dividend}, {divisor}{flags} : f32")


def _sigmoid(op: Block, read: _Read, given: dict[str, Any]) -> str:
    power = op("math.exp", op("arith.negf", read(given["self"])))
    return _divide(op, read(1), op("arith.addf", power, 1))


def _power(op: Block, read: _Read, given: dict[str, Any]) -> str:
    if given["exponent"] not in (2, 3):
        raise Unserved("a power is neither a square nor a cube")
    x = read(given["self"])
    square = op("arith.mulf", x, x)
    return square if given["exponent"] == 2 else op("arith.mulf", square, x)


def _compare(predicate: str) -> _Write:
    def write(op: Block, read: _Read, given: dict[str, Any]) -> str:
        left, right = given["self"], given["other"]
        # PyTorch first rounds a number, or a tensor of one, to the other side's type.
        if isinstance(right, (int, float)):
            right = torch.tensor(right, dtype=torch.float64).to(fake(left).dtype).item()
        elif getattr(fake(right), "dtype", None) != fake(left).dtype:
            raise Unserved("a comparison has two types")
        return op.define(f"arith.cmpf {predicate}, {read(left)}, {read(right)} : f32")

    return write


def _select(op: Block, read: _Read, given: dict[str, Any]) -> str:
    condition = read(given["condition"], is_condition=True)
    return op("arith.select", condition, read(given["self"]), read(given["other"]))


def _convert(op: Block, read: _Read, given: dict[str, Any]) -> str:
    """Whoever reads the result rounds it."""
    if given["dtype"] == torch.bool:
        raise Unserved("a value is converted to bool")
    return read(given["a"])


SCALAR_OPS: dict[object, _Write] = {
    torch.ops.prims.convert_element_type.default: _convert,
    aten.add.Tensor: _sum("arith.addf"),
    aten.sub.Tensor: _sum("arith.subf"),
    aten.mul.Tensor: _plain("arith.mulf"),
    aten.div.Tensor: lambda op, read, given: _divide(op, *map(read, given.values())),
    aten.reciprocal.default: lambda op, read, given: _divide(op, read(1), read(given["self"])),
    aten.neg.default: _plain("arith.negf"),
    aten.abs.default: _plain("math.absf"),
    aten.maximum.default: _plain("arith.maximumf"),
    aten.minimum.default: _plain("arith.minimumf"),
    aten.clamp_min.default: _plain("arith.maximumf"),
    aten.clamp_max.default: _plain("arith.minimumf"),
    aten.relu.default: lambda op, read, given: op("arith.maximumf", read(given["self"]), 0),
    aten.exp.default: _plain("math.exp"),
    aten.erf.default: _plain("math.erf"),
    aten.tanh.default: _plain("math.tanh"),
    aten.sqrt.default: _plain("math.sqrt"),
    aten.rsqrt.default: _plain("math.rsqrt"),
    aten.sigmoid.default: _sigmoid,
    aten.pow.Tensor_Scalar: _power,
    aten.where.self: _select,
    **{
        overload: _compare(f"o{name}")
        for name in ("lt", "le", "gt", "ge", "eq")
        for overload in (getattr(aten, name).Scalar, getattr(aten, name).Tensor)
    },
}
