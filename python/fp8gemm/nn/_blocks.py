"""The blocks of an FP8 weight's scales: finding them, and making them smaller or wider."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from fp8gemm._ir.dtypes import FP8_TYPES, dtype_name
from fp8gemm._ir.shapes import (
    SCALE_BLOCKS,
    WEIGHT_SCALING,
    Scaling,
    accepted_scale_shapes,
    ceil_div,
    is_narrow,
)
from fp8gemm._torch.quantization import dequantize, reference_quantize
from fp8gemm.errors import ArgumentError

E8M0 = torch.float8_e8m0fnu


def find_scaling(shape: Sequence[int], scales: Tensor) -> Scaling | None:
    """Where several fit, as for a small weight, they give each element the same scale."""
    for scaling in (WEIGHT_SCALING, *SCALE_BLOCKS):
        if tuple(scales.shape) in accepted_scale_shapes(tuple(shape), scaling):
            return scaling
    return None


def scaling_of(shape: Sequence[int], scales: Tensor) -> Scaling:
    scaling = find_scaling(shape, scales)
    if scaling is None:
        raise ArgumentError(
            f"scales of shape {list(scales.shape)} do not fit a weight of shape {list(shape)}; "
            f"pass one for each block of {', '.join(SCALE_BLOCKS)}"
        )
    return scaling


def are_powers_of_two(scales: Tensor) -> bool:
    return bool((torch.frexp(scales.float()).mantissa == 0.5).all())


def repeat(scales: Tensor, dimension: int, size: int, old: int | None, new: int | None) -> Tensor:
    """The same scales, for blocks of `new` in a dimension of `size`. None is all of it."""
    if new is None or new == old:
        return scales
    starts = torch.arange(ceil_div(size, new), device=scales.device) * new
    return scales.index_select(dimension, starts // (old or size))


def widen_blocks(
    data: Tensor, scales: Tensor, scaling: Scaling = WEIGHT_SCALING
) -> tuple[Tensor, Tensor, float]:
    """Requantises an FP8 weight whose blocks are 32 or 64 wide, since 128 multiplies faster.

    Any other weight is returned as it is. Scales that are all powers of two stay so, and then only
    values that become subnormal can change.

    Args:
        data: [N, K] or [G, N, K], in E4M3 or E5M2, on any device.
        scales: As for `matmul`'s `b`.
        scaling: The new blocks, which are 128 wide. "1x128" loses least.

    Returns:
        The data, its FP32 scales, and the error: the change's norm, relative to the weight's.
    """
    if dtype_name(data.dtype) not in FP8_TYPES or data.ndim not in (2, 3):
        raise ArgumentError(
            f"the weight is {dtype_name(data.dtype)} of shape {list(data.shape)}, but only FP8 "
            "matrices have blocks to widen; leave any other as it is"
        )
    if not scales.is_floating_point():
        raise ArgumentError(
            f"scales is {dtype_name(scales.dtype)}, but must hold floats; if its bytes are "
            "exponents, pass scales.view(torch.float8_e8m0fnu)"
        )
    wide = [name for name, (_, width) in SCALE_BLOCKS.items() if width and not is_narrow(name)]
    if scaling not in wide:
        raise ArgumentError(f"scaling is {scaling!r}; pass one of {', '.join(map(repr, wide))}")
    old = scaling_of(data.shape, scales)
    if not is_narrow(old):
        return data, scales, 0.0

    power_of_two = are_powers_of_two(scales)
    matrices, norms = [], []
    # One group at a time bounds the FP32 temporaries.
    for pair in zip(data, scales, strict=True) if data.ndim == 3 else [(data, scales)]:
        before = dequantize(pair[0].detach(), pair[1].detach(), old)
        new = reference_quantize(before, scaling, dtype=data.dtype, power_of_two=power_of_two)
        change = dequantize(*new, scaling).sub_(before)
        norms.append(torch.stack([x.norm(dtype=torch.float64) for x in (change, before)]))
        matrices.append(new)
    error, norm = torch.stack(norms).norm(dim=0).tolist()
    new_data, new_scales = (torch.stack(parts) for parts in zip(*matrices, strict=True))
    if data.ndim == 2:
        new_data, new_scales = new_data[0], new_scales[0]
    return new_data, new_scales, error / norm if norm else 0.0
