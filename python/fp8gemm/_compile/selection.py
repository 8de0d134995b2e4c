"""Asks the compiler which schedules to use: once for each weight shape, and not for each M."""

from __future__ import annotations

import bisect
import functools
import json
import os
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fp8gemm._compile.cache import compile_cached
from fp8gemm._compile.kernels import Kernel
from fp8gemm._compile.tuning import default_tuning_file
from fp8gemm._ir.experts import ExpertLayer, ExpertPath, Schedules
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
    target: str


class LayerQuery(NamedTuple):
    """All that the choice of an expert layer's path and schedules depends on, apart from T."""

    layer: ExpertLayer
    path: ExpertPath | None
    schedules: Schedules
    total_experts: int
    sm_limit: int
    target: str


class LayerChoice(NamedTuple):
    path: ExpertPath
    schedules: tuple[str, str]
    # The function with just these.
    kernel: Kernel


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
    sm_count: int
    bandwidth: int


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
    return _rank(ir, query, count)[0]


def select_layer(query: LayerQuery, tokens: int, *, tuned: bool = True) -> LayerChoice:
    limits, choices = _layer_table(query, tuned)
    return choices[bisect.bisect_left(limits, tokens)]


def select_layer_kernels(query: LayerQuery) -> list[Kernel]:
    """Those that `select_layer` gives for any number of tokens."""
    return [choice.kernel for choice in _layer_table(query, True)[1]]


def rank_layer_schedules(query: LayerQuery, tokens: int, count: int | None) -> list[Ranking]:
    """As `rank_schedules`, for each of the layer's two matmuls."""
    ir = query.layer.to_ir(query.path, expected_m=tokens, total_experts=query.total_experts)
    return _rank(ir, query, count)


def set_tuning_file(path: Path | None) -> None:
    global _tuning_file
    _tuning_file = "default" if path == default_tuning_file() else path


def forget_tables() -> None:
    _table.cache_clear()
    _layer_table.cache_clear()


@functools.cache
def _table(query: Query, tuned: bool) -> tuple[list[int], list[Kernel]]:
    """The last M of each range but the last, and the kernel of each range."""
    ir = query.problem.to_ir(schedule=query.schedule, expected_k=query.expected_k)
    (entries,) = _ask_for_tables(ir, query, tuned)
    limits = [entry["m"][1] for entry in entries[:-1]]
    problem, schedules = query.problem, [entry["schedule"] for entry in entries]
    return limits, [Kernel(problem.to_ir(schedule=s), s, problem) for s in schedules]


@functools.cache
def _layer_table(query: LayerQuery, tuned: bool) -> tuple[list[int], list[LayerChoice]]:
    """As `_table`. A range of tokens ends wherever one of either matmul's does."""
    ir = query.layer.to_ir(query.path, query.schedules, total_experts=query.total_experts)
    tables = _ask_for_tables(ir, query, tuned)
    limits = sorted({entry["m"][1] for table in tables for entry in table[:-1]})

    def choose(tokens: int) -> LayerChoice:
        first, second = (
            next((entry for entry in table if tokens <= entry["m"][1]), table[-1])
            for table in tables
        )
        path, schedules = first["path"], (first["schedule"], second["schedule"])
        kernel = Kernel(query.layer.to_ir(path, schedules), "\n".join(schedules))
        return LayerChoice(path, schedules, kernel)

    return limits, [choose(last + 1) for last in (0, *limits)]


def _ask_for_tables(ir: str, query: Query | LayerQuery, tuned: bool) -> list[list[dict[str, Any]]]:
    """There is one for each matmul."""
    path = find_tuning_file() if tuned else None
    text = compile_cached(
        ir, capi.OutputKind.TABLE, sm_limit=query.sm_limit, tuning_file=path, target=query.target
    )
    return [json.loads(line) for line in text.splitlines()]


def _rank(ir: str, query: Query | LayerQuery, count: int | None) -> list[Ranking]:
    kind = capi.OutputKind.CANDIDATES
    text = capi.compile_ir(
        ir,
        kind,
        sm_limit=query.sm_limit,
        candidate_count=count or 0,
        target=query.target.encode() or None,
    )
    return [
        Ranking(
            x["problem"],
            x["m"],
            tuple(x["bucket"]),
            [Candidate(**c) for c in x["candidates"]],
            x["sm_count"],
            x["bandwidth"],
        )
        for x in map(json.loads, text.splitlines())
    ]


def find_tuning_file() -> Path | None:
    """Only the default file may be missing."""
    if _tuning_file != "default":
        return _tuning_file
    return default_tuning_file() if os.path.exists(default_tuning_file()) else None
