"""What calls cost the host: the first of a shape, the first from the disk cache, and later ones."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

import fp8gemm
from fp8gemm.bench.contenders import OURS, deep_gemm
from fp8gemm.bench.supervisor import StartError
from fp8gemm.testing import Case, Output, make_inputs

NAME = "overheads"

_CASE = Case(1024, 4096, 7168)
# Few enough that the GPU's queue never fills, which would make the host wait.
_CALLS = 200
_ROUNDS = 15
# fp8gemm's, the driver's and DeepGEMM's.
_CACHE_VARIABLES = ("FP8GEMM_CACHE_DIR", "CUDA_CACHE_PATH", "DG_JIT_CACHE_DIR")

# Seconds, by library and then by measure.
Times = dict[str, dict[str, float]]
_Multiply = Callable[..., object]


def report(peers: Sequence[str]) -> None:
    """Measures in two new processes, of which the second finds the caches that the first left."""
    libraries = [OURS, *(peer for peer in peers if peer == "deepgemm")]
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = (_measure_in_child(libraries, Path(folder)) for _ in range(2))
    print(format_table(cold, warm))


def format_table(cold: Times, warm: Times) -> str:
    lines = [
        f"{f'Host time, {_CASE.m}x{_CASE.n}x{_CASE.k}':44}" + "".join(f"{x:>13}" for x in cold)
    ]
    for title, times, measure, unit, scale in [
        ("First call, with every cache cold", cold, "first", "ms", 1e3),
        ("First call of a process, from the disk cache", warm, "first", "ms", 1e3),
        ("Later call, into out", warm, "later", "us", 1e6),
        ("Later call, allocating the result", warm, "allocating", "us", 1e6),
        ("Later call, with an M not seen before", warm, "new_m", "us", 1e6),
    ]:
        cells = (f"{seconds[measure] * scale:10.1f} {unit}" for seconds in times.values())
        lines.append(f"{title:44}{''.join(cells)}")
    return "\n".join(lines)


def _measure_in_child(libraries: Sequence[str], caches: Path) -> Times:
    environment = os.environ | {name: str(caches / name) for name in _CACHE_VARIABLES}
    command = [sys.executable, "-m", "fp8gemm.bench.overheads", *libraries]
    child = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if child.returncode:
        raise StartError(child.stderr.strip().rpartition("\n")[2] or "the process was killed")
    times: Times = json.loads(child.stdout.splitlines()[-1])
    return times


def _functions(library: str) -> tuple[_Multiply, _Multiply]:
    """A call into `out`, and one that allocates, each as that library's users write it."""
    if library == OURS:
        return (
            lambda a, sa, b, sb, out: fp8gemm.matmul(a, sa, b, sb, out=out),
            lambda a, sa, b, sb, out: fp8gemm.matmul(a, sa, b, sb),
        )
    gemm = deep_gemm().fp8_gemm_nt
    return (
        lambda a, sa, b, sb, out: gemm((a, sa), (b, sb), out),
        lambda a, sa, b, sb, out: gemm((a, sa), (b, sb), torch.empty_like(out)),
    )


def measure(library: str, case: Case, device: torch.device) -> dict[str, float]:
    into, allocating = _functions(library)
    inputs, output = make_inputs(case, "random", device), Output(case, device)
    a, a_scales, b, b_scales, _ = inputs
    arguments = a, a_scales, b, b_scales, output.tensor
    times = {"first": _time(into, [arguments])}
    output.check(inputs, "random")

    for name, function in (("later", into), ("allocating", allocating)):
        rounds = [_time(function, [arguments] * _CALLS) for _ in range(_ROUNDS)]
        times[name] = statistics.median(rounds)

    calls = [
        (a[:m], a_scales[:m].mT.contiguous().mT, b, b_scales, output.tensor[:m])
        for m in range(case.m - 4, case.m - 4 - 4 * _ROUNDS, -4)
    ]
    # They follow each other as the calls above do. The median omits any that needs a new kernel.
    torch.cuda.synchronize()
    times["new_m"] = statistics.median([_time(into, [call], wait=False) for call in calls])
    return times


def _time(
    function: _Multiply, calls: Sequence[tuple[torch.Tensor, ...]], *, wait: bool = True
) -> float:
    """Seconds for each call, until it returns. The GPU's own time is not waited for."""
    if wait:
        torch.cuda.synchronize()
    start = time.perf_counter()
    for arguments in calls:
        function(*arguments)
    return (time.perf_counter() - start) / len(calls)


if __name__ == "__main__":
    gpu = torch.device("cuda", torch.cuda.current_device())
    print(json.dumps({library: measure(library, _CASE, gpu) for library in sys.argv[1:]}))
