"""Runs a case through the public API."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

import torch

import fp8gemm
from fp8gemm._compile.selection import Query
from fp8gemm._dispatch.plan import Plan
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._dispatch.warmup import load_in_parallel
from fp8gemm._native.devices import Location, select_device
from fp8gemm.testing.cases import Case
from fp8gemm.testing.inputs import Inputs, allocate_inputs
from fp8gemm.testing.storage import poisoned

_OPTIONS = (
    "out_dtype",
    "a_scaling",
    "b_scaling",
    "accumulate",
    "fast_accum",
    "batch_invariant",
    "schedule",
    "max_sms",
    "dependent_launch",
)
_GROUPED_OPTIONS = (*_OPTIONS, "grouping", "alignment", "zero_padding", "expected_m")


def run(case: Case, inputs: Inputs, out: torch.Tensor | None = None, **extra: Any) -> torch.Tensor:
    """Calls `matmul` or `grouped_matmul` with the case's options, which `extra` overrides."""
    a, a_scales, b, b_scales, groups = inputs
    names = _OPTIONS if groups is None else _GROUPED_OPTIONS
    options = {name: getattr(case, name) for name in names}
    options |= ({"b_scaling": None} if case.b_format else {}) | extra
    result: torch.Tensor = (
        fp8gemm.matmul(a, a_scales, b, b_scales, out=out, **options)
        if groups is None
        else fp8gemm.grouped_matmul(a, a_scales, b, b_scales, groups, out=out, **options)
    )
    return result


def kernel_of(case: Case) -> fp8gemm.Kernel:
    """The kernel that `case` would launch. No memory is allocated."""
    return _plan_of(case).launches[0].kernel


def query_of(case: Case) -> tuple[Query, int]:
    """What the schedule of `case` would be chosen by, and its rows per group."""
    return _plan_of(case).matmuls[0]


def _plan_of(case: Case) -> Plan:
    meta = torch.device("meta")
    out = poisoned(case.out_shape, case.out_dtype, case.out_storage, meta)
    return find_plans(lambda: run(case, allocate_inputs(case, meta), out))[0]


def precompile(cases: Iterable[Case], device: torch.device) -> None:
    """Compiles and loads the kernels on every core. A case that fails is left to say so later."""
    target, jobs = select_device(Location(device.type, device.index)), []
    for case in cases:
        with contextlib.suppress(fp8gemm.Error):
            jobs.append((kernel_of(case), target))
    load_in_parallel(jobs)
