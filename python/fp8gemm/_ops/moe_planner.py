"""Checks and plans `moe`: route, quantise, two grouped matmuls, and combine."""

from __future__ import annotations

from typing import Any, NamedTuple, get_args

from fp8gemm._dispatch.operation import Operation
from fp8gemm._dispatch.plan import Plan
from fp8gemm._interop.layout import Layout, padded_columns, padded_rows
from fp8gemm._ir.dtypes import FP8_TYPES, WIDE_FLOAT_TYPES
from fp8gemm._ir.shapes import (
    MAX_GROUPS,
    MAX_SIZE,
    OUTPUT_SCALING,
    Scaling,
    Shape,
    round_up,
    scale_shape,
)
from fp8gemm._ops import quantize_planner
from fp8gemm._ops.keywords import by_name, check_choice
from fp8gemm._ops.matmul_arguments import Operands, Options
from fp8gemm._ops.matmul_planner import plan_matmul
from fp8gemm._ops.memory_bound import Clause, launch_op
from fp8gemm.errors import ArgumentError

_MAX_CHOICES = 32
# Each intermediate starts on a line of the L2 cache.
_LINE_BYTES = 128


class _Operands(NamedTuple):
    x: Layout
    topk_ids: Layout
    topk_weights: Layout
    w1: Layout
    w1_scales: Layout
    w2: Layout
    w2_scales: Layout
    out: Layout | None


class _Options(NamedTuple):
    first_expert: int = 0
    clamp: float | None = None
    expected_m: int | None = None
    batch_invariant: bool = False
    max_sms: int | None = None
    dependent_launch: bool = False
    w1_scaling: Scaling | None = None


class _Scratch(NamedTuple):
    """What passes between the launches. It has a row for each choice of each token."""

    rows: Layout
    ends: Layout
    tokens: Layout
    token_scales: Layout
    hidden: Layout
    hidden_scales: Layout
    outputs: Layout


def launch_route(
    plan: Plan, ids: Layout, rows: Layout, ends: Layout, first_expert: int, dependent_launch: bool
) -> None:
    clauses = [
        Clause("ids", "topk_ids", plan.converted(ids, ids.dtype), static_width=True),
        Clause("outs", "rows", rows, static_width=True),
        Clause("ends", "ends", ends),
    ]
    attributes = [f"first_expert = {first_expert:d}"]
    launch_op(plan, "route", clauses, attributes, dependent_launch=dependent_launch)


def _plan_call(plan: Plan, values: tuple[Any, ...], **layouts: Any) -> Layout:
    operands, options = _Operands(**layouts), _Options(**by_name(_Options._fields, values))
    _check_types(operands)
    _check_shapes(operands)
    check_choice("w1_scaling", options.w1_scaling, (*get_args(Scaling), None))
    first = options.first_expert
    if not (isinstance(first, int) and 0 <= first <= MAX_SIZE):
        raise ArgumentError(f"first_expert is {first!r}; pass an int from 0 to 2**30")
    x, ids, weights, w1, w1_scales, w2, w2_scales, out = operands
    if out:
        plan.writes(out, may_be=x)
    else:
        out = plan.allocate("out", x.shape, x.dtype)
    scratch = _allocate_scratch(plan, operands)

    def multiply(*factors: Layout, out: Layout, out_scales: Layout | None, **epilogue: Any) -> None:
        a, a_scales, b, b_scales = factors
        matmul = Options(
            a_scaling=OUTPUT_SCALING,
            grouping="offsets",
            expected_m=options.expected_m,
            batch_invariant=options.batch_invariant,
            max_sms=options.max_sms,
            **epilogue,
        )
        tensors = Operands(a, a_scales, b, b_scales, scratch.ends, out, out_scales)
        plan_matmul(plan, tensors, matmul)

    launch_route(plan, ids, scratch.rows, scratch.ends, first, options.dependent_launch)
    # Only this launch starts early. Doing so slows the matmuls by up to 5%.
    tokens = scratch.tokens, scratch.token_scales
    quantize_planner.launch_quantize(
        plan, x, *tokens, quantize_planner.Options(dependent_launch=True), scatter=scratch.rows
    )
    hidden, hidden_scales = scratch.hidden, scratch.hidden_scales
    gating = {"activation": "swiglu", "clamp": options.clamp, "b_scaling": options.w1_scaling}
    multiply(*tokens, w1, w1_scales, out=hidden, out_scales=hidden_scales, **gating)
    multiply(hidden, hidden_scales, w2, w2_scales, out=scratch.outputs, out_scales=None)
    weights = plan.converted(weights, weights.dtype)
    combine = [
        Clause("x", "outputs", scratch.outputs),
        Clause("rows", "rows", scratch.rows, static_width=True),
        Clause("weights", "topk_weights", weights, static_width=True),
        Clause("outs", "out", out),
    ]
    launch_op(plan, "combine", combine, dependent_launch=False)
    return out


