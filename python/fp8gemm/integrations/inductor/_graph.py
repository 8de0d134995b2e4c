"""Reads and adds the nodes of a graph whose tensors are fake, and whose sizes may be symbols."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from fp8gemm._interop.placeholders import Placeholder
from fp8gemm._ir.dtypes import dtype_name

aten = torch.ops.aten
# For a size that depends on data, and so has no example.
_USUAL_SIZE = 1024


class Unserved(Exception):
    """It says why some part of a graph stays Inductor's."""


def fake(node: Any) -> Any:
    return node.meta.get("val")


def is_same(size: Any, other: Any) -> bool:
    """Whether that is so in every call. Unlike ==, it adds no guard."""
    return bool(statically_known_true(size == other))


def is_same_shape(shape: Sequence[Any], other: Sequence[Any]) -> bool:
    return len(shape) == len(other) and all(map(is_same, shape, other))


def named_arguments(node: Any) -> dict[str, Any]:
    """Those of an ATen op, with their defaults."""
    parameters = node.target._schema.arguments
    given = dict(zip((x.name for x in parameters), node.args, strict=False)) | node.kwargs
    return {x.name: given.get(x.name, x.default_value) for x in parameters}


def placeholder(tensor: torch.Tensor) -> Placeholder:
    """With the sizes of the call that is being traced."""

    def example(size: Any) -> int:
        if isinstance(size, int):
            return size
        if size.node.hint is not None:
            return int(size.node.hint)
        return int(size.node.expr.subs(dict.fromkeys(size.node.expr.free_symbols, _USUAL_SIZE)))

    shape, strides = (tuple(map(example, sizes)) for sizes in (tensor.shape, tensor.stride()))
    return Placeholder(shape, strides, dtype_name(tensor.dtype))


def add(target: Callable[..., Any], first: Node, *others: Any) -> Node:
    """A new node at the graph's insertion point, with its fake result."""
    node = first.graph.call_function(target, (first, *others))
    with fake(first).fake_mode:
        node.meta["val"] = target(*torch.fx.map_arg(node.args, fake))
    return node


def mutates(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def erase_unused(node: Node) -> None:
    """Erases it if nothing needs it, and then likewise its operands."""
    if node.op == "call_function" and not (node.users or node._erased or node.is_impure()):
        operands = node.all_input_nodes
        node.graph.erase_node(node)
        for operand in operands:
            erase_unused(operand)


def size_of(node: Node, dimension: int) -> int | Node:
    dimension %= fake(node).ndim
    size = fake(node).shape[dimension]
    return size if isinstance(size, int) else add(aten.sym_size.int, node, dimension)


def reshaped(node: Node, sizes: Sequence[Any]) -> Node:
    return add(aten.reshape.default, node, list(sizes))


def transposed(node: Node) -> Node:
    *outer, rows, columns = range(fake(node).ndim)
    return add(aten.permute.default, node, [*outer, columns, rows])
