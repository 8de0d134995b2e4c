"""Plans `matmul` and `grouped_matmul`."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Sequence
from typing import Any

from fp8gemm._compile.selection import Query, rows_with_kernel_of, select_kernel, select_kernels
from fp8gemm._dispatch.operation import Operation
from fp8gemm._dispatch.plan import Plan
from fp8gemm._dispatch.replay import Varies
from fp8gemm._interop.keywords import by_name
from fp8gemm._interop.layout import Layout, padded_columns, padded_rows, row_major
from fp8gemm._ir import shapes
from fp8gemm._ir.dtypes import FP8_TYPES
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS, Input
from fp8gemm._ir.shapes import MAX_SIZE, Shape, scale_shape
from fp8gemm._ops.common_rules import split_bias
from fp8gemm._ops.matmul_arguments import (
    Description,
    Operands,
    Options,
    describe,
    guess_rows_per_group,
)
from fp8gemm._ops.scale_rules import readable


def plan_matmul(
    plan: Plan,
    operands: Operands,
    options: Options,
    description: Description,
    epilogue_inputs: Sequence[Layout],
) -> Layout | tuple[Layout, Layout]:
    """Adds a matmul, of any kind, to `plan`. An FP8 result is a pair."""
    plan.matmuls.append((description.query, description.expected_m))
    plan.rows = functools.partial(rows_served, operands.a, options, *plan.matmuls[0])
    plan.kernels_for_any_m = lambda: select_kernels(description.query)
    problem = description.query.problem
    out, *out_scales = _destination(plan, operands, description)

    is_flat = problem.grouping == "k_flat"
    a, b = (_dense(plan, x) if is_flat else x for x in (operands.a, operands.b))
    arguments = [
        *readable(plan, a, operands.a_scales, problem.a_scaling),
        *readable(plan, b, operands.b_scales, problem.b_scaling),
    ]
    if operands.groups:
        arguments.append(plan.converted(operands.groups, "int32"))
    plan.launch(
        lambda: select_kernel(description.query, description.expected_m),
        [*arguments, *epilogue_inputs, out, *out_scales],
        max_sms=options.max_sms,
        dependent_launch=bool(options.dependent_launch),
        check_groups=bool(options.check_groups),
        needs_workspace=is_flat,
        skip=out.size == 0,
    )
    return (out, out_scales[0]) if out_scales else out


def _dense(plan: Plan, data: Layout) -> Layout:
    strides = row_major(data.shape)
    return data if data.strides == strides else plan.copy(data, strides=strides)


def _destination(plan: Plan, operands: Operands, description: Description) -> list[Layout]:
    """The result, followed by its scales if it is FP8."""
    shape, dtype = description.out_shape, description.out_dtype
    if operands.out:
        given = [x for x in (operands.out, operands.out_scales) if x]
        for tensor in given:
            if tensor in plan.inputs:
                plan.writes(tensor, may_be=[operands.residual])
        return given
    if dtype not in FP8_TYPES:
        return [_allocate(plan, "out", shape, dtype, lambda shape, _: row_major(shape))]
    # Both are laid out for the next matmul.
    blocks = scale_shape(shape, shapes.OUTPUT_SCALING)
    return [
        _allocate(plan, "out", shape, dtype, padded_rows),
        _allocate(plan, "out_scales", blocks, "float32", padded_columns),
    ]


def _allocate(
    plan: Plan, name: str, shape: Shape, dtype: str, lay_out: Callable[[Shape, str], Shape]
) -> Layout:
    """A tensor that has as many rows as `a`."""
    strides, columns = lay_out(shape, dtype), shape[-1]

    def resize(rows: int) -> tuple[Shape, Shape]:
        resized = (*shape[:-2], rows, columns)
        return resized, lay_out(resized, dtype)

    def resize_matrix(rows: int) -> tuple[Shape, Shape]:
        return (rows, columns), strides

    same_strides = len(shape) == 2 and lay_out is not padded_columns
    return plan.allocate(
        name, shape, dtype, strides, resize=resize_matrix if same_strides else resize
    )


def _epilogue_input(plan: Plan, wanted: Input, operands: Operands, options: Options) -> Layout:
    given: Layout = getattr(operands, wanted.name.removeprefix("up_"))
    tensor = plan.converted(given, given.dtype)
    if wanted.kind == "scalar" and not wanted.per_group:
        return tensor.view(())
    if wanted.kind == "column" and options.activation in GATED_ACTIVATIONS:
        return split_bias(tensor)[wanted.name]
    return tensor


def _plan_call(plan: Plan, options: tuple[Any, ...], **layouts: Any) -> Layout | tuple[Layout, ...]:
    operands, named = Operands(**layouts), Options(**by_name(Options._fields, options))
    description = describe(operands, named, plan.target)
    wanted = description.query.problem.epilogue.inputs
    inputs = [_epilogue_input(plan, x, operands, named) for x in wanted]
    return plan_matmul(plan, operands, named, description, inputs)


def rows_served(a: Layout, options: Options, query: Query, expected_m: int) -> range:
    """The values of M that `plan_matmul` would plan alike, given the same strides."""
    m, problem = a.shape[-2], query.problem
    # A single row's strides mean nothing. With it, or with taller blocks, the same scales may fit
    # another scaling at another M.
    if m == 1 or shapes.SCALE_BLOCKS[problem.a_scaling][0] not in (1, None):
        return range(m, m + 1)
    # Its workspace grows with the tiles.
    if problem.grouping == "k_flat":
        return range(m, m + 1)
    if options.expected_m:
        return range(2, MAX_SIZE + 1)
    rows = rows_with_kernel_of(query, expected_m)
    sizes, guess = range(MAX_SIZE + 1), functools.partial(guess_rows_per_group, problem)
    first = bisect.bisect_left(sizes, rows[0], key=guess)
    return range(max(first, 2), bisect.bisect_right(sizes, rows[-1], key=guess))


_OPERANDS = ("a", "a_scales", "b", "b_scales")
_OPTIONAL = ("out", "out_scales", "alpha", "bias", "row_weights", "residual")
VARIATIONS = {
    **dict.fromkeys(("a", "out", "residual"), Varies.ROWS),
    **dict.fromkeys(("a_scales", "out_scales"), Varies.ROWS | Varies.STRIDES),
    **dict.fromkeys(("groups", "row_weights"), Varies.LENGTH),
}
DENSE = Operation(_plan_call, _OPERANDS, _OPTIONAL, VARIATIONS)
GROUPED = Operation(_plan_call, (*_OPERANDS, "groups"), _OPTIONAL, VARIATIONS)
