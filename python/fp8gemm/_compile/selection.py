"""Asks the compiler which schedules to use: once for each weight shape, and not for each M."""

from __future__ import annotations

import bisect
import functools
import json
import os
from pathlib import Path
from typing import Literal, NamedTuple

from fp8gemm._compile.cache import compile_cached
from fp8gemm._compile.kernels import Kernel
from fp8gemm._compile.tuning import default_tuning_file
from fp8gemm._ir.problem import Problem
from fp8gemm._ir.shapes import MAX_SIZE
from fp8gemm._native import capi

_tuning_file: Path | Literal["default"] | None = "default"


class Query(NamedTuple):
    """All that the choice of a schedule depends on, apart from M."""

    problem: Problem
    schedule: str | None
    expected_k: int | None
    sm_limit: int


class Candidate(NamedTuple):
    schedule: str
    # The cost model's estimate.
    us: float
    waves: float
    limit: str
    shared_bytes: int


class Ranking(NamedTuple):
    """The best candidates for one M, and where in a tuning file their winner belongs."""

    problem: str
    m: int
    bucket: tuple[int, int]
    candidates: list[Candidate]


def select_kernel(query: Query, m: int, *, tuned: bool = True) -> Kernel:
    """The kernel for `m` rows per group. It is not built yet."""
    limits, kernels = _table(query, tuned and query.schedule is None)
    return kernels[bisect.bisect_left(limits, m)]


def rows_with_kernel_of(query: Query, m: int) -> range:
    """The range of rows per group, around `m`, in which `select_kernel` gives the same."""
    limits = [0, *_table(query, query.schedule is None)[0], MAX_SIZE]
    index = bisect.bisect_left(limits, m)
    return range(limits[index - 1] + 1, limits[index] + 1)


def select_kernels(query: Query) -> list[Kernel]:
    """Those that `select_kernel` gives for any number of rows."""
    return _table(query, query.schedule is None)[1]


def rank_schedules(query: Query, m: int, count: int | None) -> Ranking:
    """The cost model's best `count` schedules for `m` rows per group, or all of them."""
    ir = query.problem.to_ir(expected_m=m, expected_k=query.expected_k)
    text = capi.compile_ir(
        ir, capi.OutputKind.CANDIDATES, sm_limit=query.sm_limit, candidate_count=count or 0
    )
    report = json.loads(text)
    candidates = [Candidate(**candidate) for candidate in report["candidates"]]
    return Ranking(report["problem"], report["m"], tuple(report["bucket"]), candidates)


def set_tuning_file(path: Path | None) -> None:
    global _tuning_file
    _tuning_file = "default" if path == default_tuning_file() else path


def forget_tables() -> None:
    _table.cache_clear()


@functools.cache
def _table(query: Query, tuned: bool) -> tuple[list[int], list[Kernel]]:
    """The last M of each range but the last, and the kernel of each range."""
    ir = query.problem.to_ir(schedule=query.schedule, expected_k=query.expected_k)
    path = _find_tuning_file() if tuned else None
    text = compile_cached(ir, capi.OutputKind.TABLE, sm_limit=query.sm_limit, tuning_file=path)
    entries = json.loads(text)
    limits = [entry["m"][1] for entry in entries[:-1]]
    problem, schedules = query.problem, [entry["schedule"] for entry in entries]
    return limits, [Kernel(problem.to_ir(schedule=s), s, problem) for s in schedules]


def _find_tuning_file() -> Path | None:
    """Only the default file may be missing."""
    if _tuning_file != "default":
        return _tuning_file
    return default_tuning_file() if os.path.exists(default_tuning_file()) else None