def _allocate_scratch(plan: Plan, operands: _Operands) -> _Scratch:
    """One allocation, in which the experts' outputs take the place of their inputs."""
    (experts, width, inner), count = operands.w2.shape, operands.topk_ids.size
    end = 0

    def place(name: str, shape: Shape, dtype: str, strides: Shape | None = None) -> Layout:
        nonlocal end
        layout = Layout(name, shape, strides or padded_rows(shape, dtype), dtype, 0, -1, end)
        end += round_up(layout.span, _LINE_BYTES)
        return layout

    def place_quantized(name: str, columns: int) -> tuple[Layout, Layout]:
        blocks = scale_shape((count, columns), OUTPUT_SCALING)
        scales = place(f"{name}_scales", blocks, "float32", padded_columns(blocks, "float32"))
        return place(name, (count, columns), "float8_e4m3fn"), scales

    rows, ends = place("rows", operands.topk_ids.shape, "int32"), place("ends", (experts,), "int32")
    hidden = place_quantized("hidden", inner)
    shared = end
    tokens = place_quantized("tokens", width)
    size, end = end, shared
    # An expert's output may be beyond FP16's range until its routing weight has been applied.
    dtype = "bfloat16" if operands.x.dtype == "bfloat16" else "float32"
    outputs = place("outputs", (count, width), dtype)

    slot = plan.allocate("scratch", (max(size, end),), "uint8").slot
    return _Scratch(*(x._replace(slot=slot) for x in (rows, ends, *tokens, *hidden, outputs)))


def _check_types(operands: _Operands) -> None:
    allowed: dict[str, tuple[str, ...]] = {"topk_ids": ("int32", "int64")}
    allowed |= dict.fromkeys(("w1", "w2"), FP8_TYPES)
    allowed |= dict.fromkeys(("x", "topk_weights", "out"), WIDE_FLOAT_TYPES)
    for name, dtypes in allowed.items():
        if (tensor := getattr(operands, name)) and tensor.dtype not in dtypes:
            raise ArgumentError(f"{name} is {tensor.dtype}; pass one of {', '.join(dtypes)}")


def _check_shapes(operands: _Operands) -> None:
    x, ids, weights, w1, _, w2, _, out = operands
    for tensor, sizes in ((x, "T, H"), (ids, "T, k"), (w2, "G, H, I")):
        if len(tensor.shape) != len(sizes.split()):
            raise ArgumentError(
                f"{tensor.name} has shape {list(tensor.shape)}, but must be [{sizes}]; reshape it"
            )
    (tokens, width), choices, (experts, _, inner) = x.shape, ids.shape[1], w2.shape
    for given, sizes, shape in (
        (ids, "T, k", (tokens, choices)),
        (weights, "T, k", (tokens, choices)),
        (w2, "G, H, I", (experts, width, inner)),
        (w1, "G, 2I, H", (experts, 2 * inner, width)),
        (out, "T, H", x.shape),
    ):
        if given and given.shape != shape:
            raise ArgumentError(
                f"{given.name} has shape {list(given.shape)}, but x, topk_ids and w2 make it "
                f"[{sizes}] = {list(shape)}; pass a tensor of that shape"
            )
    for name, count, unit, least, most in (
        ("topk_ids", choices, "choices for each token", 1, _MAX_CHOICES),
        ("w2", experts, "experts", 1, MAX_GROUPS),
        ("x", tokens, "tokens", 0, MAX_SIZE // _MAX_CHOICES),
    ):
        if not least <= count <= most:
            raise ArgumentError(
                f"{name} has {count} {unit}, but a call takes {least} to {most}; "
                "make several calls for more"
            )


MOE = Operation(_plan_call, _Operands._fields[:-1], ("out",))
