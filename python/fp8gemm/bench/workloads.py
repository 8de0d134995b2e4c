"""The timed cases, from workloads.csv."""

from __future__ import annotations

import csv
import dataclasses
import fnmatch
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from fp8gemm._problem import BLOCK_K, round_up
from fp8gemm.testing import Case, grouped_case
from fp8gemm.testing.cases import CONTIGUOUS_ALIGNMENT

DEFAULT_LIST = Path(__file__).with_name("workloads.csv")

# The capacity of a masked group, as in DeepGEMM's own benchmark.
_MAX_M = 4096
_WEIGHT_GRADIENT: dict[str, Any] = {
    "b_scaling": "1x128",
    "out_dtype": torch.float32,
    "accumulate": True,
}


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


def load_workloads(path: Path = DEFAULT_LIST) -> list[Workload]:
    """Every row, suite by suite. Contiguous rows come a second time, unpadded, as `offsets`."""
    with path.open(newline="") as file:
        workloads = [workload for row in csv.DictReader(file) for workload in _workloads_of(row)]
    suites = list(dict.fromkeys(workload.suite for workload in workloads))
    return sorted(workloads, key=lambda workload: suites.index(workload.suite))


def select(workloads: Sequence[Workload], patterns: Sequence[str]) -> list[Workload]:
    """Those whose suite or name matches one of the shell-style patterns."""
    return [
        workload
        for workload in workloads
        if any(fnmatch.filter((workload.suite, workload.name), pattern) for pattern in patterns)
    ]


def _workloads_of(row: dict[str, str]) -> Iterator[Workload]:
    suite, layout = row["suite"], row["layout"]
    groups, m, n, k = (int(row[column]) for column in ("groups", "m", "n", "k"))
    shape = f"{m}x{n}x{k}" if layout in ("dense", "wgrad") else f"{groups}x{m}x{n}x{k}"
    draws = random.Random(shape)
    spread = [draws.uniform(0.7, 1.3) for _ in range(groups)]
    rows = [round(m * factor) for factor in spread]

    if layout == "dense":
        case = Case(m, n, k)
    elif layout == "wgrad":
        case = Case(m, n, k, **_WEIGHT_GRADIENT)
    elif layout == "k_grouped":
        sizes = [round(k * factor / BLOCK_K) * BLOCK_K for factor in spread]
        case = grouped_case("k_grouped", sizes, m=m, n=n, **_WEIGHT_GRADIENT)
    elif layout == "masked":
        case = grouped_case("masked", rows, m=max(_MAX_M, *rows), n=n, k=k, expected_m=m)
    elif layout == "contiguous":
        padded = sum(round_up(count, CONTIGUOUS_ALIGNMENT) for count in rows)
        case = grouped_case("contiguous", rows, m=padded, n=n, k=k)
    else:
        raise ValueError(f"{suite}/{shape} has the unknown layout {layout!r}")

    yield Workload(suite, f"{suite}/{shape}", case, case)
    if layout == "contiguous":
        yield Workload("offsets", f"offsets/{shape}", grouped_case("offsets", rows, n=n, k=k), case)
