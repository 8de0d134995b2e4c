"""The rules that `matmul` and `moe` share: for an epilogue's inputs and the result."""

from __future__ import annotations

from collections.abc import Collection

from fp8gemm._interop.keywords import check_number
from fp8gemm._interop.layout import Layout
from fp8gemm._ir.dtypes import WIDE_FLOAT_TYPES, advice_for_values, dtype_name, mlir_type
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS, Activation, Input
from fp8gemm._ir.shapes import Shape
from fp8gemm.errors import ArgumentError


def check_input(tensor: Layout, allowed: list[Shape]) -> str:
    """Returns its type in MLIR."""
    if tensor.dtype not in WIDE_FLOAT_TYPES:
        raise ArgumentError(
            f"{tensor.name} is {tensor.dtype}, but must be FP32, BF16 or FP16; "
            + advice_for_values(tensor.name, tensor.dtype)
        )
    if tensor.shape not in allowed:
        choices = " or ".join(str(list(shape)) for shape in dict.fromkeys(allowed))
        raise ArgumentError(
            f"{tensor.name} has shape {list(tensor.shape)}, which does not fit; pass {choices}"
        )
    return mlir_type(tensor.dtype)


def describe_bias(
    bias: Layout, n: int, group_count: int | None, activation: Activation | None
) -> list[Input]:
    """A gated epilogue takes the gate's half and the up half as two inputs."""
    type_ = check_input(bias, [(n,)] if group_count is None else [(n,), (group_count, n)])
    names = ("bias", "up_bias") if activation in GATED_ACTIVATIONS else ("bias",)
    return [Input(name, "column", type_, len(bias.shape) == 2) for name in names]


def check_clamp(clamp: object, activation: Activation | None) -> float | None:
    if clamp is None:
        return None
    if activation not in GATED_ACTIVATIONS:
        raise ArgumentError(
            f"clamp applies to the activations {', '.join(map(repr, GATED_ACTIVATIONS))}, "
            f"not {activation!r}; omit it"
        )
    return check_number("clamp", clamp, "a positive, finite float", above=0)


def output_dtype(
    out: Layout | None, requested: object, usual: str, choices: Collection[str]
) -> str:
    name, dtype = "out_dtype", usual if requested is None else dtype_name(requested)
    if out is not None:
        if requested is not None and dtype != out.dtype:
            raise ArgumentError(f"out is {out.dtype}, but out_dtype is {dtype}; omit out_dtype")
        name, dtype = "out", out.dtype
    if dtype not in choices:
        raise ArgumentError(f"{name} is {dtype}; pass one of {', '.join(choices)}")
    return dtype


def split_bias(bias: Layout) -> dict[str, Layout]:
    """The two inputs of a gated epilogue, by name."""
    *groups, n = bias.shape
    starts = {"bias": 0, "up_bias": n // 2 * bias.strides[-1] * bias.itemsize}
    return {name: bias.view((*groups, n // 2), bias.strides, at) for name, at in starts.items()}
