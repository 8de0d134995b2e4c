"""Casts to E4M3, in plain PyTorch and on any device. `fp8gemm.quantize` is the fast way."""

from __future__ import annotations

import torch
from torch.nn.functional import pad

from fp8gemm._problem import BLOCK_K, ceil_div, round_up
from fp8gemm.errors import ArgumentError

__all__ = [
    "align",
    "ceil_div",
    "per_block_cast_to_fp8",
    "per_channel_cast_to_fp8",
    "per_token_cast_to_fp8",
]

_Quantized = tuple[torch.Tensor, torch.Tensor]
_LEAST_AMAX = 1e-4


def align(x: int, y: int) -> int:
    return round_up(x, y)


def per_token_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool = False, gran_k: int = BLOCK_K
) -> _Quantized:
    """A scale for each 1x128 block. `use_ue8m0` rounds the scales up to powers of two."""
    return _cast(x, 1, gran_k, use_ue8m0)


def per_block_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool = False, gran_k: int = BLOCK_K
) -> _Quantized:
    """A scale for each 128x128 block."""
    return _cast(x, gran_k, gran_k, use_ue8m0)


def per_channel_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool = False, gran_k: int = BLOCK_K
) -> _Quantized:
    """A scale for each 128x1 block, for a matrix whose first dimension is K."""
    return _cast(x, gran_k, 1, use_ue8m0)


def _cast(x: torch.Tensor, height: int, width: int, power_of_two: bool) -> _Quantized:
    if x.ndim != 2:
        raise ArgumentError(f"x has shape {list(x.shape)}, but must be a matrix; reshape it")
    rows, columns = x.shape
    padded = pad(x.float(), (0, -columns % width, 0, -rows % height))
    blocks = padded.reshape(ceil_div(rows, height), height, ceil_div(columns, width), width)
    scales = blocks.abs().amax((1, 3)).clamp_min(_LEAST_AMAX) / 448
    if power_of_two:
        scales = ((scales.view(torch.int32) + 0x7FFFFF) & 0x7F800000).view(torch.float32)
    data = (blocks / scales[:, None, :, None]).reshape(padded.shape)[:rows, :columns]
    return data.to(torch.float8_e4m3fn).contiguous(), scales.contiguous()
