"""What `fp8gemm.quantize` computes, bit for bit, in PyTorch on any device."""

from __future__ import annotations

import math

import torch
from torch.nn.functional import pad

from fp8gemm._ir.shapes import MIN_AMAX, SCALE_BLOCKS, Scaling, scale_shape


def reference_quantize(
    x: torch.Tensor,
    scaling: Scaling = "1x128",
    *,
    dtype: torch.dtype = torch.float8_e4m3fn,
    power_of_two: bool = False,
    min_amax: float = MIN_AMAX,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The data and the scales of [M, K], or of each matrix of [G, M, K]."""
    *outer, rows, columns = x.shape
    *_, down, across = scale_shape(x.shape, scaling)
    height, width = SCALE_BLOCKS[scaling]
    height, width = height or max(rows, 1), width or max(columns, 1)
    padded = pad(x.float(), (0, across * width - columns, 0, down * height - rows))
    blocks = padded.reshape(*outer, down, height, across, width)

    amax = blocks.nan_to_num(0, 0, 0).abs_().amax((-3, -1), keepdim=True).clamp_min(min_amax)
    # On a GPU, PyTorch would divide by a plain number through its reciprocal.
    scales = amax / torch.full_like(amax, torch.finfo(dtype).max)
    if power_of_two:
        # A fraction of one half is a power of two already.
        fractions = torch.frexp(scales).mantissa
        scales = torch.where(fractions == 0.5, scales, scales / fractions)
    data = blocks.nan_to_num(math.nan, math.nan, math.nan).mul_(1 / scales).to(dtype)
    return data.reshape(padded.shape)[..., :rows, :columns], scales[..., 0, :, 0]


def dequantize(data: torch.Tensor, scales: torch.Tensor, scaling: Scaling) -> torch.Tensor:
    """In FP32."""
    spread = scales.float()
    for dimension, block in zip((-2, -1), SCALE_BLOCKS[scaling], strict=True):
        if block:
            spread = spread.repeat_interleave(block, dimension)
    return data.float().mul_(spread[..., : data.shape[-2], : data.shape[-1]])
