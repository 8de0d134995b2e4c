"""Finds the uses of a frozen weight that Dynamo traces without asking `__torch_function__`."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from fp8gemm.nn._checkpoint import is_fp8, is_packed

_PACKAGE = str(Path(__file__).parents[1])
# These take only a shape, a device and a type.
MAKES_ANOTHER = re.compile(r"new_(?!tensor)\w+|\w+_like")


def has_wide_floats(values: object) -> bool:
    tensors = [x for x in tree_leaves(values) if isinstance(x, Tensor)]
    return any(x.is_complex() or (x.is_floating_point() and not is_fp8(x)) for x in tensors)


def watch_graph(kind: type[Tensor], report: Callable[[], None]) -> None:
    """Once Dynamo's current graph is complete, reports if an input of `kind` meets a wide float."""
    from torch._dynamo.symbolic_convert import InstructionTranslator

    def check(module: torch.fx.GraphModule) -> None:
        if _misuses(module.graph, kind):
            report()

    InstructionTranslator.current_tx().output.add_graph_finalizer(check)


def _misuses(graph: torch.fx.Graph, kind: type[Tensor]) -> bool:
    unscaled = set()
    for node in graph.nodes:
        if isinstance(getattr(node.meta.get("grapharg"), "example", None), kind):
            unscaled.add(node)
        elif node.op != "output" and unscaled.intersection(node.all_input_nodes):
            values = [_value(x) for x in (node, *node.all_input_nodes)]
            if _is_unchecked(node) and has_wide_floats(values):
                return True
            if _passes_values_on(node):
                unscaled.add(node)
    return False


def _passes_values_on(node: torch.fx.Node) -> bool:
    results = [x for x in tree_leaves(_value(node)) if isinstance(x, Tensor)]
    is_new = MAKES_ANOTHER.fullmatch(getattr(node.target, "__name__", str(node.target)))
    return not is_new and any(is_fp8(x) or is_packed(x) for x in results)


def _value(node: torch.fx.Node) -> Any:
    return node.meta.get("example_value")


def _is_unchecked(node: torch.fx.Node) -> bool:
    """Our own code and the guard leave a frame in the trace. A subgraph may hold whole layers."""
    has_subgraph = isinstance(node.target, torch._ops.HigherOrderOperator)
    return not has_subgraph and _PACKAGE not in (node.stack_trace or _PACKAGE)
