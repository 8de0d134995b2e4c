"""Plans `moe`, which is one compiled function. The compiler decides what that launches."""

from __future__ import annotations

from typing import Any

from fp8gemm._compile.selection import LayerQuery, select_layer, select_layer_kernels
from fp8gemm._dispatch.operation import Operation
from fp8gemm._dispatch.plan import Plan
from fp8gemm._interop.keywords import by_name
from fp8gemm._interop.layout import Layout
from fp8gemm._ir.experts import ExpertLayer
from fp8gemm._ops.common_rules import split_bias
from fp8gemm._ops.moe_arguments import Operands, Options, describe
from fp8gemm._ops.scale_rules import readable

# The multiples of G that `expected_m` is turned into. They are few, since each costs a table.
_SPREADS = [2**power for power in range(9)]


def _plan_call(plan: Plan, values: tuple[Any, ...], **layouts: Any) -> Layout:
    operands, options = Operands(**layouts), Options(**by_name(Options._fields, values))
    layer, out_dtype = describe(operands, options)
    if out := operands.out:
        plan.writes(out, may_be=(operands.x, operands.addend))
    else:
        out = plan.allocate("out", operands.x.shape, out_dtype)

    tokens, totals = out.shape[0], _total_experts(operands, options)
    schedules = options.w1_schedule, options.w2_schedule
    limit = options.max_sms or 0
    queries = [LayerQuery(layer, options.path, schedules, n, limit, plan.target) for n in totals]
    plan.layers.append((queries[0], tokens))
    plan.kernels_for_any_m = lambda: [x for query in queries for x in select_layer_kernels(query)]
    tensors = _as_kernels_take(plan, operands, layer) | {"out": out}
    plan.launch(
        lambda: select_layer(queries[0], tokens).kernel,
        [tensors[name] for name in layer.arguments],
        max_sms=options.max_sms,
        dependent_launch=bool(options.dependent_launch),
        needs_workspace=True,
        skip=out.size == 0,
    )
    return out


def _total_experts(operands: Operands, options: Options) -> list[int]:
    """Over how many experts the ids are spread: in this call, and then with other tokens."""
    local = operands.w2.shape[0]
    if not options.expected_m:
        return [max(local, operands.expert_map.size if operands.expert_map else 0)]
    implied = max(operands.topk_ids.size / options.expected_m, local)
    totals = (local * spread for spread in _SPREADS)
    return sorted(totals, key=lambda total: max(total / implied, implied / total))


def _as_kernels_take(plan: Plan, operands: Operands, layer: ExpertLayer) -> dict[str, Layout]:
    """The function's inputs by name: the caller's tensors, views of them, or copies."""
    given = {name: x for name, x in operands._asdict().items() if x}
    tensors = {"topk_ids": _signed_ids(plan, operands.topk_ids)}
    scalings = {"x": layer.x_scaling, "w1": layer.w1.scaling, "w2": layer.w2.scaling}
    for name, scaling in scalings.items():
        if scaling:
            scales = f"{name}_scales"
            tensors[name], tensors[scales] = readable(plan, given[name], given[scales], scaling)
    for name, tensor in given.items():
        if name not in tensors and name != "out":
            tensors[name] = plan.converted(
                tensor, "int32" if name == "expert_map" else tensor.dtype
            )
    if operands.w1_bias and layer.w1.epilogue.is_gated:
        tensors |= {f"w1_{name}": half for name, half in split_bias(tensors["w1_bias"]).items()}
    return tensors


def _signed_ids(plan: Plan, ids: Layout) -> Layout:
    """An unsigned id that turns negative was no expert's before, either."""
    if ids.itemsize < 4:
        return plan.copy(ids, "int32")
    return plan.converted(ids, ids.dtype)._replace(dtype=ids.dtype.removeprefix("u"))


_REQUIRED = Operands._fields.index("x_scales")
MOE = Operation(_plan_call, Operands._fields[:_REQUIRED], Operands._fields[_REQUIRED:])
