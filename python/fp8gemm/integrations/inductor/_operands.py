"""What the arguments of PyTorch's scaled matmuls mean."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch.fx import Node

from fp8gemm._ir.shapes import SCALE_BLOCK_WIDTH, ceil_div
from fp8gemm.integrations.inductor._graph import (
    Unserved,
    add,
    aten,
    fake,
    is_same,
    named_arguments,
    reshaped,
    transposed,
)

_NAMES = "_scaled_mm", "_scaled_mm_v2", "_scaled_grouped_mm", "_scaled_grouped_mm_v2"
SCALED_MATMULS = {getattr(aten, name).default for name in _NAMES if hasattr(aten, name)}


class Matmul(NamedTuple):
    """The operands as `fp8gemm.matmul` takes them."""

    a: Node
    a_scales: Node
    b: Node
    b_scales: Node
    groups: Node | None
    bias: Node | None
    fast_accum: bool


def read_matmul(node: Node) -> Matmul:
    """Adds the views that this takes."""
    given = named_arguments(node)
    if given.get("scale_result") is not None or given.get("contraction_dim"):
        raise Unserved("it has a scale_result or a contraction_dim")
    if fake(node).itemsize == 1:
        raise Unserved("its result is FP8 with no scales")
    a, b = given["self"], transposed(given["mat2"])
    if "recipe_a" in given:
        scales = [_by_recipe(given, "a", a), _by_recipe(given, "b", b)]
    elif "offs" in given:
        scales = [_by_row(_plain(given["scale_a"]), a), _by_row(_plain(given["scale_b"]), b)]
    else:
        scales = [_by_shape(given["scale_a"], False), _by_shape(given["scale_b"], True)]
    spans_k = all(fake(x).ndim == 0 or is_same(fake(x).shape[-1], 1) for x in scales)
    fast_accum = bool(given["use_fast_accum"]) and spans_k
    return Matmul(a, scales[0], b, scales[1], given.get("offs"), given["bias"], fast_accum)


def _plain(scales: Node) -> Node:
    """Those of other types are for blocks of 16 or 32, and are swizzled."""
    if fake(scales).dtype != torch.float32:
        raise Unserved(f"its scales are {fake(scales).dtype}")
    return scales


def _by_shape(scales: Node, is_transposed: bool) -> Node:
    if is_same(fake(_plain(scales)).numel(), 1):
        return reshaped(scales, [])
    if fake(scales).ndim != 2:
        raise Unserved("its scales are neither one number nor a matrix")
    return transposed(scales) if is_transposed else scales


def _by_row(scales: Node, operand: Node) -> Node:
    if fake(operand).ndim == 2:
        return reshaped(scales, [-1, 1])
    return add(aten.unsqueeze.default, scales, -1)


def _by_recipe(given: dict[str, Any], side: str, operand: Node) -> Node:
    if len(given[f"recipe_{side}"]) != 1 or any(given[f"swizzle_{side}"]):
        raise Unserved("its scales are swizzled, or have several levels")
    scales = _plain(given[f"scale_{side}"][0])
    recipe = torch.nn.functional.ScalingType(given[f"recipe_{side}"][0]).name
    if recipe == "RowWise":
        return _by_row(scales, operand)
    if "offs" not in given:
        if recipe == "TensorWise":
            return reshaped(scales, [])
        if recipe == "BlockWise1x128":
            return scales
        if recipe == "BlockWise128x128" and isinstance(k := fake(operand).shape[-1], int):
            # They are transposed, and padded along K. Other strides may mean another order.
            if not is_same(fake(scales).stride(0), 1):
                raise Unserved("its 128x128 scales are not column-major")
            return add(aten.slice.Tensor, transposed(scales), 1, 0, ceil_div(k, SCALE_BLOCK_WIDTH))
    raise Unserved(
        f"its scales are {recipe}, with groups, a dynamic K or a block that no kernel has"
    )
