"""Times the cost model's best candidates against its choice."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from fp8gemm._compile.tuning import default_tuning_file, read_entries, store_entry
from fp8gemm._dispatch.operation import forget_choices
from fp8gemm.bench.measure import open_gpu, release_spare_memory
from fp8gemm.errors import ArgumentError, TuningError
from fp8gemm.testing import Case
from fp8gemm.tune._races import ExpertCase, Race, list_races

DEFAULT_TOP = 24
# Timings repeat to about this, so a smaller gain over the model's choice does not count.
_NOISE = 0.005


class Winner(NamedTuple):
    case: Case | ExpertCase
    schedule: str
    seconds: float
    # Of the cost model's choice, unless that failed.
    untuned_seconds: float | None


def _print_progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def tune(
    cases: Sequence[Case | ExpertCase],
    *,
    top: int | None = DEFAULT_TOP,
    path: str | os.PathLike[str] | None = None,
    progress: Callable[[str], object] = _print_progress,
) -> list[Winner]:
    """Finds the fastest schedule of each case on the current GPU, and stores it at once.

    Args:
        cases: The calls to tune for, with the options that they will be made with. An
            `ExpertCase` has two winners, one for each matmul.
        top: How many of the cost model's best candidates to time. None means all.
        path: The tuning file, which keeps its other entries. By default `default_tuning_file()`.
        progress: Takes each line of the running report.
    """
    if top is not None and top < 1:
        raise ArgumentError(f"top is {top}; pass a positive count, or None for all candidates")
    file = default_tuning_file() if path is None else Path(path).absolute()
    # A file that cannot take the results is better refused before the work than after.
    read_entries(file)

    winners = []
    with open_gpu() as (device, card):
        for number, case in enumerate(cases, 1):
            for race in list_races(case, top):
                ranking = race.ranking
                progress(
                    f"[{number}/{len(cases)}] M = {ranking.m}, {ranking.problem}: "
                    f"compiling and timing {len(race.schedules)} schedules"
                )
                winner = _run_race(case, race, device, progress)
                release_spare_memory(device)
                entry = {"problem": ranking.problem, "m": ranking.m, "schedule": winner.schedule}
                entry |= {"sm_count": ranking.sm_count, "bandwidth": ranking.bandwidth}
                entry |= {"us": round(winner.seconds * 1e6, 3), "card": card}
                store_entry(file, entry, ranking.bucket)
                forget_choices()
                progress(_describe(winner))
                winners.append(winner)
    return winners


def _run_race(
    case: Case | ExpertCase, race: Race, device: torch.device, progress: Callable[[str], object]
) -> Winner:
    schedules, times = race.schedules, {}
    for schedule, outcome in race.measure(schedules, device).items():
        if outcome.seconds is None:
            progress(f"  FAILED {schedule}: {outcome.failure}")
        else:
            times[schedule] = outcome.seconds
    if not times:
        raise TuningError(f"no schedule ran correctly for {case}")

    untuned = times.get(schedules[0])
    best = min(times, key=times.__getitem__)
    if untuned and untuned <= times[best] * (1 + _NOISE):
        best = schedules[0]
    return Winner(case, best, times[best], untuned)


def _describe(winner: Winner) -> str:
    gain = ""
    if untuned := winner.untuned_seconds:
        gain = f", {untuned / winner.seconds:.3f} times the speed of the model's choice"
    return f"  {winner.seconds * 1e6:.2f} us{gain}: {winner.schedule}"
