"""Seeded operands for a case, with NaNs wherever a kernel has no business to read."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import torch
from torch.nn.functional import pad

from fp8gemm._ir.shapes import GROUPINGS, SCALE_BLOCKS, Scaling, scale_shape
from fp8gemm._torch.quantization import reference_quantize
from fp8gemm.testing.cases import Case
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


def allocate_inputs(case: Case, device: torch.device) -> Inputs:
    """The inputs in their layouts, with the metadata filled in and all else NaN."""

    def scales(shape: tuple[int, ...], scaling: Scaling) -> torch.Tensor:
        fastest: Storage = "column" if scaling == "1x128" else "dense"
        storage = case.scale_storage or fastest
        return poisoned(scale_shape(shape, scaling), torch.float32, storage, device)

    has_groups = GROUPINGS[case.grouping].groups
    return Inputs(
        poisoned(case.a_shape, case.a_dtype, case.a_storage, device),
        scales(case.a_shape, case.a_scaling),
        poisoned(case.b_shape, case.b_dtype, case.b_storage, device),
        scales(case.b_shape, case.b_scaling),
        torch.tensor(case.metadata, dtype=torch.int32, device=device) if has_groups else None,
    )


def make_inputs(case: Case, data: Data, device: torch.device, seed: int = 0) -> Inputs:
    inputs = allocate_inputs(case, device)
    _fill(inputs.a, inputs.a_scales, case.a_scaling, data, 2 * seed)
    _fill(inputs.b, inputs.b_scales, case.b_scaling, data, 2 * seed + 1)
    _poison_unused(case, inputs)
    return inputs


def _fill(
    operand: torch.Tensor, scales: torch.Tensor, scaling: Scaling, data: Data, seed: int
) -> None:
    if operand.numel() == 0:
        scales.fill_(1)
        return
    device = operand.device if operand.numel() > _PORTABLE_ELEMENTS else torch.device("cpu")
    generator = torch.Generator(device).manual_seed(seed)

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
                values, factors = reference_quantize(normal, scaling, dtype=operand.dtype)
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
        if operand.numel() == 0:
            continue
        height, width = SCALE_BLOCKS[scaling]
        height = height or operand.shape[-2]
        unused = unused.to(operand.device)
        operand.view(torch.uint8).masked_fill_(unused[..., None], POISON)[..., used_k:] = POISON
        padded = pad(unused, (0, -unused.shape[-1] % height), value=True)
        scales.masked_fill_(padded.view(*scales.shape[:-1], height).all(-1, keepdim=True), math.nan)
        if width and used_k < case.k:
            scales[..., used_k // width :] = math.nan
