"""The libraries that are timed, each given its operands in the layout that it prefers."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

import torch

from fp8gemm._compile.selection import rank_schedules
from fp8gemm._ir.problem import Schedule, schedule_attribute
from fp8gemm._ir.shapes import SCALE_BLOCK_WIDTH, round_up
from fp8gemm.bench import humming
from fp8gemm.bench.workloads import Workload
from fp8gemm.testing import Case, Fusion, Inputs, run
from fp8gemm.testing.inputs import flatten_groups
from fp8gemm.testing.running import query_of

OURS = "fp8gemm"
PEERS = ("deepgemm", "cublaslt", "vllm", "humming")
_PACKAGES = {"deepgemm": "deep_gemm", "cublaslt": "torch", "vllm": "vllm", "humming": "humming"}
# The other kinds of contender, which are all fp8gemm.
INVARIANT, GIVEN, CANDIDATE = "batch_invariant", "given", "candidate"
STAND_IN, DEPENDENT = "stand_in", "dependent_launch"
# The same expert layer with FP8 weights, beside one with 4-bit ones.
FP8 = "fp8"
EPILOGUES = {
    f"bias+{activation}": Fusion(bias="shared", activation=activation, dtype=torch.bfloat16)
    for activation in ("relu", "gelu", "gelu_tanh", "silu")
}


def _unchanged(case: Case, inputs: Inputs) -> Inputs:
    return inputs


@dataclasses.dataclass(frozen=True)
class Contender:
    name: str
    case: Case
    launch: Callable[[Case, Inputs, torch.Tensor], object]
    # Rearranges the inputs once, outside the timing.
    arrange: Callable[[Case, Inputs], Inputs] = _unchanged
    # What the cost model expects of a candidate.
    estimate_us: float | None = None
    # For a peer that rounds more than once, in place of the bound of docs/numerics.md.
    norm_bound: float | None = None

    @property
    def is_peer(self) -> bool:
        return self.name in PEERS


def available_peers() -> list[str]:
    return [peer for peer in PEERS if importlib.util.find_spec(_PACKAGES[peer])]


def contenders_for(
    workload: Workload, peers: Sequence[str], schedules: Sequence[Schedule]
) -> list[Contender]:
    """fp8gemm with its own schedule and with each given one, then the peers that take the case."""
    case, peer_case = workload.case, workload.peer_case
    contenders = [Contender(OURS, case, run)]
    for schedule in dict.fromkeys(map(schedule_attribute, schedules)):
        contenders.append(Contender(schedule, case.but(schedule=schedule), run))
    if humming.takes(case):
        if "humming" in peers:
            peer, bound = humming.Humming(), humming.NORM_BOUND
            contenders.append(
                Contender("humming", case, peer.launch, peer.arrange, norm_bound=bound)
            )
        # The other peers have none of these formats on Hopper.
        return contenders
    if not _has_block_scales(case):
        return contenders + [Contender("cublaslt", case, _launch_cublaslt)] * ("cublaslt" in peers)
    if "deepgemm" in peers:
        contenders.append(_by_deepgemms_api("deepgemm", "deep_gemm", peer_case))
    # cuBLASLt reads B's scales in rows of a multiple of four, and takes only such an M.
    if "cublaslt" in peers and not (
        case.grouping or case.accumulate or case.k % (4 * SCALE_BLOCK_WIDTH)
    ):
        contenders.append(Contender("cublaslt", case.but(m=round_up(case.m, 4)), _launch_cublaslt))
    return contenders


def candidates_for(case: Case, count: int | None) -> list[Contender]:
    """fp8gemm with each of the cost model's best `count` schedules, or with all of them."""
    return [
        Contender(f"{CANDIDATE} {rank}", case.but(schedule=x.schedule), run, estimate_us=x.us)
        for rank, x in enumerate(rank_schedules(*query_of(case), count).candidates, 1)
    ]


def invariant_for(case: Case) -> Contender:
    return Contender(INVARIANT, case.but(batch_invariant=True), run)


def dependent_for(case: Case) -> Contender:
    return Contender(DEPENDENT, case.but(dependent_launch=True), run)


def stand_in_for(workload: Workload) -> list[Contender]:
    """The very call that DeepGEMM gets, if it takes the case."""
    case = workload.case
    if case != workload.peer_case or humming.takes(case) or not _has_block_scales(case):
        return []
    case = case.but(zero_padding=case.grouping == "contiguous")
    return [_by_deepgemms_api(STAND_IN, "fp8gemm.compat.deep_gemm", case)]


def epilogues_for(case: Case) -> list[Contender]:
    return [Contender(name, case, run) for name in EPILOGUES]


def deep_gemm() -> Any:
    return importlib.import_module("deep_gemm")


def _launch_cublaslt(case: Case, inputs: Inputs, out: torch.Tensor) -> None:
    a, a_scales, b, b_scales, _ = inputs
    torch._scaled_mm(a, b.T, a_scales, b_scales.T, out_dtype=out.dtype, out=out)


def _has_block_scales(case: Case) -> bool:
    return case.b_scaling not in ("row", "tensor")


def _by_deepgemms_api(name: str, package: str, case: Case) -> Contender:
    arrange = _flatten_k_groups if case.grouping == "k_grouped" else _unchanged
    return Contender(name, case, functools.partial(_launch_deepgemm, package), arrange)


def _launch_deepgemm(package: str, case: Case, inputs: Inputs, out: torch.Tensor) -> None:
    peer = importlib.import_module(package)
    a, b = (inputs.a, inputs.a_scales), (inputs.b, inputs.b_scales)
    if case.grouping == "contiguous":
        peer.m_grouped_fp8_gemm_nt_contiguous(a, b, out, inputs.groups)
    elif case.grouping == "masked":
        peer.m_grouped_fp8_gemm_nt_masked(a, b, out, inputs.groups, case.expected_m)
    elif case.grouping == "k_grouped":
        peer.k_grouped_fp8_gemm_nt_contiguous(a, b, out, list(case.metadata), inputs.groups, c=out)
    elif case.accumulate:
        peer.fp8_gemm_nt(a, b, out, c=out, recipe=(1, 1, SCALE_BLOCK_WIDTH))
    else:
        peer.fp8_gemm_nt(a, b, out)


def _flatten_k_groups(case: Case, inputs: Inputs) -> Inputs:
    """DeepGEMM takes each group's row-major block in turn, in one flat tensor."""
    a, b = (flatten_groups(case, x).flatten() for x in (inputs.a, inputs.b))
    return inputs._replace(a=a, b=b)
