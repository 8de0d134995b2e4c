"""The IR of a function of one op that needs no schedule, such as `quantize`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fp8gemm._compile.kernels import Kernel
from fp8gemm._dispatch.plan import Plan
from fp8gemm._interop.layout import Layout
from fp8gemm._ir.dtypes import mlir_type
from fp8gemm._ir.problem import tensor_type


class Clause(NamedTuple):
    """An operand, which the op's syntax spells `keyword(%name : type)`."""

    keyword: str
    name: str
    tensor: Layout
    # Whether the kernel is compiled for its last size. It serves any value of the others.
    static_width: bool = False

    @property
    def type(self) -> str:
        *outer, width = self.tensor.shape
        shape = (*(None for _ in outer), width if self.static_width else None)
        return tensor_type(shape, mlir_type(self.tensor.dtype))


def launch_op(
    plan: Plan,
    op: str,
    clauses: Sequence[Clause],
    attributes: Sequence[str] = (),
    *,
    dependent_launch: bool = False,
    results: int | None = None,
) -> None:
    """Adds a function of one op. From "outs" on, clauses are destinations: all, or `results`."""
    outs = clauses[[clause.keyword for clause in clauses].index("outs") :][:results]
    parameters = ",\n    ".join(
        f'%{x.name}: {x.type} {{fp8gemm.name = "{x.name}"}}' for x in clauses
    )
    operands = "".join(f"\n      {x.keyword}(%{x.name} : {x.type})" for x in clauses)
    options = f" {{{', '.join(attributes)}}}" if attributes else ""
    names, types = ", ".join(f"%new_{x.name}" for x in outs), ", ".join(x.type for x in outs)
    ir = (
        f"func.func @fp8gemm_{op.partition('<')[0]}(\n    {parameters}) -> ({types}) {{\n"
        f"  {names} = fp8gemm.{op}{operands}{options} -> {types}\n"
        f"  return {names} : {types}\n"
        "}\n"
    )
    plan.launch(
        Kernel(ir),
        [clause.tensor for clause in clauses],
        dependent_launch=bool(dependent_launch),
        skip=not any(x.tensor.size for x in outs),
    )
