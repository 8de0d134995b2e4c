"""The rules that `matmul` and `moe` share: for scales, an epilogue's inputs and the result."""

from __future__ import annotations

import warnings
from collections.abc import Collection

from fp8gemm._dispatch.plan import Plan, callers_level
from fp8gemm._interop.layout import Layout
from fp8gemm._ir import shapes
from fp8gemm._ir.dtypes import WIDE_FLOAT_TYPES, advice_for_scales, dtype_name, mlir_type
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS, Activation, Input
from fp8gemm._ir.shapes import Scaling, Shape, scale_shape
from fp8gemm._ops.keywords import check_number
from fp8gemm.errors import ArgumentError, ScalingWarning

# The scalings of B, in the order in which they are tried.
WEIGHT_SCALINGS = tuple(dict.fromkeys([shapes.WEIGHT_SCALING, *shapes.SCALE_BLOCKS]))


def find_scaling(
    operand: Layout, scales: Layout, candidates: Collection[Scaling], fast_accum: bool = False
) -> Scaling:
    """The first of `candidates` that fits the shape of `scales`."""
    if scales.dtype not in (*WIDE_FLOAT_TYPES, "float8_e8m0fnu"):
        raise ArgumentError(
            f"{scales.name} is {scales.dtype}, but must be FP32, BF16, FP16 or E8M0; "
            + advice_for_scales(scales.name, scales.dtype)
        )
    matches = [
        s for s in candidates if scales.shape in shapes.accepted_scale_shapes(operand.shape, s)
    ]
    if not matches:
        fits = ", ".join(f"{list(scale_shape(operand.shape, s))} for {s!r}" for s in candidates)
        raise ArgumentError(
            f"{scales.name} has shape {list(scales.shape)}, which does not fit {operand.name} "
            f"of shape {list(operand.shape)}; pass {fits}"
        )
    if not fast_accum:
        return matches[0]
    for scaling in matches:
        if shapes.SCALE_BLOCKS[scaling][1] is None:
            return scaling
    raise ArgumentError(
        f"fast_accum needs scales that are constant along K, but {scales.name} is "
        f"{matches[0]!r}; omit fast_accum, or scale by row or by tensor"
    )


def check_halves(b: Layout, scales: Layout, stated: Scaling | None) -> None:
    """Gate and up may have been quantised apart and then joined, each with blocks of its own."""
    *groups, n, k = b.shape
    half, height = n // 2, shapes.SCALE_BLOCK_HEIGHT
    *_, down, across = scale_shape((half, k), shapes.WEIGHT_SCALING)
    # With one row in each half, these are the right scales for each row.
    if half % height == 0 or half == 1 or scales.shape != (*groups, 2 * down, across):
        return
    advice = (
        f"give each row its own scales, with torch.cat([s.repeat_interleave({height}, -2)"
        f"[..., :{half}, :] for s in {scales.name}.chunk(2, -2)], -2)"
    )
    if scales.shape != scale_shape(b.shape, shapes.WEIGHT_SCALING):
        raise ArgumentError(
            f"{scales.name} has {down} rows for each half of {b.name}, but blocks are laid over "
            f"all of its {n} rows; {advice}"
        )
    if not stated:
        warnings.warn(
            f"{scales.name} is read as {2 * down} blocks over all {n} rows of {b.name}, but would "
            f"also fit gate and up halves with {down} each. If they were quantised as one "
            f"matrix, pass {b.name}_scaling={shapes.WEIGHT_SCALING!r}. If they were quantised "
            f"apart, this result is wrong: {advice}",
            ScalingWarning,
            stacklevel=callers_level(),
        )


def check_input(tensor: Layout, allowed: list[Shape]) -> str:
    """Returns its type in MLIR."""
    if tensor.dtype not in WIDE_FLOAT_TYPES:
        raise ArgumentError(
            f"{tensor.name} is {tensor.dtype}, but must be FP32, BF16 or FP16; "
            "convert it with .float(), times its scales if it has any"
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


def readable(plan: Plan, data: Layout, scales: Layout, scaling: Scaling) -> tuple[Layout, Layout]:
    """An operand and its scales, as the kernel takes them."""
    shape = scale_shape(data.shape, scaling)
    scales = plan.converted(scales, "float32")
    return plan.tma_addressable(data), scales if scales.shape == shape else scales.broadcast(shape)


def split_bias(bias: Layout) -> dict[str, Layout]:
    """The two inputs of a gated epilogue, by name."""
    *groups, n = bias.shape
    starts = {"bias": 0, "up_bias": n // 2 * bias.strides[-1] * bias.itemsize}
    return {name: bias.view((*groups, n // 2), bias.strides, at) for name, at in starts.items()}
