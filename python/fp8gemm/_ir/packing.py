"""What the shapes and types of a pair of packed 4-bit weights say. docs/formats.md has the rest."""

from __future__ import annotations

from typing import Literal, NamedTuple

from fp8gemm._ir.dtypes import WIDE_FLOAT_TYPES, dtype_name
from fp8gemm._ir.shapes import Scaling, Shape, scale_shape
from fp8gemm.errors import ArgumentError

WeightFormat = Literal["mxfp4", "int4"]

# The scales end in this many dimensions of size 1, so that any file keeps the version, and the
# host can check it without reading the device.
VERSION = 1
WORD_TYPE = "int32"
WEIGHTS_PER_WORD = 8
GROUP_SIZE = 32
INT4_SCALINGS: tuple[Scaling, ...] = ("1x128", "1x32")
# A word holds the exponents of four groups.
MXFP4_SCALING: Scaling = "1x128"


class Packing(NamedTuple):
    format: WeightFormat
    k: int
    scaling: Scaling


def packed_scale_shape(shape: Shape, scaling: Scaling) -> Shape:
    """`shape` counts weights. Each block's scales lie together, as the kernel reads them."""
    *groups, rows, blocks = scale_shape(shape, scaling)
    return (*groups, blocks, rows, *[1] * VERSION)


def unpacked_shape(shape: Shape, dtype: object) -> Shape:
    """The shape of any operand, counting weights."""
    if dtype_name(dtype) != WORD_TYPE or not shape:
        return tuple(shape)
    return (*shape[:-1], shape[-1] * WEIGHTS_PER_WORD)


def read_packing(
    shape: Shape, dtype: object, scales_shape: Shape, scales_dtype: object, name: str = "b"
) -> Packing | None:
    """None unless the data is words. They must then be what `pack_weights` gives."""
    if dtype_name(dtype) != WORD_TYPE:
        return None
    shape, scales_shape = unpacked_shape(shape, dtype), tuple(scales_shape)
    scales_type, trailing = dtype_name(scales_dtype), scales_shape[len(shape) :]
    if len(trailing) > VERSION and set(trailing) == {1}:
        raise ArgumentError(
            f"{name} is packed in version {len(trailing)}, but this release reads {VERSION}; "
            "upgrade fp8gemm, or pack the checkpoint's weights again"
        )
    k = shape[-1]
    if k > 0 and k % GROUP_SIZE == 0:
        if scales_type == WORD_TYPE and scales_shape == packed_scale_shape(shape, MXFP4_SCALING):
            return Packing("mxfp4", k, MXFP4_SCALING)
        for scaling in INT4_SCALINGS if scales_type in WIDE_FLOAT_TYPES else ():
            if scales_shape == packed_scale_shape(shape, scaling):
                return Packing("int4", k, scaling)
    raise ArgumentError(
        f"{name} is int32, but its scales, {scales_type} of shape {list(scales_shape)}, are not "
        "those of packed weights; pass both results of fp8gemm.pack_weights as they are"
    )
