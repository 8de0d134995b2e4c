"""Casts to E4M3 and FP4, in plain PyTorch and on any device. `fp8gemm.quantize` is the fast way."""

from __future__ import annotations

import torch
from torch.nn.functional import pad

from fp8gemm._ir.shapes import SCALE_BLOCK_WIDTH, ceil_div, round_up
from fp8gemm._torch.quantization import E2M1_MAGNITUDES, dequantize, reference_quantize
from fp8gemm.compat.deep_gemm import _fp4
from fp8gemm.compat.deep_gemm._scales import (
    EXPONENTS_PER_WORD,
    check_floats,
    pack_exponents,
    scaling_of,
    unpack_exponents,
)
from fp8gemm.errors import ArgumentError

__all__ = [
    "align",
    "cast_back_from_fp4",
    "ceil_div",
    "ceil_to_ue8m0",
    "pack_ue8m0_to_int",
    "per_block_cast_to_fp8",
    "per_channel_cast_to_fp8",
    "per_token_cast_to_fp4",
    "per_token_cast_to_fp8",
    "transpose_packed_fp4",
    "unpack_ue8m0_from_int",
]

_Quantized = tuple[torch.Tensor, torch.Tensor]
_LEAST_AMAX = 1e-4


def align(x: int, y: int) -> int:
    return round_up(x, y)


def ceil_to_ue8m0(x: torch.Tensor) -> torch.Tensor:
    """Each magnitude, rounded up to a power of two that is normal in FP32."""
    magnitudes = x.float().abs().clamp(2.0**-126, 2.0**127)
    fractions = torch.frexp(magnitudes).mantissa
    return torch.where(fractions == 0.5, magnitudes, magnitudes / fractions)


def pack_ue8m0_to_int(x: torch.Tensor) -> torch.Tensor:
    """Powers of two as exponents, four to an int32. Any other scale becomes NaN."""
    check_floats("x", x)
    return pack_exponents(x)


def unpack_ue8m0_from_int(packed_sf: torch.Tensor) -> torch.Tensor:
    return unpack_exponents(packed_sf).float()


def per_token_cast_to_fp8(
    x: torch.Tensor,
    use_ue8m0: bool = False,
    gran_k: int = SCALE_BLOCK_WIDTH,
    use_packed_ue8m0: bool = False,
) -> _Quantized:
    """A scale for each `gran_k` of a row. `use_ue8m0` rounds the scales up to powers of two."""
    _check(x, use_ue8m0, use_packed_ue8m0)
    data, scales = _cast(x, (1, gran_k), use_ue8m0)
    return data, pack_exponents(scales) if use_packed_ue8m0 else scales


def per_block_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool = False, gran_k: int = SCALE_BLOCK_WIDTH
) -> _Quantized:
    """A scale for each square block."""
    _check(x)
    return _cast(x, (gran_k, gran_k), use_ue8m0)


def per_channel_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool = False, gran_k: int = SCALE_BLOCK_WIDTH
) -> _Quantized:
    """A scale for each `gran_k` of a column, for a matrix whose first dimension is K."""
    _check(x)
    data, scales = _cast(x.t(), (1, gran_k), use_ue8m0)
    return data.t().contiguous(), scales.t().contiguous()


def per_token_cast_to_fp4(
    x: torch.Tensor,
    use_ue8m0: bool = True,
    gran_k: int = SCALE_BLOCK_WIDTH,
    use_packed_ue8m0: bool = False,
) -> _Quantized:
    """As `per_token_cast_to_fp8`, to [M, K/2] in int8. Ties round towards zero."""
    _check(x, use_ue8m0, use_packed_ue8m0)
    scaling_of("gran_k", (1, gran_k))
    if (k := x.shape[1]) % 2:
        raise ArgumentError(f"x has {k} columns, but a byte holds two; pad it with one of zeros")
    blocks = pad(x.float(), (0, -k % gran_k)).reshape(len(x), ceil_div(k, gran_k), gran_k)
    scales = blocks.abs().amax(2).clamp_min(_LEAST_AMAX) / E2M1_MAGNITUDES[-1]
    if use_ue8m0:
        scales = ceil_to_ue8m0(scales)
    values = (blocks * (1 / scales[..., None])).flatten(1)[:, :k]
    steps = values.new_tensor(E2M1_MAGNITUDES)
    codes = torch.bucketize(values.abs().contiguous(), (steps[:-1] + steps[1:]) / 2)
    codes += 8 * ((values < 0) & (codes > 0))
    data = _fp4.join_codes(codes.to(torch.uint8))
    return data, pack_exponents(scales) if use_packed_ue8m0 else scales


def cast_back_from_fp4(
    packed: torch.Tensor,
    sf: torch.Tensor,
    gran_k: int = SCALE_BLOCK_WIDTH,
    use_packed_ue8m0: bool = False,
) -> torch.Tensor:
    """The FP32 values of what `per_token_cast_to_fp4` gave."""
    scales = unpack_exponents(sf) if use_packed_ue8m0 else sf
    check_floats("sf", scales)
    data, scaling = _fp4.to_e4m3(packed), scaling_of("gran_k", (1, gran_k))
    blocks = ceil_div(data.shape[-1], gran_k)
    if sf.shape[-1] != (ceil_div(blocks, EXPONENTS_PER_WORD) if use_packed_ue8m0 else blocks):
        raise ArgumentError(
            f"sf has shape {list(sf.shape)}, which does not fit {blocks} blocks of {gran_k} in "
            "each row; pass the gran_k that it was made with"
        )
    return dequantize(data, scales, scaling)


def transpose_packed_fp4(a: torch.Tensor) -> torch.Tensor:
    """From [M, K/2] to [K, M/2]."""
    if a.ndim != 2 or len(a) % 2:
        raise ArgumentError(
            f"a has shape {list(a.shape)}; pass a matrix with an even count of rows"
        )
    return _fp4.join_codes(_fp4.split_bytes(a).t())


def _check(x: torch.Tensor, use_ue8m0: bool = False, use_packed_ue8m0: bool = False) -> None:
    if x.ndim != 2:
        raise ArgumentError(f"x has shape {list(x.shape)}, but must be a matrix; reshape it")
    if use_packed_ue8m0 and not use_ue8m0:
        raise ArgumentError("use_packed_ue8m0 keeps only exponents; pass use_ue8m0=True too")


def _cast(x: torch.Tensor, block: tuple[int, int], power_of_two: bool) -> _Quantized:
    scaling = scaling_of("gran_k", block)
    data, scales = reference_quantize(x, scaling, power_of_two=power_of_two, min_amax=_LEAST_AMAX)
    return data.contiguous(), scales.contiguous()
