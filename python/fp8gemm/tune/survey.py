"""Times many schedules for each of many shapes, which is what the cost model is fitted to."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

import fp8gemm
from fp8gemm._compile.selection import Ranking, rank_schedules
from fp8gemm._dispatch.warmup import load_in_parallel
from fp8gemm._native.devices import Location, select_device
from fp8gemm.bench import formats, models, workloads
from fp8gemm.bench.measure import open_gpu, release_spare_memory
from fp8gemm.bench.moe_layers import LAYERS, Layer
from fp8gemm.bench.timing import time_briefly, weight_rotation
from fp8gemm.bench.workloads import Workload
from fp8gemm.testing import Output, kernel_of, make_inputs, run
from fp8gemm.testing.running import query_of
from fp8gemm.tune._races import ExpertCase, LayerMatmul, list_layer_matmuls


class _Contest(NamedTuple):
    """The schedules of one matmul. Results are not checked, which would take most of the time."""

    shape: dict[str, Any]
    kernels: list[fp8gemm.Kernel]
    time: Callable[[torch.device], dict[str, float]]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m fp8gemm.tune.survey", description=__doc__)
    add = parser.add_argument
    add("file", type=Path, help="gains a line of JSON for each shape")
    add("patterns", nargs="*", default=["*"], help="the benchmark's suites or cases")
    add("--workloads", type=Path, default=workloads.DEFAULT_LIST, help="another list of shapes")
    add("--models", type=int, metavar="SEED", help="draw the suite 'models': 20 other shapes")
    add("--format", choices=formats.FORMATS, help="give the shapes this suite's weights")
    add("--top", type=int, default=24, help="candidates for a shape; default: %(default)s")
    add("--max-sms", type=int, help="limit the SMs")
    add("--held-out", action="store_true", help="mark the shapes as only for judging a fit")
    arguments = parser.parse_args(argv)
    known = [*workloads.load_workloads(arguments.workloads), *formats.WORKLOADS]
    if arguments.models is not None:
        known += models.draw_workloads(arguments.models)
    chosen = workloads.select(known, arguments.patterns)
    if arguments.format:
        chosen = [formats.convert(shape, arguments.format) for shape in chosen]
    layers = [] if arguments.format else workloads.select(LAYERS, arguments.patterns)
    if not (chosen or layers) or arguments.top < 1:
        parser.error("there is nothing to time; python -m fp8gemm.bench --list names the cases")

    fp8gemm.use_tuning_file(None)
    with open_gpu() as (device, card), arguments.file.open("a") as file:
        # A ranking depends on the card, which is known once it is in use.
        contests = [
            *(_of_matmul(shape, arguments.top, arguments.max_sms) for shape in chosen),
            *(x for layer in layers for x in _of_layer(layer, arguments.top, arguments.max_sms)),
        ]
        target = select_device(Location(device.type, device.index))
        load_in_parallel((kernel, target) for contest in contests for kernel in contest.kernels)
        common = {"card": card, "sm_limit": arguments.max_sms or 0, "held_out": arguments.held_out}
        for contest in contests:
            release_spare_memory(device)
            times = {
                schedule.partition("<")[2].removesuffix(">"): round(seconds * 1e6, 2)
                for schedule, seconds in contest.time(device).items()
            }
            print(json.dumps(contest.shape | common | {"us": times}), file=file, flush=True)
            print(f"{contest.shape['name']}: {min(times.values())} us", file=sys.stderr)
    return 0


def _of_matmul(workload: Workload, top: int, max_sms: int | None) -> _Contest:
    # Engines reach contiguous groups through DeepGEMM's API, which writes their padding.
    case = workload.case.but(max_sms=max_sms, zero_padding=workload.case.grouping == "contiguous")
    query, m = query_of(case)
    ranking = rank_schedules(query, m, None)
    field = {x: case.but(schedule=x) for x in _sample(kernel_of(case).schedule, ranking, top)}

    def time(device: torch.device) -> dict[str, float]:
        rotation = weight_rotation(make_inputs(case, "random", device))
        out = Output(case, device).tensor
        return {x: time_briefly(partial(run, field[x], out=out), rotation) for x in field}

    ir = query.problem.to_ir(expected_m=m, expected_k=query.expected_k)
    return _Contest(_describe(workload.name, ir, ranking), [*map(kernel_of, field.values())], time)


def _of_layer(layer: Layer, top: int, max_sms: int | None) -> Iterator[_Contest]:
    case = ExpertCase(**vars(layer), max_sms=max_sms)
    for position, matmul in enumerate(list_layer_matmuls(case, None)):
        query, schedules = matmul.query, _sample(matmul.choice, matmul.ranking, top)
        ir = query.layer.to_ir(None, expected_m=case.tokens, total_experts=query.total_experts)
        shape = _describe(layer.name, ir, matmul.ranking) | {"matmul": position}
        yield _Contest(shape, matmul.kernels_with(schedules), partial(_time, matmul, schedules))


def _time(matmul: LayerMatmul, schedules: Sequence[str], device: torch.device) -> dict[str, float]:
    inputs, routings = matmul.case.make_inputs(device), matmul.case.route()
    rotation = [inputs._replace(topk_ids=ids) for ids in torch.tensor(routings, device=device)]
    out = torch.empty_like(inputs.x)
    return {x: time_briefly(partial(matmul.launch_with(x), out=out), rotation) for x in schedules}  # type: ignore[call-arg]


def _sample(choice: str, ranking: Ranking, top: int) -> list[str]:
    """The model's choice and its favourites; and some that it dislikes, in case it is wrong."""
    schedules = [candidate.schedule for candidate in ranking.candidates]
    favourites = top - top // 3
    others = schedules[favourites::4][: top // 3]
    return list(dict.fromkeys([choice, *schedules[:favourites], *others]))


def _describe(name: str, ir: str, ranking: Ranking) -> dict[str, Any]:
    card = {"sm_count": ranking.sm_count, "bandwidth": ranking.bandwidth}
    return {"name": name, **card, "ir": " ".join(ir.split())}


if __name__ == "__main__":
    sys.exit(main())
