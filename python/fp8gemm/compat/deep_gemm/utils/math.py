"""Casts to E4M3, in plain PyTorch and on any device. `fp8gemm.quantize` is the fast way."""

from __future__ import annotations

import torch

from fp8gemm._ir.shapes import SCALE_BLOCK_WIDTH, Scaling, ceil_div, round_up
from fp8gemm._torch.quantization import reference_quantize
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
    x: torch.Tensor, use_ue8m0: bool = False, gran_k: int = SCALE_BLOCK_WIDTH
) -> _Quantized:
    """A scale for each 1x128 block. `use_ue8m0` rounds the scales up to powers of two."""
    return _cast(x, "1x128", use_ue8m0, gran_k)


def per_block_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool = False, gran_k: int = SCALE_BLOCK_WIDTH
) -> _Quantized:
    """A scale for each 128x128 block."""
    return _cast(x, "128x128", use_ue8m0, gran_k)


def per_channel_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool = False, gran_k: int = SCALE_BLOCK_WIDTH
) -> _Quantized:
    """A scale for each 128x1 block, for a matrix whose first dimension is K."""
    data, scales = _cast(x.t(), "1x128", use_ue8m0, gran_k)
    return data.t().contiguous(), scales.t().contiguous()


def _cast(x: torch.Tensor, scaling: Scaling, power_of_two: bool, gran_k: int) -> _Quantized:
    if x.ndim != 2:
        raise ArgumentError(f"x has shape {list(x.shape)}, but must be a matrix; reshape it")
    if gran_k != SCALE_BLOCK_WIDTH:
        raise ArgumentError(f"gran_k is {gran_k}, but the kernels take blocks of 128; omit it")
    data, scales = reference_quantize(x, scaling, power_of_two=power_of_two, min_amax=_LEAST_AMAX)
    return data.contiguous(), scales.contiguous()
