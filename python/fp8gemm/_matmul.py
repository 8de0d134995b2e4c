"""Plans `matmul` and `grouped_matmul`."""

from __future__ import annotations

from typing import Any

from fp8gemm._arguments import Operands, Options, describe
from fp8gemm._call import Operation
from fp8gemm._plan import Plan
from fp8gemm._problem import Scaling, scale_shape
from fp8gemm._selection import select_kernel
from fp8gemm._tensors import Layout


def plan_matmul(plan: Plan, operands: Operands, options: Options) -> Layout:
    """Checks a matmul, dense or grouped, and adds it to `plan`. Returns its result."""
    description = describe(operands, options)
    plan.matmuls.append((description.query, description.expected_m))
    problem, out = description.query.problem, operands.out
    if out is None:
        out = plan.allocate("out", description.out_shape, description.out_dtype)
    elif out in plan.inputs:
        plan.writes(out)

    arguments = [
        *_readable(plan, operands.a, operands.a_scales, problem.a_scaling),
        *_readable(plan, operands.b, operands.b_scales, problem.b_scaling),
    ]
    if operands.groups:
        arguments.append(plan.converted(operands.groups, "int32"))
    plan.launch(
        lambda: select_kernel(description.query, description.expected_m),
        [*arguments, out],
        max_sms=options.max_sms,
        dependent_launch=bool(options.dependent_launch),
        check_groups=bool(options.check_groups),
        skip=out.size == 0,
    )
    return out


def _readable(plan: Plan, data: Layout, scales: Layout, scaling: Scaling) -> tuple[Layout, Layout]:
    """An operand and its scales, as the kernel takes them."""
    shape = scale_shape(data.shape, scaling)
    scales = plan.converted(scales, "float32")
    return plan.tma_addressable(data), scales if scales.shape == shape else scales.broadcast(shape)


def _plan_call(plan: Plan, options: tuple[Any, ...], **layouts: Any) -> Layout:
    return plan_matmul(plan, Operands(**layouts), Options(*options))


_OPERANDS = ("a", "a_scales", "b", "b_scales")
DENSE = Operation(_plan_call, _OPERANDS, optional=["out"])
GROUPED = Operation(_plan_call, (*_OPERANDS, "groups"), optional=["out"])
