"""Times many schedules for each of many shapes, which is what the cost model is fitted to."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

import fp8gemm
from fp8gemm._compile.selection import Ranking, rank_schedules
from fp8gemm.bench import formats, models, workloads
from fp8gemm.bench.measure import open_gpu, release_spare_memory
from fp8gemm.bench.timing import time_briefly, weight_rotation
from fp8gemm.bench.workloads import Workload
from fp8gemm.testing import Case, Output, kernel_of, make_inputs, precompile, run
from fp8gemm.testing.running import query_of


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m fp8gemm.tune.survey", description=__doc__)
    add = parser.add_argument
    add("file", type=Path, help="gains a line of JSON for each shape")
    add("patterns", nargs="*", default=["*"], help="the benchmark's suites or cases")
    add("--models", type=int, metavar="SEED", help="draw the suite 'models': 20 other shapes")
    add("--format", choices=formats.FORMATS, help="give the shapes this suite's weights")
    add("--top", type=int, default=24, help="candidates for a shape; default: %(default)s")
    add("--max-sms", type=int, help="limit the SMs")
    add("--held-out", action="store_true", help="mark the shapes as only for judging a fit")
    arguments = parser.parse_args(argv)
    known = [*workloads.load_workloads(), *formats.WORKLOADS]
    if arguments.models is not None:
        known += models.draw_workloads(arguments.models)
    chosen = workloads.select(known, arguments.patterns)
    if arguments.format:
        chosen = [formats.convert(shape, arguments.format) for shape in chosen]
    if not chosen or arguments.top < 1:
        parser.error("there is nothing to time; python -m fp8gemm.bench --list names the cases")

    fp8gemm.use_tuning_file(None)
    with arguments.file.open("a") as file:
        for shape in survey(chosen, arguments.top, arguments.max_sms):
            print(json.dumps(shape | {"held_out": arguments.held_out}), file=file, flush=True)
            print(f"{shape['name']}: {min(shape['us'].values())} us", file=sys.stderr)
    return 0


def survey(shapes: Sequence[Workload], top: int, max_sms: int | None) -> Iterator[dict[str, Any]]:
    with open_gpu() as (device, card):
        # A ranking depends on the card, which is known once it is in use.
        cases = [shape.case.but(max_sms=max_sms) for shape in shapes]
        rankings = [rank_schedules(*query_of(case), None) for case in cases]
        fields = [_sample(case, x, top) for case, x in zip(cases, rankings, strict=True)]
        precompile([case for field in fields for case in field], device)
        for shape, ranking, field in zip(shapes, rankings, fields, strict=True):
            query, m = query_of(field[0])
            yield {
                "name": shape.name,
                "card": card,
                "sm_count": ranking.sm_count,
                "bandwidth": ranking.bandwidth,
                "sm_limit": max_sms or 0,
                "ir": " ".join(
                    query.problem.to_ir(expected_m=m, expected_k=query.expected_k).split()
                ),
                "us": _time(field, device),
            }


def _sample(case: Case, ranking: Ranking, top: int) -> list[Case]:
    """The model's choice and its favourites; and some that it dislikes, in case it is wrong."""
    schedules = [candidate.schedule for candidate in ranking.candidates]
    favourites = top - top // 3
    others = schedules[favourites::4][: top // 3]
    sample = dict.fromkeys([kernel_of(case).schedule, *schedules[:favourites], *others])
    return [case.but(schedule=schedule) for schedule in sample]


def _time(field: Sequence[Case], device: torch.device) -> dict[str, float]:
    """Results are not checked, since that would take most of the time."""
    release_spare_memory(device)
    rotation = weight_rotation(make_inputs(field[0], "random", device))
    out, times = Output(field[0], device).tensor, {}
    for case in field:
        seconds = time_briefly(lambda inputs, case=case: run(case, inputs, out), rotation)  # type: ignore[misc]
        times[str(case.schedule).partition("<")[2].removesuffix(">")] = round(seconds * 1e6, 2)
    return times


if __name__ == "__main__":
    sys.exit(main())
