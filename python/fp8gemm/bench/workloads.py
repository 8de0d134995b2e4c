"""The timed cases, from workloads.csv."""

from __future__ import annotations

import dataclasses
import fnmatch
import itertools
import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

import torch

from fp8gemm._ir import shapes
from fp8gemm._ir.shapes import (
    CONTIGUOUS_ALIGNMENT,
    K_GROUP_ALIGNMENT,
    Scaling,
    round_up,
    scale_shape,
)
from fp8gemm.bench.files import at_line, read_rows
from fp8gemm.testing import Case, grouped_case

DEFAULT_LIST = Path(__file__).with_name("workloads.csv")
LAYOUTS = ("dense", "contiguous", "masked", "offsets", "wgrad", "k_grouped", "row", "tensor")

_UNGROUPED = ("dense", "wgrad", "row", "tensor")
_COLUMNS = ("suite", "layout", "groups", "m", "n", "k")
# The capacity of a masked group, as in DeepGEMM's own benchmark.
_MAX_M = 4096
_WEIGHT_GRADIENT: dict[str, Any] = {
    "b_scaling": "1x128",
    "out_dtype": torch.float32,
    "accumulate": True,
}


class Work(Protocol):
    """Whatever is timed: a matmul, or a whole layer."""

    @property
    def suite(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def flops(self) -> int: ...
    @property
    def bytes(self) -> int: ...


_Work = TypeVar("_Work", bound=Work)


@dataclasses.dataclass(frozen=True)
class Workload:
    suite: str
    # Such as "decode/16x2112x7168", or "masked/32x20x4096x7168" with the number of groups first.
    name: str
    case: Case
    # The same work in a layout that the peers take.
    peer_case: Case

    @property
    def flops(self) -> int:
        """Padding is not work."""
        areas = (
            (rows.stop - rows.start) * (columns.stop - columns.start)
            for _, rows, columns in self.case.pieces()
        )
        return 2 * self.case.n * sum(areas)

    @property
    def bytes(self) -> int:
        """What must cross the memory bus: operands, scales and output, without padding."""
        case, total = self.case, 0
        for _, rows, columns in case.pieces():
            m, k = rows.stop - rows.start, columns.stop - columns.start
            total += m * k + case.n * k // (2 if case.b_format else 1)
            for shape, scaling, dtype in (
                ((m, k), case.a_scaling, case.a_scale_dtype),
                ((case.n, k), case.b_scaling, case.b_scale_dtype),
            ):
                total += dtype.itemsize * math.prod(scale_shape(shape, scaling))
            total += m * case.n * case.out_dtype.itemsize * (2 if case.accumulate else 1)
        return total


def load_workloads(path: Path = DEFAULT_LIST) -> list[Workload]:
    """Every row, suite by suite. Contiguous rows come a second time, unpadded, as `offsets`."""
    (line, header), *rows = read_rows(path) or [(1, [])]
    if not set(header) >= set(_COLUMNS):
        raise ValueError(f"{path}:{line}: needs the columns {', '.join(_COLUMNS)}, between commas")
    workloads: list[Workload] = []
    for line, cells in rows:
        with at_line(path, line):
            if any(cells[len(header) :]):
                raise ValueError(f"has {len(cells)} cells, but there are {len(header)} columns")
            workloads += _workloads_of(dict(itertools.zip_longest(header, cells, fillvalue="")))
    suites = list(dict.fromkeys(workload.suite for workload in workloads))
    return sorted(workloads, key=lambda workload: suites.index(workload.suite))


def select(workloads: Sequence[_Work], patterns: Sequence[str]) -> list[_Work]:
    """Those whose suite or name matches one of the shell-style patterns."""
    return [
        workload
        for workload in workloads
        if any(fnmatch.filter((workload.suite, workload.name), pattern) for pattern in patterns)
    ]


def make_workload(suite: str, layout: str, groups: int, m: int, n: int, k: int) -> Workload:
    name = f"{suite}/{_name_shape(layout, groups, m, n, k)}"
    if layout not in LAYOUTS:
        raise ValueError(
            f"{name} has the unknown layout {layout!r}; write one of {', '.join(LAYOUTS)}"
        )
    case = make_case(layout, groups, m=m, n=n, k=k)
    padded = make_case("contiguous", groups, m=m, n=n, k=k) if layout == "offsets" else case
    return Workload(suite, name, case, padded)


def make_case(layout: str, groups: int, *, m: int, n: int, k: int) -> Case:
    """Groups vary around `m` rows, or around `k` columns if they lie along K."""
    draws = random.Random(_name_shape(layout, groups, m, n, k))
    spread = [draws.uniform(0.7, 1.3) for _ in range(groups)]
    rows = [round(m * factor) for factor in spread]

    if layout == "dense":
        return Case(m, n, k)
    if layout in ("row", "tensor"):
        scaling = cast(Scaling, layout)
        return Case(m, n, k, a_scaling=scaling, b_scaling=scaling)
    if layout == "wgrad":
        return Case(m, n, k, **_WEIGHT_GRADIENT)
    if layout == "k_grouped":
        sizes = [round(k * factor / K_GROUP_ALIGNMENT) * K_GROUP_ALIGNMENT for factor in spread]
        return grouped_case("k_grouped", sizes, m=m, n=n, **_WEIGHT_GRADIENT)
    if layout == "masked":
        return grouped_case("masked", rows, m=max(_MAX_M, *rows), n=n, k=k, expected_m=m)
    if layout == "offsets":
        return grouped_case("offsets", rows, n=n, k=k)
    padded = sum(round_up(count, CONTIGUOUS_ALIGNMENT) for count in rows)
    return grouped_case("contiguous", rows, m=padded, n=n, k=k)


def _name_shape(layout: str, groups: int, m: int, n: int, k: int) -> str:
    return f"{m}x{n}x{k}" if layout in _UNGROUPED else f"{groups}x{m}x{n}x{k}"


def _size(row: dict[str, str], column: str) -> int:
    unused = column == "groups" and row["layout"] in _UNGROUPED
    least, most = 0 if unused else 1, shapes.MAX_GROUPS if column == "groups" else shapes.MAX_SIZE
    if not (row[column].isdecimal() and least <= int(row[column]) <= most):
        raise ValueError(
            f"{column} is {row[column]!r}; write a whole number from {least} to {most}"
        )
    return int(row[column])


def _workloads_of(row: dict[str, str]) -> Iterator[Workload]:
    sizes = [_size(row, column) for column in _COLUMNS[2:]]
    yield make_workload(row["suite"], row["layout"], *sizes)
    if row["layout"] == "contiguous":
        yield make_workload("offsets", "offsets", *sizes)
