"""FP4 as DeepGEMM stores it: two E2M1 values in a byte, along the dimension of stride 1."""

from __future__ import annotations

from typing import Any

import torch

import fp8gemm
from fp8gemm._ir.packing import GROUP_SIZE
from fp8gemm.compat.deep_gemm._scales import exponents_of
from fp8gemm.errors import ArgumentError

TYPES = (torch.int8, torch.float4_e2m1fn_x2)


def unpacked_shape(name: str, data: torch.Tensor) -> tuple[int, ...]:
    *groups, rows, columns = data.shape
    if 1 not in data.stride()[-2:]:
        raise ArgumentError(
            f"{name}[0] is FP4 with strides {data.stride()}, which do not show along which "
            f"dimension it is packed; if that is K, pass {name}[0].contiguous()"
        )
    return (*groups, rows, 2 * columns) if data.stride(-1) == 1 else (*groups, 2 * rows, columns)


def split_bytes(data: torch.Tensor) -> torch.Tensor:
    """Each four-bit code of the last dimension, in a uint8 of its own."""
    data = data.view(torch.uint8)
    return torch.stack([data & 0xF, data >> 4], -1).flatten(-2)


def join_codes(codes: torch.Tensor) -> torch.Tensor:
    return (codes[..., 0::2] | codes[..., 1::2] << 4).contiguous().view(torch.int8)


def to_e4m3(data: torch.Tensor) -> torch.Tensor:
    """The same values. A table would have to come from the host, which no CUDA graph allows."""
    codes = split_bytes(data) if data.stride(-1) == 1 else split_bytes(data.mT).mT
    magnitudes = codes & 7
    # The bias grows from 1 to 7, so that the one subnormal, 0.5, becomes normal.
    bits = torch.where(magnitudes < 2, magnitudes * (6 << 3), (magnitudes << 2) + (6 << 3))
    return (bits | (codes & 8) << 4).view(torch.float8_e4m3fn)


def can_pack(data: torch.Tensor) -> bool:
    return data.stride(-1) == 1 and 2 * data.shape[-1] % GROUP_SIZE == 0


def pack(
    data: torch.Tensor, scales: torch.Tensor, block: tuple[Any, Any]
) -> tuple[torch.Tensor, torch.Tensor]:
    """`pack_weights`, for scales that each cover `block`. It never waits for the device."""
    exponents = exponents_of(scales)
    for dimension, copies in ((-2, block[0]), (-1, block[1] // GROUP_SIZE)):
        if copies > 1:
            exponents = exponents.repeat_interleave(copies, dimension)
    exponents = exponents[..., : data.shape[-2], : 2 * data.shape[-1] // GROUP_SIZE]
    b, b_scales = fp8gemm.pack_weights(data, exponents, "mxfp4", check=False)
    return b, b_scales
