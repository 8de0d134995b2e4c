"""DeepGEMM's operands and recipes, as `fp8gemm.matmul` takes them."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from fp8gemm._ir.shapes import SCALE_BLOCKS, Scaling, ceil_div, scale_shape
from fp8gemm.compat.deep_gemm import _fp4
from fp8gemm.compat.deep_gemm._scales import (
    EXPONENTS_PER_WORD,
    check_floats,
    scaling_of,
    unpack_exponents,
)
from fp8gemm.errors import ArgumentError

# Data and scales.
Operand = tuple[torch.Tensor, torch.Tensor]
Recipe = Sequence[int] | None
Scalings = tuple[Scaling | None, Scaling | None]
_Tensors = tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]

# What DeepGEMM assumes of packed exponents, and the blocks that it has for FP4, the default first.
_PACKED_SCALING: Scaling = "1x128"
_FP4_SCALINGS: tuple[Scaling, ...] = ("128x128", "1x128", "1x32")


def check_pair(name: str, operand: Operand) -> None:
    # A tensor of two rows would unpack too.
    if not isinstance(operand, (tuple, list)) or len(operand) != 2:
        raise ArgumentError(f"{name} is not a pair; pass (data, scales)")


def transpose(name: str, operand: Operand) -> Operand:
    check_pair(name, operand)
    return operand[0].mT, operand[1].mT


def scalings_of(recipe: Recipe, recipe_a: Recipe = None, recipe_b: Recipe = None) -> Scalings:
    """None leaves it to the shape of the scales, which tries the default recipe first."""
    if recipe is None:
        return (
            None if recipe_a is None else scaling_of("recipe_a", recipe_a),
            None if recipe_b is None else scaling_of("recipe_b", recipe_b),
        )
    if recipe_a is not None or recipe_b is not None:
        raise ArgumentError("recipe repeats recipe_a or recipe_b; pass one kind or the other")
    return scaling_of("recipe", (*recipe[:1], *recipe[2:])), scaling_of("recipe", recipe[1:])


def convert(a: Operand, b: Operand, scalings: Scalings) -> tuple[_Tensors, Scalings]:
    """The four tensors of a matmul, and their scalings. Nothing is kept from call to call."""
    a_data, a_scales, a_scaling = _convert("a", a, scalings[0])
    b_data, b_scales, b_scaling = _convert("b", b, scalings[1])
    return (a_data, a_scales, b_data, b_scales), (a_scaling, b_scaling)


def _convert(
    name: str, operand: Operand, scaling: Scaling | None
) -> tuple[torch.Tensor, torch.Tensor, Scaling | None]:
    check_pair(name, operand)
    data, scales = operand
    # Whatever is no tensor is left for `matmul` to take or refuse.
    dtype, scale_dtype = getattr(data, "dtype", None), getattr(scales, "dtype", None)
    if dtype is torch.int32:
        # The result of `pack_weights` has its own scaling.
        return data, scales, None
    is_fp4, is_packed = dtype in _fp4.TYPES, scale_dtype is torch.int32
    if not (is_fp4 or is_packed) or data.ndim < 2:
        return data, scales, scaling

    shape = _fp4.unpacked_shape(name, data) if is_fp4 else tuple(data.shape)
    if is_packed:
        scaling = scaling or _PACKED_SCALING
        *rows, blocks = scale_shape(shape, scaling)
        _check_shape(name, shape, scales, {scaling: (*rows, ceil_div(blocks, EXPONENTS_PER_WORD))})
        scales = unpack_exponents(scales)[..., :blocks]
    else:
        check_floats(f"{name}[1]", scales)
        candidates = [scaling] if scaling else _FP4_SCALINGS
        scaling = _check_shape(name, shape, scales, {x: scale_shape(shape, x) for x in candidates})

    if not is_fp4:
        return data, scales, scaling
    if name == "b" and _fp4.can_pack(data):
        return *_fp4.pack(data, scales, SCALE_BLOCKS[scaling]), None
    return _fp4.to_e4m3(data), scales, scaling


def _check_shape(
    name: str, shape: Sequence[int], scales: torch.Tensor, fits: dict[Scaling, tuple[int, ...]]
) -> Scaling:
    """Returns the first scaling that fits."""
    for scaling, fit in fits.items():
        if scales.shape == fit:
            return scaling
    choices = ", ".join(f"{list(fit)} for blocks of {scaling}" for scaling, fit in fits.items())
    raise ArgumentError(
        f"{name}[1] is {scales.dtype} of shape {list(scales.shape)}, which does not fit "
        f"{list(shape)} values; pass {choices}, or a recipe with its blocks"
    )
