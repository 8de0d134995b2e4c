"""A linear layer whose weight is a DTensor: each rank multiplies by its own rows or columns."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fp8gemm._ir.shapes import SCALE_BLOCKS, ceil_div
from fp8gemm.errors import ArgumentError
from fp8gemm.nn._blocks import scaling_of
from fp8gemm.nn._checkpoint import packing_of
from fp8gemm.nn._sharding import is_distributed


def parallel_linear(
    multiply: Callable[..., Tensor], x: Any, weight: Any, scales: Any, bias: Any, input_scale: Any
) -> Tensor:
    """`multiply` takes the other arguments as plain tensors."""
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

    is_paired = is_distributed(x) and is_distributed(weight)
    if not is_paired or weight.device_mesh.ndim != 1 or weight.ndim != 2:
        raise ArgumentError(
            "the layer is sharded, which needs an Fp8Linear, a mesh of one dimension and a "
            "DTensor for x, as parallelize_module arranges; with FSDP2, convert and freeze the "
            "model before fully_shard, and call the module that was given to it"
        )
    mesh, (placement,) = weight.device_mesh, weight.placements
    if type(placement) not in (Shard, Replicate):
        raise ArgumentError(
            f"the weight is placed as {placement!r}, but a layer takes Shard or Replicate; use "
            "ColwiseParallel or RowwiseParallel, or leave this layer out with convert(..., where=)"
        )
    cut = next((dim for dim in (0, 1) if placement.is_shard(dim)), None)
    features = Shard(x.ndim - 1)
    layouts: dict[int | None, tuple[Any, ...]] = {
        # Those of x, its gradient, the bias and the result.
        None: (Replicate(), Replicate(), Replicate(), Replicate()),
        0: (Replicate(), Partial(), Shard(0), features),
        1: (features, features, Replicate(), Partial()),
    }
    x_layout, dx_layout, bias_layout, y_layout = layouts[cut]
    shape = (*x.shape[:-1], weight.shape[0])
    x = x.redistribute(mesh, [x_layout]).to_local(grad_placements=[dx_layout])
    if bias is not None:
        bias = bias.redistribute(mesh, [bias_layout]).to_local()
        if cut == 1 and mesh.get_local_rank():
            # The sum over ranks needs the bias once, but each rank needs its gradient.
            bias = bias - bias.detach()
    if scales is not None:
        scales = _replica(scales)
        if cut is not None and mesh.size() > 1:
            scales = _shard_scales(weight, scales, cut, mesh.size(), mesh.get_local_rank())
    input_scale = None if input_scale is None else _replica(input_scale)
    local = weight.to_local() if scales is None else weight.detach().to_local().detach()
    y = multiply(x, local, scales, bias, input_scale)
    stride = tuple(math.prod(shape[i + 1 :]) for i in range(len(shape)))
    return DTensor.from_local(y, mesh, [y_layout], shape=torch.Size(shape), stride=stride)


def _replica(x: Any) -> Tensor:
    replica: Tensor = (x.detach().full_tensor() if is_distributed(x) else x).detach()
    return replica


def _shard_scales(weight: Tensor, scales: Tensor, cut: int, ranks: int, rank: int) -> Tensor:
    """Where the cuts fall inside blocks, the scales are repeated for smaller ones."""
    size, step = weight.shape[cut], ceil_div(weight.shape[cut], ranks)
    if packing := packing_of(weight, scales):
        # The scales are [blocks, N, 1], and a word of the weight holds 8 columns.
        dimension, unit = 1 - cut, 8 if cut else 1
        size, step, block = size * unit, step * unit, SCALE_BLOCKS[packing.scaling][cut]
        choices = [block]
    else:
        dimension, block = cut, SCALE_BLOCKS[scaling_of(weight.shape, scales)][cut]
        if scales.shape[cut] == 1:
            return scales
        choices = [x for x in ((128, 64, 32) if cut else (128, 64, 32, 1)) if x <= (block or x)]
    if block is None:
        return scales
    # It depends on no rank's own start, so that all ranks refuse, or none.
    new = next((x for x in choices if x and step % x == 0), None)
    if new is None:
        raise ArgumentError(
            f"each rank gets {step} of a frozen layer's input features, but its scales can be cut "
            f"only at multiples of {choices[-1]}; use fewer ranks, or ColwiseParallel"
        )
    first, end = (ceil_div(min(size, step * x), new) for x in (rank, rank + 1))
    if new == block:
        return scales.narrow(dimension, first, end - first)
    blocks = torch.arange(first, end, device=scales.device) // (block // new)
    return scales.index_select(dimension, blocks)
