"""The rules for a matmul's arguments, and the problem that valid arguments describe."""

from __future__ import annotations

import math
from typing import NamedTuple, get_args

from fp8gemm._compile.selection import Query
from fp8gemm._interop.keywords import check_choice, check_count
from fp8gemm._interop.layout import TMA_ALIGNMENT, Layout
from fp8gemm._ir import shapes
from fp8gemm._ir.dtypes import FP8_TYPES, WIDE_FLOAT_TYPES, itemsize, mlir_type
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS, Activation, Epilogue, Input
from fp8gemm._ir.packing import WORD_TYPE, read_packing
from fp8gemm._ir.problem import Problem
from fp8gemm._ir.shapes import (
    GROUPINGS,
    MAX_GROUPS,
    AnyGrouping,
    Grouping,
    Scaling,
    Shape,
    scale_shape,
)
from fp8gemm._ops import common_rules, scale_rules
from fp8gemm._ops.common_rules import check_input
from fp8gemm.errors import ArgumentError

_OUTPUT_TYPES = (*WIDE_FLOAT_TYPES, *FP8_TYPES)
# Below this, K does not change the choice of schedule.
_LEAST_EXPECTED_K = 128


class Operands(NamedTuple):
    """The tensors of a call. It lacks `groups` if it is dense, and `out` if it allocates."""

    a: Layout
    a_scales: Layout
    b: Layout
    b_scales: Layout
    groups: Layout | None = None
    out: Layout | None = None
    out_scales: Layout | None = None
    alpha: Layout | None = None
    bias: Layout | None = None
    row_weights: Layout | None = None
    residual: Layout | None = None


class Options(NamedTuple):
    """The other arguments of a call."""

    out_dtype: object = None
    a_scaling: Scaling | None = None
    b_scaling: Scaling | None = None
    accumulate: bool = False
    fast_accum: bool = False
    batch_invariant: bool = False
    schedule: str | None = None
    max_sms: int | None = None
    dependent_launch: bool = False
    activation: Activation | None = None
    clamp: float | None = None
    power_of_two: bool = False
    dynamic_k: bool = False
    grouping: Grouping | None = None
    alignment: int = 1
    zero_padding: bool = False
    expected_m: int | None = None
    check_groups: bool = False
    keep_tail: bool = False


class Description(NamedTuple):
    query: Query
    expected_m: int
    out_shape: Shape
    out_dtype: str


