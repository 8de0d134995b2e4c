"""Element types. They go by the names that PyTorch, NumPy, CuPy and JAX share."""

from __future__ import annotations

from typing import NamedTuple


class ElementType(NamedTuple):
    mlir_name: str
    itemsize: int
    dlpack_code: int


ELEMENT_TYPES = {
    "float8_e4m3fn": ElementType("f8E4M3FN", 1, 10),
    "float8_e5m2": ElementType("f8E5M2", 1, 12),
    "float8_e8m0fnu": ElementType("f8E8M0FNU", 1, 14),
    "bfloat16": ElementType("bf16", 2, 4),
    "float16": ElementType("f16", 2, 2),
    "float32": ElementType("f32", 4, 2),
    "float64": ElementType("f64", 8, 2),
    "int8": ElementType("i8", 1, 0),
    "int16": ElementType("i16", 2, 0),
    "int32": ElementType("i32", 4, 0),
    "int64": ElementType("i64", 8, 0),
    "uint8": ElementType("ui8", 1, 1),
    "uint16": ElementType("ui16", 2, 1),
    "uint32": ElementType("ui32", 4, 1),
}

FP8_TYPES = ("float8_e4m3fn", "float8_e5m2")
WIDE_FLOAT_TYPES = ("bfloat16", "float16", "float32")


def dtype_name(dtype: object) -> str:
    """The name of any library's type, or of a name itself. It need not be in ELEMENT_TYPES."""
    return dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")


def mlir_type(dtype: str) -> str:
    return ELEMENT_TYPES[dtype].mlir_name


def itemsize(dtype: str) -> int:
    return ELEMENT_TYPES[dtype].itemsize
