"""Checks and times fp8gemm beside cuBLASLt and, where installed, DeepGEMM, vLLM and Humming."""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

import fp8gemm
from fp8gemm._native import capi
from fp8gemm.bench import (
    contenders,
    formats,
    models,
    overheads,
    quantization,
    training,
    transformer,
    workloads,
)
from fp8gemm.bench.files import at_line, read_schedules
from fp8gemm.bench.measure import Contest, Outcome, open_gpu, release_spare_memory, seconds_to_load
from fp8gemm.bench.moe import fill_caches, measure_layer
from fp8gemm.bench.moe_layers import LAYERS, MXFP4_LAYERS, Layer
from fp8gemm.bench.report import Report, Result
from fp8gemm.bench.supervisor import Lost, StartError, prepare_in_parallel, supervise
from fp8gemm.testing import precompile

# Each of them holds a layer's weights and buffers, of up to 6 GB.
_MAX_COMPILING_PROCESSES = 10


class Job(NamedTuple):
    workload: workloads.Workload | Layer
    contenders: list[contenders.Contender]
    times_loading: bool


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    fp8gemm.use_tuning_file(arguments.tuning_file)
    try:
        if arguments.overheads:
            overheads.report(arguments.peers)
            return 0
        if arguments.quantize:
            quantization.report()
            return 0
        if arguments.train:
            training.report()
            return 0
        if arguments.transformer:
            transformer.report(arguments.peers)
            return 0
        jobs = _jobs(arguments)
        if arguments.list:
            print("\n".join(job.workload.name for job in jobs))
            return 0
        return _run(jobs, arguments)
    except (OSError, ValueError, StartError, fp8gemm.Error) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fp8gemm.bench", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="suites or cases, such as mid or 'decode/16x*'")
    add("--list", action="store_true", help="print the names of the cases, and stop")
    add("--overheads", action="store_true", help="time first calls and host time instead")
    add("--quantize", action="store_true", help="time quantize beside a device copy instead")
    add("--train", action="store_true", help="time a linear layer's training step instead")
    add("--transformer", action="store_true", help="time a whole model in transformers instead")
    add("--csv", type=Path, default=Path("fp8gemm-bench.csv"), help="default: %(default)s")
    add(
        "--peers",
        nargs="*",
        choices=contenders.PEERS,
        default=contenders.available_peers(),
        help="default: all that are installed",
    )
    add("--schedules", type=Path, help="JSON, from patterns to lists of schedules to time as well")
    add("--workloads", type=Path, default=workloads.DEFAULT_LIST, help="a CSV of other cases")
    add("--models", type=int, metavar="SEED", help="draw the suite 'models': 20 other shapes")
    add("--candidates", type=int, metavar="N", help="time the model's best N too, or all if 0")
    add("--batch-invariant", action="store_true", help="time batch_invariant too")
    add("--dependent-launch", action="store_true", help="time dependent_launch too")
    add("--stand-in", action="store_true", help="time the stand-in for DeepGEMM too")
    add("--epilogues", action="store_true", help="time a bias with each activation too")
    add("--kernels", action="store_true", help="print the time of each kernel of an expert layer")
    add("--tuning-file", type=Path, help="choose schedules with this file; default: with none")
    add("--timeout", type=float, default=60, help="seconds for one case; default: %(default)s")
    return parser


def _jobs(arguments: argparse.Namespace) -> list[Job]:
    known: list[workloads.Workload | Layer] = [*workloads.load_workloads(arguments.workloads)]
    if arguments.workloads == workloads.DEFAULT_LIST:
        known += [*LAYERS, *formats.WORKLOADS, *MXFP4_LAYERS]
    if arguments.models is not None:
        known += models.draw_workloads(arguments.models)
    if (arguments.candidates or 0) < 0:
        raise ValueError("--candidates takes a positive count, or 0 for all")
    for pattern in arguments.patterns:
        _check_pattern(known, pattern)
    entries = read_schedules(arguments.schedules) if arguments.schedules else []
    for entry in entries:
        with at_line(arguments.schedules, entry.line):
            _check_pattern(known, entry.pattern)

    jobs: list[Job] = []
    for workload in workloads.select(known, arguments.patterns):
        if isinstance(workload, Layer):
            jobs.append(Job(workload, [], times_loading=False))
            continue
        matching = [entry for entry in entries if workloads.select([workload], [entry.pattern])]
        given = [schedule for entry in matching for schedule in entry.schedules]
        field = contenders.contenders_for(workload, arguments.peers, given)
        if arguments.batch_invariant:
            field.append(contenders.invariant_for(workload.case))
        if arguments.dependent_launch:
            field.append(contenders.dependent_for(workload.case))
        if arguments.stand_in:
            field += contenders.stand_in_for(workload)
        if arguments.epilogues:
            field += contenders.epilogues_for(workload.case)
        if arguments.candidates is not None:
            field += contenders.candidates_for(workload.case, arguments.candidates or None)
        opens_suite = not jobs or jobs[-1].workload.suite != workload.suite
        jobs.append(Job(workload, field, times_loading=opens_suite))
    return jobs


