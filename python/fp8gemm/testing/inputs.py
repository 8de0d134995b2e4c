"""Seeded operands for a case, with NaNs wherever a kernel has no business to read."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import torch
from torch.nn.functional import pad

from fp8gemm._ir.packing import MXFP4_SCALING, WEIGHTS_PER_WORD, packed_scale_shape
from fp8gemm._ir.shapes import GROUPINGS, SCALE_BLOCKS, Scaling, scale_shape
from fp8gemm._torch.quantization import reference_quantize, unpack_weights
from fp8gemm.testing.cases import Case
from fp8gemm.testing.four_bits import draw_weights, pack_exactly
from fp8gemm.testing.storage import POISON, Storage, poisoned

# "exact": small integers and power-of-two scales, whose products sum without rounding.
# "random": normal values, quantised.
Data = Literal["exact", "random"]

# Operands up to this size are drawn on the CPU, so that the emulator can replay a GPU's failure.
_PORTABLE_ELEMENTS = 1 << 19
# Large operands are drawn in bands of rows, to bound the FP32 temporaries.
_BAND_ROWS = 1 << 14


class Inputs(NamedTuple):
    a: torch.Tensor
    a_scales: torch.Tensor
    b: torch.Tensor
    b_scales: torch.Tensor
    groups: torch.Tensor | None

    @property
    def b_stored(self) -> tuple[torch.Tensor, torch.Tensor] | None:
        """If `b` is packed, its bytes and scales as a checkpoint has them."""
        return None if self.b.is_floating_point() else unpack_weights(self.b, self.b_scales)[:2]


def allocate_inputs(case: Case, device: torch.device) -> Inputs:
    """The inputs in their layouts, with the metadata filled in and all else NaN."""

    def scales(shape: tuple[int, ...], scaling: Scaling, dtype: torch.dtype) -> torch.Tensor:
        height, width = SCALE_BLOCKS[scaling]
        has_words = (scaling, dtype) == ("1x32", torch.float8_e8m0fnu)
        fastest: Storage = "column" if height == 1 and width and not has_words else "dense"
        storage = case.scale_storage or fastest
        return poisoned(scale_shape(shape, scaling), dtype, storage, device)

    if case.b_format:
        shape = (*case.b_shape[:-1], case.k // WEIGHTS_PER_WORD)
        b = poisoned(shape, torch.int32, case.b_storage, device)
        is_mxfp4 = case.b_format == "mxfp4"
        *shape_of_scales, _ = packed_scale_shape(
            case.b_shape, MXFP4_SCALING if is_mxfp4 else case.b_scaling
        )
        dtype = torch.int32 if is_mxfp4 else case.b_scale_dtype
        b_scales = poisoned(tuple(shape_of_scales), dtype, case.scale_storage or "dense", device)
        b_scales = b_scales[..., None]
    else:
        b = poisoned(case.b_shape, case.b_dtype, case.b_storage, device)
        b_scales = scales(case.b_shape, case.b_scaling, case.b_scale_dtype)
    has_groups = GROUPINGS[case.grouping].groups
    return Inputs(
        poisoned(case.a_shape, case.a_dtype, case.a_storage, device),
        scales(case.a_shape, case.a_scaling, case.a_scale_dtype),
        b,
        b_scales,
        torch.tensor(case.metadata, dtype=torch.int32, device=device) if has_groups else None,
    )


def make_inputs(case: Case, data: Data, device: torch.device, seed: int = 0) -> Inputs:
    inputs = allocate_inputs(case, device)
    _fill(inputs.a, inputs.a_scales, case.a_scaling, data, 2 * seed)
    if case.b_format:
        _fill_packed(case, inputs, data, 2 * seed + 1)
    else:
        _fill(inputs.b, inputs.b_scales, case.b_scaling, data, 2 * seed + 1)
    _poison_unused(case, inputs)
    if case.grouping == "k_flat":
        for operand in inputs.a, inputs.b:
            operand.copy_(flatten_groups(case, operand))
    return inputs


def _group_widths(case: Case) -> list[int]:
    """The last is what no group has."""
    widths = [piece.columns.stop - piece.columns.start for piece in case.pieces()]
    return [*widths, case.k - sum(widths)]


def flatten_groups(case: Case, operand: torch.Tensor) -> torch.Tensor:
    """From an operand of "k_grouped" to that of "k_flat"."""
    blocks = torch.split(operand.view(torch.uint8), _group_widths(case), 1)
    return torch.cat([x.flatten() for x in blocks]).view(operand.dtype).view(operand.shape)


def unflatten_groups(case: Case, operand: torch.Tensor) -> torch.Tensor:
    rows, widths = len(operand), _group_widths(case)
    blocks = torch.split(operand.view(torch.uint8).flatten(), [rows * width for width in widths])
    matrices = [x.view(rows, width) for x, width in zip(blocks, widths, strict=True)]
    return torch.cat(matrices, 1).view(operand.dtype)


def _generator_for(operand: torch.Tensor, seed: int) -> torch.Generator:
    device = operand.device if operand.numel() > _PORTABLE_ELEMENTS else torch.device("cpu")
    return torch.Generator(device).manual_seed(seed)


def _fill_packed(case: Case, inputs: Inputs, data: Data, seed: int) -> None:
    """The matrices of idle groups stay NaN."""
    assert case.b_format
    generator = _generator_for(inputs.b, seed)
    for piece in {piece.group: piece for piece in case.pieces()}.values():
        kind = case.b_format, case.b_scaling, case.b_scale_dtype
        stored = draw_weights((case.n, case.k), *kind, generator, exact=data == "exact")
        codes, scales = (x.to(inputs.b.device) for x in stored)
        b, b_scales = pack_exactly(codes, scales, case.b_format)
        piece.matrix(inputs.b).copy_(b)
        piece.matrix(inputs.b_scales[..., 0]).copy_(b_scales[..., 0])


def _fill(
    operand: torch.Tensor, scales: torch.Tensor, scaling: Scaling, data: Data, seed: int
) -> None:
    if operand.numel() == 0:
        scales.copy_(torch.ones(scales.shape))
        return
    generator = _generator_for(operand, seed)
    device = generator.device

    def integers(low: int, high: int, shape: torch.Size) -> torch.Tensor:
        return torch.randint(
            low, high + 1, shape, generator=generator, device=device, dtype=torch.int8
        )

    height = SCALE_BLOCKS[scaling][0]
    matrices = zip(operand, scales, strict=True) if operand.ndim == 3 else [(operand, scales)]
    for matrix, matrix_scales in matrices:
        bands = matrix.split(_BAND_ROWS) if height else (matrix,)
        scale_bands = matrix_scales.split(_BAND_ROWS // (height or 1))
        for band, band_scales in zip(bands, scale_bands, strict=True):
            if data == "exact":
                values = integers(-4, 4, band.shape).float().to(operand.dtype)
                factors = (1 << integers(0, 4, band_scales.shape)) / 4
            else:
                normal = torch.randn(band.shape, device=device, generator=generator)
                values, factors = reference_quantize(
                    normal, scaling, dtype=operand.dtype, power_of_two=scales.itemsize == 1
                )
            band.copy_(values)
            band_scales.copy_(factors)


def _poison_unused(case: Case, inputs: Inputs) -> None:
    """Puts NaNs in padding rows, in the weights of idle groups, and beyond the last K group."""
    pieces = case.pieces()
    unused_a = torch.ones(case.a_shape[:-1], dtype=torch.bool)
    unused_b = torch.ones(case.b_shape[:-1], dtype=torch.bool)
    for piece in pieces:
        (unused_a[piece.group] if unused_a.ndim == 2 else unused_a)[piece.rows] = False
        (unused_b[piece.group] if unused_b.ndim == 2 else unused_b)[:] = False
    used_k = max((piece.columns.stop for piece in pieces), default=0)

    for operand, scales, scaling, unused in (
        (inputs.a, inputs.a_scales, case.a_scaling, unused_a),
        (inputs.b, inputs.b_scales, case.b_scaling, unused_b),
    ):
        if operand.numel() == 0 or not operand.is_floating_point():
            continue
        height, width = SCALE_BLOCKS[scaling]
        height = height or operand.shape[-2]
        unused = unused.to(operand.device)
        operand.view(torch.uint8).masked_fill_(unused[..., None], POISON)[..., used_k:] = POISON
        padded = pad(unused, (0, -unused.shape[-1] % height), value=True)
        is_idle = padded.view(*scales.shape[:-1], height).all(-1, keepdim=True)
        # PyTorch cannot fill E8M0.
        values = scales.float().masked_fill(is_idle, math.nan)
        if width and used_k < case.k:
            values[..., used_k // width :] = math.nan
        scales.copy_(values)
