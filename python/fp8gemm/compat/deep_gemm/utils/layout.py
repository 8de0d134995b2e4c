"""The layouts of scales and of groups."""

from __future__ import annotations

import torch

from fp8gemm._interop.layout import TMA_ALIGNMENT
from fp8gemm._ir.shapes import CONTIGUOUS_ALIGNMENT, ceil_div, round_up
from fp8gemm.compat.deep_gemm._scales import EXPONENTS_PER_WORD, check_floats, pack_exponents
from fp8gemm.compat.deep_gemm._settings import settings
from fp8gemm.errors import ArgumentError

__all__ = [
    "get_k_alignment_for_contiguous_layout",
    "get_m_alignment_for_contiguous_layout",
    "get_mk_alignment_for_contiguous_layout",
    "get_mn_major_tma_aligned_packed_ue8m0_tensor",
    "get_mn_major_tma_aligned_tensor",
    "get_theoretical_mk_alignment_for_contiguous_layout",
    "get_tma_aligned_size",
    "set_mk_alignment_for_contiguous_layout",
    "transform_sf_into_required_layout",
]


def set_mk_alignment_for_contiguous_layout(new_value: int) -> None:
    """Groups start on multiples of this. Only the psum layout takes any but multiples of 128."""
    if new_value < 1:
        raise ArgumentError(f"new_value is {new_value}; pass a positive number of rows")
    settings["alignment"] = new_value


def get_mk_alignment_for_contiguous_layout() -> int:
    return int(settings["alignment"])


get_m_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout
get_k_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout


def get_theoretical_mk_alignment_for_contiguous_layout(
    expected_m: int | None = None, num_groups: int | None = None
) -> int:
    """The least alignment that every layout takes, whatever the size of the groups."""
    return CONTIGUOUS_ALIGNMENT


def get_tma_aligned_size(x: int, element_size: int) -> int:
    """`x` elements, rounded up to fill a multiple of 16 bytes."""
    if element_size < 1 or TMA_ALIGNMENT % element_size:
        raise ArgumentError(f"element_size is {element_size}; pass 1, 2, 4, 8 or 16")
    return round_up(x, TMA_ALIGNMENT // element_size)


def get_mn_major_tma_aligned_tensor(sf: torch.Tensor) -> torch.Tensor:
    """The same scales, column-major with aligned columns. It is `sf` if that is so already."""
    if sf.ndim not in (2, 3):
        raise ArgumentError(f"sf has shape {list(sf.shape)}; pass [M, K/128] or [G, M, K/128]")
    rows, blocks = sf.shape[-2:]
    column = get_tma_aligned_size(rows, sf.itemsize)
    strides = (blocks * column, 1, column)[-sf.ndim :]
    return sf if sf.stride() == strides else sf.new_empty_strided(sf.shape, strides).copy_(sf)


def get_mn_major_tma_aligned_packed_ue8m0_tensor(
    sf: torch.Tensor, psum_layout: torch.Tensor | None = None
) -> torch.Tensor:
    """Powers of two as exponents, four to an int32, column-major. Any other scale becomes NaN."""
    check_floats("sf", sf)
    return get_mn_major_tma_aligned_tensor(pack_exponents(sf))


def transform_sf_into_required_layout(
    sf: torch.Tensor,
    mn: int,
    k: int,
    recipe: tuple[int, ...],
    num_groups: int | None = None,
    is_sfa: bool | None = None,
    disable_ue8m0_cast: bool = False,
    psum_layout: torch.Tensor | None = None,
) -> torch.Tensor:
    """Checks the scales of an [mn, k] operand, and returns them in the fastest layout.

    Floats become FP32, and packed exponents stay packed. `recipe` is the operand's block, or a
    matmul's recipe together with `is_sfa`. `psum_layout` changes nothing, since the scales of one
    row reach no other.
    """
    if len(recipe) == 3:
        recipe = (recipe[0 if is_sfa else 1], recipe[2])
    if is_packed := sf.dtype == torch.int32:
        kind, width = "packed exponents", recipe[1] * EXPONENTS_PER_WORD
    else:
        check_floats("sf", sf)
        kind, width = "floats", recipe[1]
    groups = () if num_groups is None else (num_groups,)
    shape = (*groups, ceil_div(mn, recipe[0]), ceil_div(k, width))
    if sf.shape != shape:
        raise ArgumentError(
            f"sf is {sf.dtype} of shape {list(sf.shape)}, which does not fit blocks of "
            f"{recipe[0]}x{recipe[1]}; pass {kind} of shape {list(shape)}"
        )
    if is_packed:
        return sf
    return get_mn_major_tma_aligned_tensor(sf.float()) if recipe[0] == 1 else sf.float()
