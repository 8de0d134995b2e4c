"""Writes the elementwise consumers of a matmul as its epilogue, keeping every rounding."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from fp8gemm._interop.layout import row_major
from fp8gemm._ir.dtypes import WIDE_FLOAT_TYPES, dtype_name, mlir_type
from fp8gemm._ir.epilogue import Block
from fp8gemm.integrations.inductor._graph import (
    Unserved,
    aten,
    fake,
    is_same,
    is_same_shape,
    named_arguments,
    placeholder,
)
from fp8gemm.integrations.inductor._op import INPUTS
from fp8gemm.integrations.inductor._scalar_ops import SCALAR_OPS

_VIEWS = aten.view.default, aten.reshape.default, aten._unsafe_view.default
_CONVERT = torch.ops.prims.convert_element_type.default
# The tensor cores wait for an epilogue, so a longer one is better off in a kernel of its own.
_MAX_LINES = 64


class Fold(NamedTuple):
    """An epilogue that computes `last`."""

    last: Node
    # The region's block, or "" if it would do nothing.
    block: str
    # By their names in INPUTS.
    inputs: dict[str, Node]
    gated: bool
    # All but the last size of `last`, if it is a view.
    outer_sizes: list[Any] | None


def find_folds(matmul: Node, bias: Node | None, end: Node, *, has_padding: bool) -> list[Fold]:
    """Every way to fold its consumers that come before `end`, from none of them to the most."""
    writer = _Writer(matmul, bias)
    folds = [writer.finish(matmul)]
    waiting = dict.fromkeys(matmul.users)
    with contextlib.suppress(Unserved):
        while waiting and (node := min(waiting)) < end:
            # Rows of no group skip the epilogue, so it cannot be what masks them.
            if has_padding and node.target == aten.where.self:
                break
            writer.add_consumer(node)
            del waiting[node]
            is_only_result = not waiting
            waiting |= dict.fromkeys(node.users)
            if is_only_result and _is_worth_storing(node, matmul):
                folds.append(writer.finish(node))
    return folds


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and dtype_name(value.dtype) in WIDE_FLOAT_TYPES


def _is_worth_storing(node: Node, matmul: Node) -> bool:
    """Inductor keeps a widened value in registers, unless the graph returns it."""
    if not _is_float(value := fake(node)):
        return False
    layout = placeholder(value)
    steps = zip(layout.shape, layout.strides, row_major(layout.shape), strict=True)
    return all(size == 1 or stride == dense for size, stride, dense in steps) and (
        value.itemsize <= fake(matmul).itemsize or all(x.op == "output" for x in node.users)
    )


class _Writer:
    def __init__(self, matmul: Node, bias: Node | None) -> None:
        self._result = fake(matmul)
        self._width = self._result.shape[-1]
        self._block = Block(approximate=self._result.dtype != torch.float32)
        self._inputs: dict[str, Node] = {}
        self._gated = False
        # The value in FP32 of the matmul and each consumer, before it is rounded to their type.
        self._exact = {matmul: "%accumulator"}
        self._outer_sizes: dict[Node, list[Any] | None] = {matmul: None}
        # The value of any node, as its users see it.
        self._values: dict[Node, str] = {}
        if bias:
            if not is_same(fake(bias).numel(), self._width):
                raise Unserved("its bias is not one row")
            term = self._read_input(bias, "column")
            self._exact[matmul] = self._block("arith.addf", "%accumulator", term)

    def finish(self, last: Node) -> Fold:
        inputs = {name: self._inputs[name] for name in INPUTS if name in self._inputs}
        parameters = ["%accumulator: f32", *["%up: f32"] * self._gated]
        parameters += [f"%{name}_value: {_type_of(node)}" for name, node in inputs.items()]
        body = [*self._block.lines, f"fp8gemm.yield {self._exact[last]}"]
        # Inductor prints a node's arguments in comments, which a second line would escape from.
        block = " ".join([f"^bb0({', '.join(parameters)}):", *body])
        is_needed = self._block.lines or self._gated
        return Fold(last, block if is_needed else "", inputs, self._gated, self._outer_sizes[last])

    def add_consumer(self, node: Node) -> None:
        sources = [x for x in node.all_input_nodes if x in self._exact]
        source = sources[0]
        self._outer_sizes[node] = self._outer_sizes[source]
        if node.target in _VIEWS and is_same_shape(fake(node).shape[-1:], [self._width]):
            if not is_same(fake(source).shape[-1], self._width):
                raise Unserved("a view moves columns")
            self._exact[node] = self._exact[source]
            self._outer_sizes[node] = list(named_arguments(node).popitem()[1][:-1])
        elif half := self._half_of_columns(node, source):
            self._exact[node] = half
            self._gated, self._width = True, self._result.shape[-1] // 2
        elif node.target in SCALAR_OPS and all(self._lines_up(x, node) for x in sources):
            self._exact[node] = self._compute(node)
        else:
            raise Unserved(f"{node.target} is not elementwise")
        if len(self._block.lines) > _MAX_LINES:
            raise Unserved("the epilogue is too long")

    def _lines_up(self, source: Node, node: Node) -> bool:
        shape = fake(node).shape
        return is_same_shape(fake(source).shape, shape) and is_same(shape[-1], self._width)

    def _half_of_columns(self, node: Node, source: Node) -> str | None:
        """The accumulator of a gated matmul that `node` stands for, if any."""
        halves, n = ("%accumulator", "%up"), self._result.shape[-1]
        if node.target == operator.getitem:
            return halves[node.args[1]]  # type: ignore[index]
        is_cut = node.target in (
            aten.split.Tensor,
            aten.split_with_sizes.default,
            aten.slice.Tensor,
        )
        # An input for each column would be as wide as both halves.
        is_whole = self._exact[source] == halves[0] and (self._gated or not self._inputs)
        if not (is_cut and is_whole and isinstance(n, int) and is_same(fake(source).shape[-1], n)):
            return None
        given = named_arguments(node)
        parts = [fake(node)] if node.target == aten.slice.Tensor else fake(node)
        if given["dim"] not in (-1, parts[0].ndim - 1):
            return None
        if given.get("step", 1) != 1 or not all(is_same(2 * x.shape[-1], n) for x in parts):
            return None
        return {0: halves[0], n // 2: halves[1]}.get(given.get("start") or 0)

    def _compute(self, node: Node) -> str:
        value = fake(node)
        if not (_is_float(value) or value.dtype == torch.bool):
            raise Unserved(f"{node} is {value.dtype}")
        write: Callable[..., str] = SCALAR_OPS[node.target]
        return write(self._block, self._read, named_arguments(node))

    def _read(self, operand: Any, *, is_condition: bool = False) -> str:
        if isinstance(operand, (int, float)) and not is_condition:
            return self._block.constant(operand)
        if not isinstance(operand, Node) or not isinstance(value := fake(operand), torch.Tensor):
            raise Unserved(f"{operand} is neither a number nor a tensor")
        if not (value.dtype == torch.bool if is_condition else _is_float(value)):
            raise Unserved(f"{operand} is {value.dtype}")
        if operand not in self._values:
            if operand in self._exact:
                self._values[operand] = self._round(self._exact[operand], operand)
            else:
                self._values[operand] = self._read_from_outside(operand)
        return self._values[operand]

    def _round(self, exact: str, node: Node) -> str:
        if fake(node).itemsize != 2:
            return exact
        narrow = self._block.define(f"arith.truncf {exact} : f32 to {_type_of(node)}")
        rounded = self._block.define(f"arith.extf {narrow} : {_type_of(node)} to f32")
        if fake(node).dtype != torch.float16:
            return rounded
        # Inductor would keep the value in FP32, where it does not overflow.
        fits = self._block.define(f"math.isfinite {rounded} : f32")
        return self._block("arith.select", fits, rounded, exact)

    def _read_from_outside(self, node: Any) -> str:
        """What Inductor would compute in its consumer's kernel is computed here, and not stored."""
        value = fake(node)
        if node.target == aten.full.default and _is_float(value):
            return self._round(self._read(node.args[1]), node)
        if node.target == aten.expand.default:
            return self._read(node.args[0], is_condition=value.dtype == torch.bool)
        source = fake(node.args[0]) if node.target == _CONVERT else None
        if source is not None and _is_float(source) and source.itemsize < value.itemsize:
            return self._read(node.args[0])
        kind = self._kind_of(value)
        is_wide = kind == "element" and value.itemsize > self._result.itemsize
        is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
        if value.dtype == torch.bool or (is_wide and is_pointwise):
            if node.target not in SCALAR_OPS or len(self._block.lines) > _MAX_LINES:
                raise Unserved(f"{node} would have to be stored")
            return self._round(self._compute(node), node)
        return self._read_input(node, kind)

    def _kind_of(self, value: torch.Tensor) -> str:
        """It is known to broadcast to a view of the result."""
        rows = math.prod(value.shape[:-1])
        has_columns = value.ndim > 0 and not is_same(value.shape[-1], 1)
        if is_same(rows, 1):
            return "column" if has_columns else "scalar"
        if is_same(rows, math.prod(self._result.shape[:-1])):
            return "element" if has_columns else "row"
        raise Unserved("an operand varies with only some dimensions of the rows")

    def _read_input(self, node: Node, kind: str) -> str:
        name = next((x for x in INPUTS if INPUTS[x] == kind and x not in self._inputs), None)
        if name is None or fake(node).device != self._result.device or not _is_float(fake(node)):
            raise Unserved(f"a kernel cannot read {node}")
        self._inputs[name] = node
        value, type_ = f"%{name}_value", _type_of(node)
        return (
            value if type_ == "f32" else self._block.define(f"arith.extf {value} : {type_} to f32")
        )


def _type_of(node: Node) -> str:
    return mlir_type(dtype_name(fake(node).dtype))
