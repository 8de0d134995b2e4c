"""Checks and plans `pack_weights`."""

from __future__ import annotations

from typing import Any, get_args

from fp8gemm._dispatch.operation import Operation
from fp8gemm._dispatch.plan import Plan
from fp8gemm._interop.arrays import Array
from fp8gemm._interop.keywords import check_choice
from fp8gemm._interop.layout import Layout
from fp8gemm._ir import packing
from fp8gemm._ir.dtypes import EXPONENT_TYPE, WIDE_FLOAT_TYPES, itemsize
from fp8gemm._ir.packing import GROUP_SIZE, WORD_TYPE, WeightFormat
from fp8gemm._ir.shapes import MAX_SIZE, Scaling, Shape, scale_shape
from fp8gemm._ops.memory_bound import Clause, Op, launch_ops
from fp8gemm._ops.scale_rules import by_rows
from fp8gemm.errors import ArgumentError

_WORD_BYTES = itemsize(WORD_TYPE)
# The scale words of a row of MXFP4 that cannot be held are from FP32's NaN on.
_LEAST_NAN = 0x7FC00000


def _weights_shape(data: Layout) -> Shape:
    if data.dtype not in ("uint8", "int8", WORD_TYPE):
        raise ArgumentError(
            f"data is {data.dtype}, but must be uint8 or int8 with two weights in each, or int32 "
            "with eight; pass it as the checkpoint stores it"
        )
    if len(data.shape) not in (2, 3) or max(data.shape) > MAX_SIZE // packing.WEIGHTS_PER_WORD:
        raise ArgumentError(
            f"data has shape {list(data.shape)}, but must be a matrix or a stack of them, with "
            "sizes up to 2**27; if it is [..., K/32, 16], flatten its last two dimensions"
        )
    k = data.shape[-1] * data.itemsize * 2
    if k == 0 or k % GROUP_SIZE:
        raise ArgumentError(
            f"data holds K = {k} weights in each row, but K must be a positive multiple of "
            f"{GROUP_SIZE}; pad the rows with weights of zero, and the activations likewise"
        )
    return (*data.shape[:-1], k)


def _find_scaling(shape: Shape, scales: Layout, format: WeightFormat) -> Scaling:
    """That of the packed weights."""
    is_mxfp4 = format == "mxfp4"
    if scales.dtype not in (("uint8", EXPONENT_TYPE) if is_mxfp4 else WIDE_FLOAT_TYPES):
        wanted = "E8M0, or its bytes in uint8" if is_mxfp4 else "BF16, FP16 or FP32"
        advice = "pass them as the checkpoint stores them"
        if is_mxfp4 and scales.dtype in WIDE_FLOAT_TYPES:
            advice = "if all are powers of two, pass scales.to(torch.float8_e8m0fnu)"
        raise ArgumentError(
            f"scales is {scales.dtype}, but those of {format!r} are {wanted}; {advice}. NVFP4, "
            "whose scales are E4M3, is not supported"
        )
    stored: tuple[Scaling, ...] = ("1x32",) if is_mxfp4 else packing.INT4_SCALINGS
    for scaling in stored:
        if scales.shape == scale_shape(shape, scaling):
            return packing.MXFP4_SCALING if is_mxfp4 else scaling
    fits = " or ".join(f"{list(scale_shape(shape, s))} for {s!r}" for s in stored)
    if shape[-1] == GROUP_SIZE and scales.shape == shape[:-1]:
        fits = "data.flatten(-2), since data is [..., K/32, 16]"
    elif not is_mxfp4:
        fits += ". Wider groups keep their values under scales.repeat_interleave(width // 32, -1)"
    raise ArgumentError(
        f"scales has shape {list(scales.shape)}, which does not fit weights of shape "
        f"{list(shape)}; pass {fits}"
    )


def _as_words(plan: Plan, data: Layout) -> Layout:
    if data.dtype == WORD_TYPE:
        return plan.converted(data, WORD_TYPE)
    *outer, along_row = data.strides
    if along_row != 1 or any(x < 0 or x % _WORD_BYTES for x in (*outer, data.misalignment)):
        data = plan.copy(data)
    shape = (*data.shape[:-1], data.shape[-1] // _WORD_BYTES)
    strides = (*(stride // _WORD_BYTES for stride in data.strides[:-1]), 1)
    return data._replace(shape=shape, strides=strides, dtype=WORD_TYPE)


def _plan_call(
    plan: Plan, options: tuple[Any, ...], data: Layout, scales: Layout
) -> tuple[Layout, Layout]:
    format, signed = options
    check_choice("format", format, get_args(WeightFormat))
    shape = _weights_shape(data)
    scaling = _find_scaling(shape, scales, format)
    if format == "mxfp4" and signed is not None:
        raise ArgumentError("signed says how to read 'int4', but format is 'mxfp4'; omit it")
    if format == "int4" and data.dtype == "int8" and signed is None:
        raise ArgumentError(
            "data is int8, in which checkpoints store INT4 in two ways; pass signed=True if each "
            "nibble is two's complement, or signed=False if it is the weight plus 8"
        )

    words, scales = _as_words(plan, data), plan.converted(scales, scales.dtype)
    packed_type = scales.dtype
    if format == "mxfp4":
        scales, packed_type = scales._replace(dtype=EXPONENT_TYPE), WORD_TYPE
    b = plan.allocate("b", words.shape, WORD_TYPE)
    b_scales = plan.allocate("b_scales", packing.packed_scale_shape(shape, scaling), packed_type)
    clauses = [
        Clause("data", "data", words),
        Clause("scales", "scales", scales),
        Clause("outs", "b", b),
        Clause("scales", "b_scales", by_rows(b_scales)),
    ]
    launch_ops(plan, Op(f"pack_weights<{format}>", clauses, ["is_signed"] * bool(signed)))
    return b, b_scales


def check_rows_are_held(b_scales: Any) -> None:
    """Reads the packed scales of MXFP4, and so waits for the device."""
    words = b_scales.numpy() if isinstance(b_scales, Array) else b_scales
    is_lost = words[..., 0, :, 0] >= _LEAST_NAN
    if is_lost.any():
        matrix, row = divmod(is_lost.reshape(-1).tolist().index(True), is_lost.shape[-1])
        where = f"row {row}" + (f" of matrix {matrix}" if is_lost.ndim == 2 else "")
        raise ArgumentError(
            f"scales has {int(is_lost.sum())} rows that cannot be packed exactly, such as {where}: "
            "a scale is NaN, or those of the nonzero groups span more than 26 binades; keep such "
            "weights as FP8 with '1x32' scales, since E4M3 holds every E2M1 value"
        )


PACK_WEIGHTS = Operation(_plan_call, ("data", "scales"))
