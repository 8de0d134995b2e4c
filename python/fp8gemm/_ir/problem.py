"""What a kernel is compiled for, and the level 0 IR that says so."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from fp8gemm._ir import shapes
from fp8gemm._ir.epilogue import Epilogue
from fp8gemm._ir.packing import WEIGHTS_PER_WORD, WeightFormat
from fp8gemm._ir.shapes import GROUPINGS, SCALE_BLOCKS, AnyGrouping, Scaling, scale_shape, shape_of

Schedule = str | Mapping[str, int]

# None is a size known only at run time.
_Shape = tuple[int | None, ...]

_SCHEDULE_PREFIX = "#fp8gemm.schedule"
_OPS_WITHOUT_METADATA: dict[AnyGrouping, str] = {None: "matmul", "batched": "batch_matmul"}


def schedule_attribute(schedule: Schedule) -> str:
    """A schedule as IR. Only the compiler knows which fields exist and which values are legal."""
    if not isinstance(schedule, str):
        # MLIR spells True as true.
        schedule = ", ".join(f"{field} = {str(value).lower()}" for field, value in schedule.items())
    schedule = schedule.strip()
    return schedule if schedule.startswith("#") else f"{_SCHEDULE_PREFIX}<{schedule}>"


@dataclasses.dataclass(frozen=True)
class Problem:
    """All that the code of a kernel depends on, apart from its schedule.

    M is always left to run time, and so is K if it is None. Types have MLIR's names. `n` counts the
    rows of B, of which a gated result has half. Each bool is the op's attribute of that name.
    """

    n: int
    k: int | None
    a_type: str
    b_type: str
    out_type: str
    a_scaling: Scaling
    b_scaling: Scaling
    grouping: AnyGrouping = None
    group_count: int = 1
    alignment: int = 1
    accumulate: bool = False
    fast_accum: bool = False
    batch_invariant: bool = False
    zero_padding: bool = False
    unaligned_output: bool = False
    power_of_two: bool = False
    epilogue: Epilogue = Epilogue()  # noqa: RUF009 - It is frozen.
    a_scale_type: str = "f32"
    b_scale_type: str = "f32"
    b_format: WeightFormat | None = None
    keep_tail: bool = False

    @property
    def gated(self) -> bool:
        return self.epilogue.is_gated

    def to_ir(self, **attributes: int | str | None) -> str:
        """A function of one op, with those of `attributes` that are not None."""
        types = self._argument_types()

        def use(name: str) -> str:
            return f"(%{name} : {types[name]})"

        clauses = [
            "fp8gemm." + _OPS_WITHOUT_METADATA.get(self.grouping, "grouped_matmul"),
            f"a{use('a')} {scales_keyword(self.a_scaling)}{use('a_scales')}",
            f"b{use('b')} {scales_keyword(self.b_scaling, self.b_format)}{use('b_scales')}",
        ]
        if "groups" in types:
            alignment = f", alignment = {self.alignment}" if self.alignment != 1 else ""
            clauses.append(f"groups<{self.grouping}{alignment}>{use('groups')}")
        if inputs := [f"{x.kind} %{x.name} : {types[x.name]}" for x in self.epilogue.inputs]:
            clauses.append(f"ins({', '.join(inputs)})")
        outs = [name for name in ("out", "out_scales") if name in types]
        clauses.append("outs" + " scales".join(map(use, outs)))

        flags = [field.name for field in dataclasses.fields(self) if field.type == "bool"]
        entries = [flag for flag in (*flags, "gated") if getattr(self, flag)]
        entries += [f"{name} = {value}" for name, value in attributes.items() if value is not None]
        if entries:
            clauses.append("{" + ", ".join(entries) + "}")

        if block := self.epilogue.to_ir(approximate=self.out_type != "f32"):
            clauses += ["epilogue {", *block, "}"]

        parameters = ",\n    ".join(f"%{name}: {type_}" for name, type_ in types.items())
        operation = "\n      ".join(clauses)
        results = ", ".join(f"%new_{name}" for name in outs)
        result_types = ", ".join(types[name] for name in outs)
        return (
            f"func.func @fp8gemm_{self.grouping or 'dense'}(\n"
            f"    {parameters}) -> ({result_types}) {{\n"
            f"  {results} = {operation} -> {result_types}\n"
            f"  return {results} : {result_types}\n"
            "}\n"
        )

    def _argument_types(self) -> dict[str, str]:
        rule, groups = GROUPINGS[self.grouping], (self.group_count,)
        a, b = (shape_of(x, self.group_count, None, self.n, self.k) for x in (rule.a, rule.b))
        out = shape_of(rule.out, self.group_count, None, self.n // (1 + self.gated), self.k)
        types = {
            "a": tensor_type(a, self.a_type),
            "a_scales": tensor_type(scale_shape(a, self.a_scaling), self.a_scale_type),
            "b": weight_type(b, self.b_type, self.b_format),
            "b_scales": tensor_type(scale_shape(b, self.b_scaling), self.b_scale_type),
        }
        if rule.groups:
            metadata = shape_of(rule.groups, self.group_count, None, self.n, self.k)
            types["groups"] = tensor_type(metadata, "i32")
        extents = {"scalar": (), "row": out[:-1], "column": out[-1:], "element": out}
        for name, kind, type_, per_group in self.epilogue.inputs:
            types[name] = tensor_type((*(groups if per_group else ()), *extents[kind]), type_)
        types["out"] = tensor_type(out, self.out_type)
        if self.out_type.startswith("f8"):
            types["out_scales"] = tensor_type(scale_shape(out, shapes.OUTPUT_SCALING), "f32")
        return types


def scales_keyword(scaling: Scaling, packing: WeightFormat | None = None) -> str:
    """What stands between an operand and its scales."""
    keyword = f"scales<{dimensions(SCALE_BLOCKS[scaling])}>"
    return f"packed<{packing}> {keyword}" if packing else keyword


def weight_type(shape: _Shape, element: str, packing: WeightFormat | None) -> str:
    """`shape` counts weights."""
    *outer, k = shape
    return tensor_type((*outer, k // WEIGHTS_PER_WORD if packing and k else k), element)


def dimensions(shape: _Shape) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)


def tensor_type(shape: _Shape, element: str) -> str:
    return f"tensor<{dimensions(shape)}x{element}>" if shape else f"tensor<{element}>"
