"""Element types. They go by the names that PyTorch, NumPy, CuPy and JAX share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray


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
    "uint64": ElementType("ui64", 8, 1),
}

FP8_TYPES = ("float8_e4m3fn", "float8_e5m2")
EXPONENT_TYPE = "float8_e8m0fnu"
WIDE_FLOAT_TYPES = ("bfloat16", "float16", "float32")
INTEGER_TYPES = tuple(name for name in ELEMENT_TYPES if "int" in name)


def dtype_name(dtype: object) -> str:
    """The name of any library's type, or of a name itself. It need not be in ELEMENT_TYPES."""
    return dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")


def mlir_type(dtype: str) -> str:
    return ELEMENT_TYPES[dtype].mlir_name


def itemsize(dtype: str) -> int:
    return ELEMENT_TYPES[dtype].itemsize


def decode(bits: NDArray[Any], dtype: str) -> NDArray[Any]:
    """The values that unsigned `bits` stand for, in float32 if NumPy lacks their type."""
    import numpy

    def as_half(bits: NDArray[Any]) -> NDArray[Any]:
        return bits.astype(numpy.uint16).view(numpy.float16).astype(numpy.float32)

    wide = bits.astype(numpy.uint32)
    if dtype == "bfloat16":
        return numpy.asarray(wide << 16).view(numpy.float32)
    if dtype == "float8_e5m2":
        return as_half(wide << 8)
    if dtype == "float8_e4m3fn":
        # In FP16's fields, whose exponent has a bias 8 greater.
        finite = as_half((wide & 0x80) << 8 | (wide & 0x7F) << 7) * 256
        return numpy.where(wide & 0x7F == 0x7F, numpy.float32("nan"), finite)
    if dtype == EXPONENT_TYPE:
        powers = numpy.where(bits == 0xFF, numpy.nan, numpy.exp2(wide - 127.0))
        return powers.astype(numpy.float32)
    return bits.view(dtype)


def advice_for_scales(name: str, dtype: str) -> str:
    """How scales of another type become floats. Converting stored exponents would give garbage."""
    if dtype in ("uint8", "int8"):
        return f"if its bytes are UE8M0 exponents, pass {name}.view(torch.float8_e8m0fnu)"
    if dtype in ("int32", "uint32"):
        return (
            f"if each packs four UE8M0 exponents, of blocks `width` wide, pass {name}.clone("
            "memory_format=torch.contiguous_format).view(torch.float8_e8m0fnu)"
            "[..., :math.ceil(K / width)]"
        )
    return f"pass {name}.float()" if "float" in dtype else "pass the scales themselves, as floats"


def advice_for_values(name: str, dtype: str) -> str:
    """How values of another type become floats. Converting stored bits would give garbage."""
    view = "if its integers are the bits of floats, or pack several, view or unpack them; then "
    return f"{view if 'int' in dtype else ''}pass {name}.float(), times its scales if it has any"
