"""Checks and plans `quantize` and `quantize_both`."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from fp8gemm._dispatch.operation import Operation
from fp8gemm._dispatch.plan import Plan
from fp8gemm._dispatch.replay import Varies
from fp8gemm._interop.keywords import by_name, check_choice
from fp8gemm._interop.layout import Layout, padded_rows, scale_strides, swap_last_two
from fp8gemm._ir.dtypes import (
    EXPONENT_TYPE,
    FP8_TYPES,
    WIDE_FLOAT_TYPES,
    advice_for_values,
    dtype_name,
)
from fp8gemm._ir.problem import scales_keyword
from fp8gemm._ir.shapes import MAX_SIZE, MIN_AMAX, SCALE_BLOCKS, Scaling, Shape, scale_shape
from fp8gemm._ops.memory_bound import Clause, Op, launch_ops
from fp8gemm._ops.scale_rules import find_scaling, readable_scales
from fp8gemm.errors import ArgumentError


class Options(NamedTuple):
    scaling: Scaling = "1x128"
    dtype: object = None
    power_of_two: bool = False
    transpose: bool = False
    min_amax: float = MIN_AMAX
    dependent_launch: bool = False
    scale_dtype: object = None


def _describe(
    plan: Plan,
    x: Layout,
    data: Layout,
    scales: Layout,
    options: Options,
    gather: Layout | None,
    *,
    given: bool = False,
    name: str = "out",
) -> Op:
    """The arguments have been checked, and any kernel can read `x`."""
    transpose = bool(options.transpose)
    if x.strides[-2] == 1 != x.strides[-1] and min(x.shape[-2:]) > 1 and not gather:
        # The kernel is fast only along the last dimension, so it transposes such a view itself.
        x, transpose = x.transposed, not transpose

    clauses = [Clause("x", "x", x)]
    if gather:
        clauses.append(Clause("gather", "gather", plan.converted(gather, "int32")))
    # A row is divided among as many threads as its length calls for.
    by_row = options.scaling == "row" and not transpose
    clauses += [
        Clause("outs", name, data, static_width=by_row),
        Clause(scales_keyword(options.scaling), "scale" if given else f"{name}_scales", scales),
    ]
    power_of_two = options.power_of_two or (scales.dtype == EXPONENT_TYPE and not given)
    flags = {"power_of_two": power_of_two, "transpose": transpose, "given_scales": given}
    attributes = [name for name, is_set in flags.items() if is_set]
    if options.min_amax != MIN_AMAX:
        attributes.append(f"min_amax = {options.min_amax:.17e} : f32")
    return Op("quantize", clauses, attributes, results=1 if given else 2)


def _check_options(options: Options) -> None:
    check_choice("scaling", options.scaling, get_args(Scaling))
    if not (isinstance(options.min_amax, numbers.Real) and MIN_AMAX <= options.min_amax <= 1):
        raise ArgumentError(f"min_amax is {options.min_amax!r}; pass a float from 1e-30 to 1")


def _result_shape(x: Layout, gather: Layout | None, transpose: bool) -> Shape:
    if x.dtype not in WIDE_FLOAT_TYPES:
        raise ArgumentError(
            f"x is {x.dtype}, but must be BF16, FP16 or FP32; {advice_for_values('x', x.dtype)}"
        )
    if len(x.shape) not in ((2,) if gather else (2, 3)):
        wanted = "[M, K] to be gathered from" if gather else "[M, K] or [G, M, K]"
        raise ArgumentError(f"x has shape {list(x.shape)}, but must be {wanted}; reshape it")
    if gather and (gather.dtype != "int32" or len(gather.shape) != 1):
        indices = "gather.flatten().nonzero()" if gather.dtype == "bool" else "gather"
        raise ArgumentError(
            f"gather is {gather.dtype} of shape {list(gather.shape)}, but must be row indices "
            f"in 1-D int32; pass {indices}.flatten().int()"
        )
    for tensor in filter(None, (x, gather)):
        if max(tensor.shape) > MAX_SIZE:
            raise ArgumentError(
                f"{tensor.name} has shape {list(tensor.shape)}, but each size is at most 2**30; "
                "split it"
            )
    shape = (*gather.shape, x.shape[1]) if gather else x.shape
    return swap_last_two(shape) if transpose else shape


def _data_type(out: Layout | None, requested: object) -> str:
    dtype = dtype_name(requested or (out.dtype if out else "float8_e4m3fn"))
    if out and out.dtype != dtype:
        raise ArgumentError(f"out is {out.dtype}, but dtype is {dtype}; omit dtype")
    if dtype not in FP8_TYPES:
        raise ArgumentError(
            f"{'out' if out else 'dtype'} is {dtype}; pass {' or '.join(FP8_TYPES)}"
        )
    return dtype


def _scale_type(out: Layout | None, options: Options) -> str:
    # Any other type of `out` is refused with its shape.
    usual = EXPONENT_TYPE if out and out.dtype == EXPONENT_TYPE else "float32"
    dtype = dtype_name(options.scale_dtype or usual)
    check_choice("scale_dtype", dtype, ("float32", EXPONENT_TYPE))
    if dtype == EXPONENT_TYPE and not SCALE_BLOCKS[options.scaling][1]:
        raise ArgumentError(
            f"scaling is {options.scaling!r}, but only blocks along K can have E8M0 scales; "
            "take float32 ones, with power_of_two=True"
        )
    return dtype


def _check_given_scale(
    options: Options, data: Layout | None, scales: Layout | None, shape: Shape
) -> None:
    if options.power_of_two or options.scale_dtype or options.min_amax != MIN_AMAX:
        raise ArgumentError(
            "scale is given, so no scale is chosen; omit power_of_two, min_amax and scale_dtype"
        )
    if scales or (data and data.shape != shape):
        raise ArgumentError(
            f"out must be data of shape {list(shape)} alone, as scale is given; "
            "pass that, or omit out"
        )


def _plan_call(plan: Plan, values: tuple[Any, ...], **layouts: Any) -> tuple[Layout, Layout]:
    options = Options(**by_name(Options._fields, values))
    x, gather, data, scales = (layouts[name] for name in ("x", "gather", "out", "out_scales"))
    _check_options(options)
    shape = _result_shape(x, gather, options.transpose)
    blocks, dtype = scale_shape(shape, options.scaling), _data_type(data, options.dtype)

    def lay_out_data(rows: int) -> tuple[Shape, Shape]:
        resized = (*shape[:-2], rows, shape[-1])
        return resized, padded_rows(resized, dtype)

    def lay_out_scales(rows: int) -> tuple[Shape, Shape]:
        resized = scale_shape((*shape[:-2], rows, shape[-1]), options.scaling)
        return resized, scale_strides(resized, options.scaling, scale_type)

    # A single row's strides say nothing of whether `x` is a transposed view.
    serves_any_m = not gather and not options.transpose and shape[-2] > 1
    if scale := layouts["scale"]:
        serves_any_m &= options.scaling == "tensor"
    if serves_any_m:
        plan.rows = lambda: range(2, MAX_SIZE + 1)

    def allocate(name: str, dtype: str, lay_out: Callable[[int], tuple[Shape, Shape]]) -> Layout:
        sizes, strides = lay_out(shape[-2])
        return plan.allocate(name, sizes, dtype, strides, resize=lay_out if serves_any_m else None)

    def launch(data: Layout, scales: Layout, given: bool) -> None:
        op = _describe(plan, plan.converted(x, x.dtype), data, scales, options, gather, given=given)
        launch_ops(plan, op, dependent_launch=options.dependent_launch)

    if scale:
        _check_given_scale(options, data, scales, shape)
        if data:
            plan.writes(data)
        data = data or allocate("out", dtype, lay_out_data)
        scales = readable_scales(plan, data, scale, find_scaling(data, scale, [options.scaling]))
        launch(data, scales, given=True)
        return data, scale

    scale_type = _scale_type(scales, options)
    if not data and not scales:
        data = allocate("out", dtype, lay_out_data)
        scales = allocate("out_scales", scale_type, lay_out_scales)
    elif (
        data and scales and (data.shape, scales.shape, scales.dtype) == (shape, blocks, scale_type)
    ):
        plan.writes(data)
        plan.writes(scales)
    else:
        raise ArgumentError(
            f"out must be a pair: data of shape {list(shape)}, and {scale_type} scales of shape "
            f"{list(blocks)}; pass such a pair, or omit out"
        )
    launch(data, scales, given=False)
    return data, scales


def _plan_both(plan: Plan, values: tuple[Any, ...], x: Layout) -> tuple[Layout, ...]:
    options = Options(**by_name(Options._fields, values))
    _check_options(options)
    check_choice("scaling", options.scaling, ("1x128", "128x128"))
    shape, dtype = _result_shape(x, None, transpose=False), _data_type(None, options.dtype)
    x, results, ops = plan.converted(x, x.dtype), list[Layout](), []
    for name, sizes in (("out", shape), ("transposed", swap_last_two(shape))):
        blocks = scale_shape(sizes, options.scaling)
        data = plan.allocate(name, sizes, dtype, padded_rows(sizes, dtype))
        strides = scale_strides(blocks, options.scaling)
        scales = plan.allocate(f"{name}_scales", blocks, "float32", strides)
        oriented = options._replace(transpose=name == "transposed")
        ops.append(_describe(plan, x, data, scales, oriented, None, name=name))
        results += data, scales
    launch_ops(plan, *ops, dependent_launch=options.dependent_launch)
    return tuple(results)


_VARIATIONS = {"x": Varies.ROWS, "out": Varies.ROWS, "out_scales": Varies.ROWS | Varies.STRIDES}
QUANTIZE = Operation(_plan_call, ("x",), ("gather", "out", "out_scales", "scale"), _VARIATIONS)
QUANTIZE_BOTH = Operation(_plan_both, ("x",))