def describe(operands: Operands, options: Options, target: str) -> Description:
    """Checks a call."""
    a, a_scales, b, b_scales, groups, out, *_ = operands
    grouping: AnyGrouping = options.grouping
    if groups:
        check_choice("grouping", grouping, get_args(Grouping))
    elif len(a.shape) == len(b.shape) == 3:
        grouping = "batched"
    rule = GROUPINGS[grouping]
    _check_options(options, allocates=out is None)
    _check_operands(a, b, b_scales, grouping)
    (m, k), n = a.shape[-2:], b.shape[-2]
    group_count = _count_groups(a, b, groups, grouping) if groups else _count_matrices(a, b)

    check_choice("activation", options.activation, (*get_args(Activation), None))
    if (gated := options.activation in GATED_ACTIVATIONS) and n % 2:
        raise ArgumentError(
            f"b has N = {n}, but {options.activation!r} needs an even N; "
            "pass gate rows, then as many up rows"
        )
    out_shape = shapes.shape_of(rule.out, group_count, m, n // 2 if gated else n, k)
    out_dtype = common_rules.output_dtype(out, options.out_dtype, "bfloat16", _OUTPUT_TYPES)
    if out is not None:
        _check_output(out, out_shape)
    _check_quantization(out, operands.out_scales, out_dtype, options)
    whole_rows = out_shape[-1] * itemsize(out_dtype) % TMA_ALIGNMENT == 0
    a_scalings = [options.a_scaling] if options.a_scaling else scale_rules.USUAL_SCALINGS
    a_scaling = scale_rules.find_scaling(a, a_scales, a_scalings, options.fast_accum)
    if not options.a_scaling:
        scale_rules.warn_of_transposed_rows(a, a_scales, a_scaling)
    weights = scale_rules.describe_weights(
        b, b_scales, options.b_scaling, gated=gated, fast_accum=options.fast_accum
    )

    problem = Problem(
        n=n,
        k=None if rule.along == "K" or options.dynamic_k else k,
        a_type=mlir_type(a.dtype),
        b_type=mlir_type(b.dtype),
        out_type=mlir_type(out_dtype),
        a_scaling=a_scaling,
        b_scaling=weights.scaling,
        a_scale_type=mlir_type(scale_rules.dtype_in_kernel(a_scales, a_scaling)),
        b_scale_type=weights.scale_type,
        b_format=weights.packing,
        keep_tail=options.keep_tail,
        grouping=grouping,
        group_count=group_count,
        alignment=options.alignment,
        accumulate=options.accumulate,
        fast_accum=options.fast_accum,
        batch_invariant=options.batch_invariant,
        zero_padding=options.zero_padding or (out is None and rule.has_padding),
        unaligned_output=not (whole_rows and (out is None or out.is_tma_addressable)),
        power_of_two=options.power_of_two,
        epilogue=_describe_epilogue(
            operands, options, out_shape, group_count if grouping else None
        ),
    )
    expected_m = options.expected_m or guess_rows_per_group(problem, m)
    expected_k = None
    if problem.k is None:
        # K changes from step to step, and each new value would cost a table and its kernels.
        k_per_group = k / group_count if rule.along == "K" else k
        expected_k = 1 << round(math.log2(max(k_per_group, _LEAST_EXPECTED_K)))
    query = Query(problem, options.schedule, expected_k, options.max_sms or 0, target)
    return Description(query, expected_m, out_shape, out_dtype)


def guess_rows_per_group(problem: Problem, m: int) -> int:
    if GROUPINGS[problem.grouping].along != "M":
        return max(m, 1)
    rows = max(shapes.ceil_div(m, problem.group_count), 1)
    contiguous = problem.grouping == "contiguous"
    alignment = shapes.CONTIGUOUS_ALIGNMENT if contiguous else problem.alignment
    # An aligned group ends, on average, half-way through its last block.
    return rows - min(rows, alignment) // 2


def _check_options(options: Options, *, allocates: bool) -> None:
    for name in ("a_scaling", "b_scaling"):
        check_choice(name, getattr(options, name), (*get_args(Scaling), None))
    for name in ("max_sms", "expected_m", "alignment"):
        check_count(name, getattr(options, name))
    if options.alignment > shapes.MAX_ALIGNMENT:
        raise ArgumentError(f"alignment is {options.alignment}; pass 1 to {shapes.MAX_ALIGNMENT}")
    if options.accumulate and allocates:
        raise ArgumentError("accumulate adds to out, but there is none; pass out=")
    if options.alignment != 1 and not GROUPINGS[options.grouping].takes_alignment:
        raise ArgumentError(
            f"alignment applies to the grouping 'offsets', not {options.grouping!r}; omit it"
            + (
                " if every group starts on a multiple of 128 rows, and otherwise use 'offsets'"
                if options.grouping == "contiguous"
                else ""
            )
        )
    if options.zero_padding and not GROUPINGS[options.grouping].has_padding:
        raise ArgumentError(
            f"zero_padding clears padding rows, but {options.grouping!r} has none; omit it"
        )
    if options.keep_tail and (
        allocates or not options.zero_padding or options.grouping != "offsets"
    ):
        raise ArgumentError(
            "keep_tail limits zero_padding in a given out, under the grouping 'offsets'; omit it"
        )
    if options.zero_padding and options.accumulate:
        raise ArgumentError("zero_padding would erase rows that accumulate keeps; omit one of them")


def _check_operands(a: Layout, b: Layout, b_scales: Layout, grouping: AnyGrouping) -> None:
    rule = GROUPINGS[grouping]
    for name, operand, dimensions in (("a", a, rule.a), ("b", b, rule.b)):
        if operand.dtype not in FP8_TYPES and (name, operand.dtype) != ("b", WORD_TYPE):
            raise ArgumentError(
                f"{name} is {operand.dtype}, but must be float8_e4m3fn or float8_e5m2; "
                "quantise its values, times any scales, or .view() bytes that are one of those"
                + (", or pass 4-bit weights through fp8gemm.pack_weights" if name == "b" else "")
            )
        if len(operand.shape) != len(dimensions.split()):
            user = f"the grouping {grouping!r}" if grouping else "matmul"
            advice = "" if grouping else ", or pass a batch as [G, M, K] and [G, N, K]"
            raise ArgumentError(
                f"{name} has shape {list(operand.shape)}, but {user} needs [{dimensions}]; "
                f"reshape it{advice}"
            )
        if max(operand.shape[-2:]) > shapes.MAX_SIZE:
            raise ArgumentError(
                f"{name} has shape {list(operand.shape)}, but M, N and K are at most 2**30; "
                "split the problem"
            )
    packing = read_packing(b.shape, b.dtype, b_scales.shape, b_scales.dtype)
    if packing and rule.along == "K":
        raise ArgumentError(f"b is packed, but {grouping!r} takes only FP8; quantise it to that")
    if a.shape[-1] != (k := packing.k if packing else b.shape[-1]):
        raise ArgumentError(
            f"a has K = {a.shape[-1]} and b has K = {k}, but they must agree; "
            "K is the last dimension of both, so pass a [K, N] matrix as b.mT, and its scales "
            "as b_scales.mT if they are a matrix too"
        )
    if rule.along == "K" and a.shape[-1] % shapes.K_GROUP_ALIGNMENT:
        raise ArgumentError(
            f"a has K = {a.shape[-1]}, but {grouping!r} needs a multiple of "
            f"{shapes.K_GROUP_ALIGNMENT}; pad each group with zeros"
        )


def _count_matrices(a: Layout, b: Layout) -> int:
    count = math.prod(b.shape[:-2])
    if a.shape[:-2] != b.shape[:-2]:
        raise ArgumentError(
            f"a has {a.shape[0]} matrices and b has {count}, but they must agree; "
            "pass as many of each, or one [N, K] matrix as b and all the rows as an [M, K] a"
        )
    if count > shapes.MAX_BATCH:
        raise ArgumentError(
            f"b has {count} matrices, but a call takes at most 2**20; make several calls"
        )
    return count


def _count_groups(a: Layout, b: Layout, groups: Layout, grouping: AnyGrouping) -> int:
    if groups.dtype != "int32":
        raise ArgumentError(f"groups is {groups.dtype}, but must be int32; pass groups.int()")
    if len(groups.shape) != 1:
        raise ArgumentError(f"groups has shape {list(groups.shape)}, but must be 1-D; flatten it")

    rule = GROUPINGS[grouping]
    owner, count = ("b", b.shape[0]) if "G" in rule.b else ("groups", groups.shape[0])
    if not 1 <= count <= MAX_GROUPS:
        raise ArgumentError(
            f"{owner} has {count} groups, but a call takes 1 to {MAX_GROUPS}; "
            "make several calls for more, and none for none"
        )
    if "G" in rule.a and a.shape[0] != count:
        raise ArgumentError(
            f"a has {a.shape[0]} groups and b has {count}, but they must agree; "
            "give an idle group a count of 0"
        )
    length, unit = (a.shape[0], "row of a") if rule.groups == "M" else (count, "group of b")
    if groups.shape[0] != length:
        raise ArgumentError(
            f"groups has {groups.shape[0]} entries, but {grouping!r} needs {length}; "
            f"pass one for each {unit}"
        )
    return count


def _check_output(out: Layout, shape: Shape) -> None:
    if out.shape != shape:
        raise ArgumentError(
            f"out has shape {list(out.shape)}, but the result has {list(shape)}; "
            "pass a tensor of that shape, or omit out"
        )


def _check_quantization(
    out: Layout | None, scales: Layout | None, dtype: str, options: Options
) -> None:
    if scales and not out:
        raise ArgumentError("out has scales but no data; pass both, or omit out")
    if dtype not in FP8_TYPES:
        if scales:
            raise ArgumentError(f"out is a pair, but {dtype} has no scales; pass its data alone")
        if options.power_of_two:
            raise ArgumentError(
                f"power_of_two rounds the scales of an FP8 result, but {dtype} has none; omit it"
            )
    elif options.accumulate:
        raise ArgumentError(f"accumulate cannot add to {dtype}; pass residual= instead")
    elif out:
        shape = scale_shape(out.shape, shapes.OUTPUT_SCALING)
        if not scales or (scales.shape, scales.dtype) != (shape, "float32"):
            raise ArgumentError(
                f"out is {dtype}, and so needs float32 scales of shape {list(shape)}; "
                "pass out=(data, scales)"
            )


def _describe_epilogue(
    operands: Operands, options: Options, out_shape: Shape, group_count: int | None
) -> Epilogue:
    n, activation = operands.b.shape[-2], options.activation
    per_group: list[Shape] = [] if group_count is None else [(group_count,)]
    inputs = []
    if alpha := operands.alpha:
        type_ = check_input(alpha, [alpha.shape] if alpha.size == 1 else [(), (1,), *per_group])
        inputs.append(Input("alpha", "scalar", type_, alpha.size > 1))
    if bias := operands.bias:
        inputs += common_rules.describe_bias(bias, n, group_count, activation)
    if weights := operands.row_weights:
        inputs.append(Input("row_weights", "row", check_input(weights, [out_shape[:-1]])))
    if residual := operands.residual:
        inputs.append(Input("residual", "element", check_input(residual, [out_shape])))
    return Epilogue(tuple(inputs), activation, common_rules.check_clamp(options.clamp, activation))
