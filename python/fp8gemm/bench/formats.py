"""The suites for 4-bit weights, and for FP8 with a scale for each 32."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch

from fp8gemm._ir.shapes import CONTIGUOUS_ALIGNMENT, round_up
from fp8gemm.bench.workloads import Workload, make_workload

_MX: dict[str, Any] = {"b_scaling": "1x32", "b_scale_dtype": torch.float8_e8m0fnu}
_INT4: dict[str, Any] = {"b_format": "int4", "b_scale_dtype": torch.bfloat16, "a_scaling": "row"}
# The layout, the groups, M, N and K.
_SHAPES = [
    ("masked", 32, 20, 4096, 7168),
    ("masked", 32, 192, 4096, 7168),
    ("dense", 1, 16, 4096, 7168),
    ("dense", 1, 4096, 4096, 7168),
]
_MORE_SHAPES = [
    ("masked", 32, 20, 7168, 2048),
    ("masked", 32, 192, 7168, 2048),
    ("masked", 32, 256, 4096, 7168),
    ("masked", 4, 256, 4096, 7168),
    ("masked", 4, 256, 7168, 2048),
    ("dense", 1, 128, 4096, 7168),
    ("dense", 1, 256, 4096, 7168),
    ("dense", 1, 256, 7168, 2048),
]
# The fields of each suite's cases.
FORMATS = {
    "mxfp4": _MX | {"b_format": "mxfp4"},
    "int4-128": _INT4 | {"b_scaling": "1x128"},
    "int4-32": _INT4 | {"b_scaling": "1x32"},
    "mxfp8": _MX,
}


def in_format(suite: str, layout: str, groups: int, m: int, n: int, k: int) -> Workload:
    workload = make_workload(suite, layout, groups, m, n, k)
    case = workload.case.but(**FORMATS[suite])
    if case.grouping:
        case = case.but(m=round_up(max(case.metadata), CONTIGUOUS_ALIGNMENT))
    return dataclasses.replace(workload, case=case, peer_case=case)


def convert(workload: Workload, suite: str) -> Workload:
    """A workload of another suite, with this one's weights."""
    case = workload.case.but(**FORMATS[suite])
    return Workload(suite, f"{suite}/{workload.name.partition('/')[2]}", case, case)


WORKLOADS = [
    in_format(suite, *shape)
    for suite in FORMATS
    for shape in _SHAPES + _MORE_SHAPES * (suite == "mxfp4")
]
