"""Puts `fused_matmul` in the place of each scaled matmul that a kernel can compute."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor.virtualized import V
from torch.fx import Graph, Node

from fp8gemm._dispatch.plan import Copy
from fp8gemm.errors import ArgumentError, CompileError
from fp8gemm.integrations.inductor import _op
from fp8gemm.integrations.inductor._consumers import Fold, find_folds
from fp8gemm.integrations.inductor._graph import (
    Unserved,
    add,
    erase_unused,
    fake,
    mutates,
    placeholder,
    reshaped,
    size_of,
)
from fp8gemm.integrations.inductor._operands import SCALED_MATMULS, Matmul, read_matmul

_log = logging.getLogger(__package__)


def replace_matmuls(graph: Graph, can_run_on: Callable[[torch.device], bool]) -> None:
    # What is compiled ahead of time runs without Python.
    if V.aot_compilation is True:
        return
    nodes = [x for x in graph.nodes if x.target in SCALED_MATMULS and can_run_on(fake(x).device)]
    # A matmul moves to its last consumer, where its operands must still have their values.
    end = next(x for x in graph.nodes if x.op == "output" or mutates(x))
    for node in nodes:
        try:
            _replace(node, end)
        except Unserved as reason:
            _log.info("%s is left to PyTorch: %s", node, reason)


def _replace(node: Node, end: Node) -> None:
    with node.graph.inserting_before(node):
        matmul = read_matmul(node)
    folds = find_folds(node, matmul.bias, end, has_padding=bool(matmul.groups))
    *longer, shortest = reversed(folds)
    for fold in longer:
        try:
            return _replace_fold(node, matmul, fold)
        except Unserved as reason:
            _log.info("%s is not folded into %s: %s", fold.last, node, reason)
    return _replace_fold(node, matmul, shortest)


def _replace_fold(node: Node, matmul: Matmul, fold: Fold) -> None:
    last = fold.last
    with node.graph.inserting_before(last):
        arguments: tuple[Any, ...] = (
            *matmul[:5],
            *(
                _as_input(fold.inputs.get(name), kind, matmul.a)
                for name, kind in _op.INPUTS.items()
            ),
            fold.block,
            fold.gated,
            fake(last).dtype,
            matmul.fast_accum,
            not isinstance(fake(matmul.a).shape[-1], int),
        )
        _check_is_served(arguments)
        result = add(_op.FUSED_MATMUL, *arguments)
        result.meta |= {
            key: node.meta[key] for key in ("custom", "stack_trace") if key in node.meta
        }
        if fold.outer_sizes is not None:
            result = reshaped(result, [*fold.outer_sizes, size_of(result, -1)])
    last.replace_all_uses_with(result)
    _log.info("%s runs on fp8gemm, up to %s", node, last)
    erase_unused(last)


def _as_input(tensor: Node | None, kind: str, a: Node) -> Node | None:
    if tensor is None:
        return None
    if kind in ("scalar", "column"):
        return reshaped(tensor, [-1] if kind == "column" else [])
    rows = [size_of(a, dimension) for dimension in range(fake(a).ndim - 1)]
    return reshaped(tensor, rows if kind == "row" else [*rows, size_of(tensor, -1)])


def _check_is_served(arguments: tuple[Any, ...]) -> None:
    """Plans and compiles the call that is being traced, so that the rules are the op's own."""
    try:
        plan = _op.run(*(placeholder(fake(x)) if isinstance(x, Node) else x for x in arguments))
        if copy := next((step for step in plan.record if isinstance(step, Copy)), None):
            raise Unserved(f"{copy.source.name} would be copied on every call")
        for launch in plan.launches:
            _ = launch.kernel.artifact
    except (ArgumentError, CompileError) as error:
        raise Unserved(error) from None
