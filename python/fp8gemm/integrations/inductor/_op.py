"""`torch.ops.fp8gemm.fused_matmul`, which Inductor's code calls: a matmul with any epilogue."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import torch

from fp8gemm._compile.selection import select_kernel
from fp8gemm._dispatch.operation import Operation
from fp8gemm._dispatch.plan import Plan
from fp8gemm._dispatch.replay import Varies
from fp8gemm._interop.layout import Layout
from fp8gemm._ir.dtypes import mlir_type
from fp8gemm._ir.epilogue import Epilogue, Input, InputKind
from fp8gemm._ir.shapes import WEIGHT_SCALING
from fp8gemm._ops.matmul_arguments import Description, Operands, Options, describe
from fp8gemm._ops.matmul_planner import VARIATIONS, plan_matmul, rows_served

_VARIATIONS: dict[InputKind, Varies] = {
    "scalar": Varies(0),
    "row": Varies.LENGTH,
    "column": Varies(0),
    "element": Varies.ROWS,
}
# The tensors that an epilogue may read. With more, a kernel of Inductor's would be quicker.
INPUTS = {f"{kind}{index}": kind for kind in _VARIATIONS for index in range(2)}


@dataclasses.dataclass(frozen=True)
class _WrittenEpilogue(Epilogue):
    block: str = ""

    def to_ir(self, *, approximate: bool) -> list[str]:
        return [self.block] if self.block else []


def _plan_call(plan: Plan, values: tuple[Any, ...], **layouts: Any) -> Layout | tuple[Layout, ...]:
    block, gated, out_dtype, fast_accum, dynamic_k = values
    inputs = {name: x for name in INPUTS if (x := layouts.pop(name))}
    operands = Operands(**layouts)
    # Any gated activation gives the right shapes.
    options = Options(
        out_dtype,
        b_scaling=WEIGHT_SCALING if _has_weight_blocks(operands) else None,
        activation="swiglu" if gated else None,
        dynamic_k=dynamic_k,
        grouping="offsets" if operands.groups else None,
    )
    declared = (Input(name, INPUTS[name], mlir_type(x.dtype)) for name, x in inputs.items())
    epilogue = _WrittenEpilogue(tuple(declared), options.activation, block=block)

    def describe_with(options: Options) -> Description:
        description = describe(operands, options, plan.target)
        problem = dataclasses.replace(description.query.problem, epilogue=epilogue)
        return description._replace(query=description.query._replace(problem=problem))

    chosen = promoting = describe_with(options)
    # PyTorch's flag only permits it, and `fast_accum` would forgo a split of K that saves more.
    if fast_accum and not _splits_k(promoting):
        chosen = describe_with(options._replace(fast_accum=True))
    readable = [plan.converted(x, x.dtype) for x in inputs.values()]
    result = plan_matmul(plan, operands, options, chosen, readable)

    def rows() -> range:
        both = [
            rows_served(operands.a, options, x.query, x.expected_m) for x in (chosen, promoting)
        ]
        return range(max(x.start for x in both), min(x.stop for x in both))

    plan.rows = rows
    return result


def _has_weight_blocks(operands: Operands) -> bool:
    return operands.b_scales.shape[-2:-1] not in ((), (1,), operands.b.shape[-2:-1])


def _splits_k(description: Description) -> bool:
    schedule = select_kernel(description.query, description.expected_m).schedule
    return bool(re.search(r"\bsplit_k = (?!1\b)", schedule))


_OPERATION = Operation(
    _plan_call,
    ("a", "a_scales", "b", "b_scales"),
    ("groups", *INPUTS),
    VARIATIONS | {name: _VARIATIONS[kind] for name, kind in INPUTS.items()},
)
_OPTION_COUNT = 5


def run(*arguments: Any) -> Any:
    """It takes the op's arguments, with tensors or with placeholders."""
    return _OPERATION(arguments[-_OPTION_COUNT:], *arguments[:-_OPTION_COUNT])


def _fake(a: torch.Tensor, a_scales: torch.Tensor, b: torch.Tensor, *others: Any) -> torch.Tensor:
    _, gated, out_dtype, *_ = others[-_OPTION_COUNT:]
    return a.new_empty((*a.shape[:-1], b.shape[-2] // 2 if gated else b.shape[-2]), dtype=out_dtype)


_library: Any = torch.library.Library("fp8gemm", "FRAGMENT")  # type: ignore[no-untyped-call]
_library.define(
    "fused_matmul(Tensor a, Tensor a_scales, Tensor b, Tensor b_scales, "
    + "".join(f"Tensor? {name}, " for name in ("groups", *INPUTS))
    + "str epilogue, bool gated, ScalarType out_dtype, bool fast_accum, bool dynamic_k) -> Tensor",
    tags=[torch.Tag.needs_fixed_stride_order],
)
_library.impl("fused_matmul", run, "CompositeExplicitAutograd")
torch.library.register_fake("fp8gemm::fused_matmul", _fake, lib=_library)
FUSED_MATMUL: Callable[..., torch.Tensor] = torch.ops.fp8gemm.fused_matmul.default
