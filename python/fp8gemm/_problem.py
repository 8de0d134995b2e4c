"""What a kernel is compiled for, and the level 0 IR that says so."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Literal, TypeVar

from fp8gemm._epilogue import Epilogue

Scaling = Literal["1x128", "128x128", "row", "tensor"]
Grouping = Literal["contiguous", "masked", "offsets", "k_grouped"]
Schedule = str | Mapping[str, int]

# Those whose groups share out M.
PACKED_GROUPINGS = ("contiguous", "offsets")

BLOCK_K = 128
# A contiguous group starts on a multiple of so many rows.
CONTIGUOUS_ALIGNMENT = 128
MAX_GROUPS = 1024
MAX_SIZE = 2**30

# The rows and columns that share one scale. None stands for all of them.
SCALE_BLOCKS: dict[Scaling, tuple[int | None, int | None]] = {
    "1x128": (1, BLOCK_K),
    "128x128": (128, BLOCK_K),
    "row": (1, None),
    "tensor": (None, None),
}

# None is a size known only at run time.
_Shape = tuple[int | None, ...]
_Size = TypeVar("_Size", bound=int | None)

_SCHEDULE_PREFIX = "#fp8gemm.schedule"
_FLAGS = (
    "accumulate",
    "fast_accum",
    "batch_invariant",
    "zero_padding",
    "unaligned_output",
    "gated",
    "power_of_two",
)


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def round_up(x: int, multiple: int) -> int:
    return ceil_div(x, multiple) * multiple


def scale_shape(shape: tuple[_Size, ...], scaling: Scaling) -> tuple[_Size | int, ...]:
    """The shape of the scales of an operand."""

    def count(size: _Size, block: int | None) -> _Size | int:
        if block is None:
            return 1
        return size if size is None else ceil_div(size, block)

    return (*shape[:-2], *map(count, shape[-2:], SCALE_BLOCKS[scaling]))


def result_shape(
    grouping: Grouping | None, group_count: int, m: _Size, n: int, *, gated: bool
) -> tuple[_Size | int, ...]:
    """`n` counts the rows of B."""
    matrix = m, n // 2 if gated else n
    return (group_count, *matrix) if grouping in ("masked", "k_grouped") else matrix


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
    rows of B, of which a gated result has half.
    """

    n: int
    k: int | None
    a_type: str
    b_type: str
    out_type: str
    a_scaling: Scaling
    b_scaling: Scaling
    grouping: Grouping | None = None
    group_count: int = 1
    alignment: int = 1
    accumulate: bool = False
    fast_accum: bool = False
    batch_invariant: bool = False
    zero_padding: bool = False
    unaligned_output: bool = False
    power_of_two: bool = False
    epilogue: Epilogue = Epilogue()  # noqa: RUF009 - It is frozen.

    @property
    def gated(self) -> bool:
        return self.epilogue.is_gated

    def to_ir(self, **attributes: int | str | None) -> str:
        """A function of one op, with those of `attributes` that are not None."""
        types = self._argument_types()

        def use(name: str) -> str:
            return f"(%{name} : {types[name]})"

        clauses = [
            "fp8gemm.grouped_matmul" if self.grouping else "fp8gemm.matmul",
            f"a{use('a')} scales<{dimensions(SCALE_BLOCKS[self.a_scaling])}>{use('a_scales')}",
            f"b{use('b')} scales<{dimensions(SCALE_BLOCKS[self.b_scaling])}>{use('b_scales')}",
        ]
        if self.grouping:
            alignment = f", alignment = {self.alignment}" if self.alignment != 1 else ""
            clauses.append(f"groups<{self.grouping}{alignment}>{use('groups')}")
        if inputs := [f"{x.kind} %{x.name} : {types[x.name]}" for x in self.epilogue.inputs]:
            clauses.append(f"ins({', '.join(inputs)})")
        outs = [name for name in ("out", "out_scales") if name in types]
        clauses.append("outs" + " scales".join(map(use, outs)))

        entries = [flag for flag in _FLAGS if getattr(self, flag)]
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
        groups: _Shape = (self.group_count,)
        a = (*(groups if self.grouping == "masked" else ()), None, self.k)
        b = (*(() if self.grouping in (None, "k_grouped") else groups), self.n, self.k)
        out = result_shape(self.grouping, self.group_count, None, self.n, gated=self.gated)
        types = {
            "a": tensor_type(a, self.a_type),
            "a_scales": tensor_type(scale_shape(a, self.a_scaling), "f32"),
            "b": tensor_type(b, self.b_type),
            "b_scales": tensor_type(scale_shape(b, self.b_scaling), "f32"),
        }
        if self.grouping:
            metadata = (None,) if self.grouping == "contiguous" else groups
            types["groups"] = tensor_type(metadata, "i32")
        shapes = {"scalar": (), "row": out[:-1], "column": out[-1:], "element": out}
        for name, kind, type_, per_group in self.epilogue.inputs:
            types[name] = tensor_type((*(groups if per_group else ()), *shapes[kind]), type_)
        types["out"] = tensor_type(out, self.out_type)
        if self.out_type.startswith("f8"):
            types["out_scales"] = tensor_type(scale_shape(out, "1x128"), "f32")
        return types


def dimensions(shape: _Shape) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)


def tensor_type(shape: _Shape, element: str) -> str:
    return f"tensor<{dimensions(shape)}x{element}>" if shape else f"tensor<{element}>"