def _check_pattern(known: Sequence[workloads.Work], pattern: str) -> None:
    if not workloads.select(known, [pattern]):
        raise ValueError(f"{pattern!r} matches no suite or case; --list shows them")


def _run(jobs: Sequence[Job], arguments: argparse.Namespace) -> int:
    start = functools.partial(_start, peers=arguments.peers, kernels=arguments.kernels)
    with arguments.csv.open("w", newline="") as csv_file:
        _compile_layers(
            [job.workload for job in jobs if isinstance(job.workload, Layer)], arguments
        )
        report = Report(sys.stdout, csv_file, len(jobs))
        with contextlib.closing(supervise(jobs, start, arguments.timeout)) as results:
            for job, result in zip(jobs, results, strict=True):
                if isinstance(result, Lost):
                    result = Result({contenders.OURS: Outcome(failure=result.reason)})
                report.add(job.workload, result)
        report.finish()
    print(f"Wrote {arguments.csv}")
    return 1 if report.failures else 0


def _compile_layers(layers: Sequence[Layer], arguments: argparse.Namespace) -> None:
    """The peers compile for seconds in each case, on one core."""
    processes = min(len(layers), len(os.sched_getaffinity(0)), _MAX_COMPILING_PROCESSES)
    if processes > 1:
        print(f"Compiling kernels for {len(layers)} expert layers...", file=sys.stderr, flush=True)
        timeout = arguments.timeout * len(layers) / processes
        prepare_in_parallel(layers, lambda x: fill_caches(x, arguments.peers), processes, timeout)


@contextlib.contextmanager
def _start(
    jobs: Sequence[Job], peers: Sequence[str], kernels: bool
) -> Iterator[Callable[[Job], Result]]:
    """Prepares a child process."""
    with open_gpu() as (device, card):
        cases = [entry.case for job in jobs for entry in job.contenders if not entry.is_peer]
        if cases:
            print(f"Compiling kernels for {len(cases)} calls...", file=sys.stderr, flush=True)
            precompile(cases, device)
        layers = functools.partial(measure_layer, peers=peers, kernels=kernels)
        yield functools.partial(_measure, device, _describe_environment(card, peers), layers)


def _describe_environment(card: str, peers: Sequence[str]) -> dict[str, str]:
    environment = {
        "card": card,
        "cuda": str(torch.version.cuda),
        "torch": str(torch.__version__),
        "fp8gemm": capi.version(),
    }
    for peer, package in (("deepgemm", "deep_gemm"), ("vllm", "vllm"), ("humming", "humming")):
        # A broken installation is reported with each case, like any failure of a peer.
        with contextlib.suppress(Exception):
            if peer in peers:
                environment[package] = importlib.import_module(package).__version__
    return environment


def _measure(
    device: torch.device,
    environment: dict[str, str],
    layers: Callable[[Layer, torch.device], dict[str, Outcome]],
    job: Job,
) -> Result:
    release_spare_memory(device)
    if isinstance(job.workload, Layer):
        return Result(layers(job.workload, device), environment)
    result = Result(Contest(device).run(job.contenders), environment)
    if job.times_loading:
        # A kernel that does not compile has been reported already.
        with contextlib.suppress(fp8gemm.Error):
            result.load_seconds = seconds_to_load(job.workload.case, device)
    return result


if __name__ == "__main__":
    sys.exit(main())
