"""The IR of a function of ops that need no schedule, such as `quantize`."""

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


class Op(NamedTuple):
    name: str
    clauses: Sequence[Clause]
    attributes: Sequence[str] = ()
    # From "outs" on, clauses are destinations: all, or so many.
    results: int | None = None

    @property
    def outs(self) -> Sequence[Clause]:
        return self.clauses[[x.keyword for x in self.clauses].index("outs") :][: self.results]

    def to_ir(self) -> str:
        operands = "".join(f"\n      {x.keyword}(%{x.name} : {x.type})" for x in self.clauses)
        options = f" {{{', '.join(self.attributes)}}}" if self.attributes else ""
        names, types = _spell_results(self.outs)
        return f"  {names} = fp8gemm.{self.name}{operands}{options} -> {types}\n"


def _spell_results(outs: Sequence[Clause]) -> tuple[str, str]:
    return ", ".join(f"%new_{x.name}" for x in outs), ", ".join(x.type for x in outs)


def launch_ops(plan: Plan, *ops: Op, dependent_launch: bool = False) -> None:
    """Adds a function of these ops. Clauses that share a name are one argument."""
    clauses = {x.name: x for op in ops for x in op.clauses}.values()
    outs = [x for op in ops for x in op.outs]
    parameters = ",\n    ".join(
        f'%{x.name}: {x.type} {{fp8gemm.name = "{x.name}"}}' for x in clauses
    )
    names, types = _spell_results(outs)
    ir = (
        f"func.func @fp8gemm_{ops[0].name.partition('<')[0]}(\n    {parameters}) -> ({types}) {{\n"
        f"{''.join(op.to_ir() for op in ops)}"
        f"  return {names} : {types}\n"
        "}\n"
    )
    plan.launch(
        Kernel(ir),
        [clause.tensor for clause in clauses],
        dependent_launch=bool(dependent_launch),
        skip=not any(x.tensor.size for x in outs),
    )
