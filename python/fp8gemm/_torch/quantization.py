"""What `fp8gemm.quantize` computes, bit for bit, and the values of what is quantised.

All of it is PyTorch, on any device.
"""

from __future__ import annotations

import math

import torch
from torch.nn.functional import pad

from fp8gemm._ir.packing import WeightFormat, read_packing
from fp8gemm._ir.shapes import MIN_AMAX, SCALE_BLOCKS, Scaling, scale_shape

E2M1_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)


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


def dequantize_4bit(
    data: torch.Tensor, scales: torch.Tensor, format: WeightFormat, signed: bool = False
) -> torch.Tensor:
    """In FP32, from the arguments of `fp8gemm.pack_weights`."""
    pairs = data.contiguous().view(torch.uint8)
    nibbles = torch.stack([pairs & 15, pairs >> 4], -1).flatten(-2)
    if format == "mxfp4":
        # A table would be copied from the host, which a CUDA graph cannot capture.
        low = (nibbles & 7).float()
        values = (low / 2).maximum(low - 2).maximum(2 * low - 8).copysign(7.5 - nibbles)
        return dequantize(values, scales.view(torch.float8_e8m0fnu), "1x32")
    scaling: Scaling = "1x32" if scales.shape[-1] * 32 == nibbles.shape[-1] else "1x128"
    return dequantize((nibbles ^ 8 if signed else nibbles).float() - 8, scales, scaling)


def unpack_weights(
    b: torch.Tensor, b_scales: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, WeightFormat]:
    """Arguments for which `fp8gemm.pack_weights` gives this pair. docs/formats.md has its form."""
    packing = read_packing(b.shape, b.dtype, b_scales.shape, b_scales.dtype)
    assert packing
    # The last dimensions are a row's group, its half, the word, and the weight.
    words, index = (
        b.reshape(*b.shape[:-1], packing.k // 32, 1, 4, 1),
        torch.arange(4, device=b.device).int(),
    )
    half = index[:2, None, None]
    low, sign = words >> 16 * half + 4 * index & 7, words >> 8 * index + 7 - 4 * half & 1
    nibbles, scales = (low | sign << 3).flatten(-4).byte(), b_scales[..., 0].mT
    data = nibbles[..., 0::2] | nibbles[..., 1::2] << 4
    if packing.format == "int4":
        return data ^ 0x88, scales, "int4"
    fields = (scales[..., None] >> 5 * index & 31).flatten(-2)[..., : packing.k // 32]
    row = scales[..., :1] >> 23
    exponents = (row + fields - 14).clamp_min(0).where(row != 255, 255)
    return data, exponents.byte().view(torch.float8_e8m0fnu), "mxfp4"


def dequantize_packed(b: torch.Tensor, b_scales: torch.Tensor) -> torch.Tensor:
    """In FP32, from the results of `fp8gemm.pack_weights`."""
    return dequantize_4bit(*unpack_weights(b, b_scales))
