"""Which schedules compete for each matmul of a case, and how they are checked and timed."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

import fp8gemm
from fp8gemm._compile import selection
from fp8gemm._compile.selection import LayerQuery, Ranking
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._dispatch.warmup import load_in_parallel
from fp8gemm._native.devices import Location, select_device
from fp8gemm.bench.contenders import Contender
from fp8gemm.bench.measure import Contest, Outcome
from fp8gemm.bench.moe import run_contest
from fp8gemm.bench.moe_layers import Layer, LayerInputs
from fp8gemm.errors import ArgumentError
from fp8gemm.testing import Case, precompile, run
from fp8gemm.testing.running import query_of


@dataclasses.dataclass(frozen=True)
class ExpertCase(Layer):
    """A call of `moe` on BF16 tokens, with SwiGLU experts that are all local."""

    batch_invariant: bool = False
    max_sms: int | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.top_k <= self.experts:
            raise ArgumentError(
                f"top_k is {self.top_k}, but there are {self.experts} experts; "
                f"pass 1 to {self.experts}"
            )


class Race(NamedTuple):
    """The contest for one entry of the tuning file."""

    ranking: Ranking
    # The model's choice comes first. It need not rank first, as it also serves other M.
    schedules: list[str]
    measure: Callable[[Sequence[str], torch.device], dict[str, Outcome]]


class LayerMatmul(NamedTuple):
    """One of an expert layer's two."""

    case: ExpertCase
    query: LayerQuery
    # Those of `moe`, with the model's path and schedules, and the name of this one's.
    options: dict[str, Any]
    keyword: str
    ranking: Ranking

    @property
    def choice(self) -> str:
        return str(self.options[self.keyword])

    def launch_with(self, schedule: str) -> Callable[[LayerInputs, torch.Tensor | None], None]:
        return functools.partial(_launch, self.options | {self.keyword: schedule})

    def kernels_with(self, schedules: Sequence[str]) -> list[fp8gemm.Kernel]:
        inputs = self.case.make_inputs(torch.device("meta"))
        return [fp8gemm.explain(self.launch_with(x), inputs, None) for x in schedules]


def list_races(case: Case | ExpertCase, top: int | None) -> list[Race]:
    if isinstance(case, ExpertCase):
        return [
            Race(x.ranking, _field(x.choice, x.ranking), functools.partial(_measure_layer, x))
            for x in list_layer_matmuls(case, top)
        ]
    query, m = query_of(case.but(schedule=None))
    ranking = selection.rank_schedules(query, m, top)
    choice = selection.select_kernel(query, m, tuned=False).schedule
    return [Race(ranking, _field(choice, ranking), functools.partial(_measure_matmul, case))]


def _field(choice: str, ranking: Ranking) -> list[str]:
    return list(dict.fromkeys([choice, *(candidate.schedule for candidate in ranking.candidates)]))


def _measure_matmul(
    case: Case, schedules: Sequence[str], device: torch.device
) -> dict[str, Outcome]:
    contenders = [Contender(schedule, case.but(schedule=schedule), run) for schedule in schedules]
    precompile([contender.case for contender in contenders], device)
    return Contest(device).run(contenders)


def list_layer_matmuls(case: ExpertCase, top: int | None) -> list[LayerMatmul]:
    """Each matmul's schedules are timed in the whole layer, beside the model's for the other."""
    inputs = case.make_inputs(torch.device("meta"))
    options: dict[str, Any] = {"batch_invariant": case.batch_invariant, "max_sms": case.max_sms}
    query, _ = find_plans(lambda: _launch(options, inputs, None))[0].layers[0]
    choice = selection.select_layer(query, case.tokens, tuned=False)
    chosen = dict(zip(("w1_schedule", "w2_schedule"), choice.schedules, strict=True))
    options |= chosen | {"path": choice.path}
    rankings = selection.rank_layer_schedules(query, case.tokens, top)
    return [
        LayerMatmul(case, query, options, keyword, ranking)
        for keyword, ranking in zip(chosen, rankings, strict=True)
    ]


def _measure_layer(
    matmul: LayerMatmul, schedules: Sequence[str], device: torch.device
) -> dict[str, Outcome]:
    target = select_device(Location(device.type, device.index))
    load_in_parallel((kernel, target) for kernel in matmul.kernels_with(schedules))
    launches = {schedule: matmul.launch_with(schedule) for schedule in schedules}
    return run_contest(matmul.case, device, launches, kernels=False)


def _launch(options: dict[str, Any], inputs: LayerInputs, out: torch.Tensor | None) -> None:
    fp8gemm.moe(*inputs, out=out, w1_scaling="128x128", **options)
