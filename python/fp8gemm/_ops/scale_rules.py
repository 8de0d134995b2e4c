"""Works out how an operand is scaled from the tensors that are given, and how kernels take them."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from fp8gemm._dispatch.plan import Plan, warn_caller
from fp8gemm._interop.layout import Layout
from fp8gemm._ir import shapes
from fp8gemm._ir.dtypes import EXPONENT_TYPE, WIDE_FLOAT_TYPES, advice_for_scales, mlir_type
from fp8gemm._ir.packing import VERSION, WORD_TYPE, WeightFormat, read_packing
from fp8gemm._ir.shapes import SCALE_BLOCKS, Scaling, scale_shape
from fp8gemm.errors import ArgumentError, ScalingWarning

# What a shape alone can say, in the order of trying. Other blocks must be stated, since their
# shapes are what half of a matrix has beside all of its scales.
USUAL_SCALINGS: tuple[Scaling, ...] = (
    *("1x128", "128x128", "row", "tensor"),
    *("1x32", "32x32", "64x64"),
)
_WEIGHT_SCALINGS = tuple(dict.fromkeys([shapes.WEIGHT_SCALING, *USUAL_SCALINGS]))


class Weights(NamedTuple):
    """How B is scaled. The type is MLIR's."""

    scaling: Scaling
    scale_type: str
    packing: WeightFormat | None = None


def find_scaling(
    operand: Layout, scales: Layout, candidates: Collection[Scaling], fast_accum: bool = False
) -> Scaling:
    """The first of `candidates` that fits the shape of `scales`."""
    if scales.dtype not in (*WIDE_FLOAT_TYPES, EXPONENT_TYPE):
        raise ArgumentError(
            f"{scales.name} is {scales.dtype}, but must be FP32, BF16, FP16 or E8M0; "
            + advice_for_scales(scales.name, scales.dtype)
        )
    fitting = [
        s for s in SCALE_BLOCKS if scales.shape in shapes.accepted_scale_shapes(operand.shape, s)
    ]
    matches = [s for s in candidates if s in fitting]
    if not matches:
        fits = ", ".join(f"{list(scale_shape(operand.shape, s))} for {s!r}" for s in candidates)
        if fitting and set(candidates) == set(USUAL_SCALINGS):
            fits += (
                f". If it was quantised in such blocks, pass {operand.name}_scaling={fitting[0]!r}"
            )
        raise ArgumentError(
            f"{scales.name} has shape {list(scales.shape)}, which does not fit {operand.name} "
            f"of shape {list(operand.shape)}; pass {fits}"
        )
    if not fast_accum:
        return matches[0]
    for scaling in matches:
        if SCALE_BLOCKS[scaling][1] is None:
            return scaling
    raise ArgumentError(
        f"fast_accum needs scales that are constant along K, but {scales.name} is "
        f"{matches[0]!r}; omit fast_accum, or scale by row or by tensor"
    )


def describe_weights(
    b: Layout, scales: Layout, stated: Scaling | None, *, gated: bool, fast_accum: bool = False
) -> Weights:
    if packing := read_packing(b.shape, b.dtype, scales.shape, scales.dtype, b.name):
        if stated or fast_accum:
            raise ArgumentError(
                f"{b.name} is packed, and has scales along K that its shape describes; omit "
                + (f"{b.name}_scaling" if stated else "fast_accum")
            )
        return Weights(packing.scaling, mlir_type(scales.dtype), packing.format)
    candidates = [stated] if stated else _WEIGHT_SCALINGS
    if gated:
        _check_halves(b, scales, candidates, stated)
    scaling = find_scaling(b, scales, candidates, fast_accum)
    if not stated:
        # The caller may apply the activation afterwards.
        if not gated and shapes.could_be_halves(b.shape[-2]):
            _check_halves(b, scales, [scaling], stated)
        warn_of_transposed_rows(b, scales, scaling)
    return Weights(scaling, mlir_type(dtype_in_kernel(scales, scaling)))


def warn_of_transposed_rows(operand: Layout, scales: Layout, scaling: Scaling) -> None:
    if shapes.could_be_transposed_rows(operand.shape, scales.shape):
        warn_caller(
            f"{scales.name} is read as {scaling} blocks, but would also fit one scale for each "
            f"row of {operand.name}, as torch._scaled_mm takes b's. For the first, pass "
            f"{operand.name}_scaling={scaling!r}. For the second, pass {scales.name}.mT",
            ScalingWarning,
        )


def _check_halves(
    b: Layout, scales: Layout, candidates: Collection[Scaling], stated: Scaling | None
) -> None:
    """Gate and up may have been quantised apart and then joined, each with blocks of its own."""
    *groups, n, k = b.shape
    half = n // 2

    def fits_halves(scaling: Scaling) -> bool:
        down, across = scale_shape((half, k), scaling)
        return scales.shape == (*groups, 2 * down, across)

    fitting = {s: h for s in candidates if (h := SCALE_BLOCKS[s][0]) and fits_halves(s)}
    # Where the blocks divide a half, both readings are the same.
    if not fitting or any(half % height == 0 for height in fitting.values()):
        return
    (scaling, height), down = next(iter(fitting.items())), scales.shape[-2] // 2
    advice = (
        f"give each row its own scales, with torch.cat([s.repeat_interleave({height}, -2)"
        f"[..., :{half}, :] for s in {scales.name}.chunk(2, -2)], -2)"
    )
    if scales.shape != scale_shape(b.shape, scaling):
        raise ArgumentError(
            f"{scales.name} has {down} rows for each half of {b.name}, but blocks are laid over "
            f"all of its {n} rows; {advice}"
        )
    if not stated:
        warn_caller(
            f"{scales.name} is read as {2 * down} blocks over all {n} rows of {b.name}, but would "
            f"also fit gate and up halves with {down} each. If they were quantised as one "
            f"matrix, pass {b.name}_scaling={scaling!r}. If they were quantised "
            f"apart, this result is wrong: {advice}",
            ScalingWarning,
        )


def dtype_in_kernel(scales: Layout, scaling: Scaling) -> str:
    """Wide blocks have few scales to convert, and only FP32 ones can be copied in bulk."""
    as_stored = scales.dtype == EXPONENT_TYPE and shapes.is_narrow(scaling)
    return scales.dtype if as_stored else "float32"


def readable_scales(plan: Plan, data: Layout, scales: Layout, scaling: Scaling) -> Layout:
    if data.dtype == WORD_TYPE:
        return by_rows(plan.converted(scales, scales.dtype))
    shape = scale_shape(data.shape, scaling)
    scales = plan.converted(scales, dtype_in_kernel(scales, scaling))
    return scales if scales.shape == shape else scales.broadcast(shape)


def readable(plan: Plan, data: Layout, scales: Layout, scaling: Scaling) -> tuple[Layout, Layout]:
    """An operand and its scales, as the kernel takes them."""
    scales = readable_scales(plan, data, scales, scaling)
    return plan.tma_addressable(data), scales


def by_rows(scales: Layout) -> Layout:
    """The scales of packed weights as the IR has them: [..., N, blocks]."""
    return scales.view(scales.shape[:-VERSION], scales.strides[:-VERSION]).transposed
