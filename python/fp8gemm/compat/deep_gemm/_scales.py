"""Blocks of scales, and UE8M0 exponents packed four to an int32, the first in the low byte."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch.nn.functional import pad

from fp8gemm._ir.dtypes import advice_for_scales, dtype_name
from fp8gemm._ir.shapes import SCALE_BLOCKS, Scaling
from fp8gemm.errors import ArgumentError

EXPONENTS_PER_WORD = 4

_SCALINGS: dict[object, Scaling] = {block: x for x, block in SCALE_BLOCKS.items() if all(block)}
_FRACTION_BITS = 23
_ONE, _NAN = 127, 255


def scaling_of(name: str, block: Sequence[int]) -> Scaling:
    if tuple(block) not in _SCALINGS:
        raise ArgumentError(
            f"{name} asks for scale blocks of {tuple(block)}, but they must have 1, 32, 64 or 128 "
            "rows, and 32, 64 or 128 columns; quantise with those"
        )
    return _SCALINGS[tuple(block)]


def check_floats(name: str, scales: torch.Tensor) -> None:
    if not scales.is_floating_point():
        advice = advice_for_scales(name, dtype_name(scales.dtype))
        raise ArgumentError(f"{name} is {scales.dtype}, but must hold floats; {advice}")


def exponents_of(scales: torch.Tensor) -> torch.Tensor:
    """In uint8. A scale that is no power of two becomes NaN, and 0 the least exponent."""
    if scales.dtype == torch.float8_e8m0fnu:
        return scales.view(torch.uint8)
    bits = scales.float().view(torch.int32)
    exponents = (bits >> _FRACTION_BITS).to(torch.uint8)
    # The least power of two, 2**-127, is subnormal in FP32.
    is_exact = (bits == exponents.int() << _FRACTION_BITS) | (bits == 1 << _FRACTION_BITS - 1)
    return exponents.where(is_exact, _NAN)


def pack_exponents(scales: torch.Tensor) -> torch.Tensor:
    """The last word of each row is filled up with scales of 1."""
    exponents = pad(exponents_of(scales), (0, -scales.shape[-1] % EXPONENTS_PER_WORD), value=_ONE)
    return exponents.contiguous().view(torch.int32)


def unpack_exponents(words: torch.Tensor) -> torch.Tensor:
    """In E8M0. It is a copy only if `words` is not row-major."""
    return words.unsqueeze(-1).view(torch.uint8).flatten(-2).view(torch.float8_e8m0fnu)
