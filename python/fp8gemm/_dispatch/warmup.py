"""Compiles and loads many kernels at once, before their first calls."""

from __future__ import annotations

import contextlib
import os
import queue
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TextIO

from fp8gemm._compile.assembler import Assembler
from fp8gemm._compile.kernels import Kernel, is_loaded, load_kernel
from fp8gemm._dispatch.plan import Plan
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._native.devices import Device, Gpu, open_device, select_device

# Each helper holds a CUDA context, of about 0.5 GB, and takes a few kernels' time to start.
_MAX_HELPERS = 8
_KERNELS_PER_HELPER = 4


def warm_up(
    calls: Iterable[Callable[[], object]], *, every_m: bool = False, progress: bool = True
) -> list[Kernel]:
    """Compiles the kernels of many calls in parallel, and keeps them in memory and on disk.

    Args:
        calls: Each calls ops, as `lambda: model(x)` does. They launch nothing, as under
            `explain_all`. With "meta" tensors, kernels are compiled but not loaded.
        every_m: Includes the kernels that the same weights would get for any other M.
        progress: Shows a bar on standard error.

    Returns:
        The kernels, each once.
    """
    with ThreadPoolExecutor(_core_count()) as pool:
        plans = list(dict.fromkeys(plan for call in calls for plan in find_plans(call)))
        chosen = list(pool.map(lambda plan: _kernels_of(plan, every_m), plans))
    jobs = [
        (kernel, None if plan.location.kind == "meta" else select_device(plan.location))
        for plan, kernels in zip(plans, chosen, strict=True)
        for kernel in kernels
    ]
    errors = load_in_parallel(jobs, sys.stderr if progress else None)
    if errors:
        raise errors[0]
    return list(dict.fromkeys(kernel for kernel, _ in jobs))


def _kernels_of(plan: Plan, every_m: bool) -> list[Kernel]:
    kernels = [launch.kernel for launch in plan.launches]
    return kernels + plan.kernels_for_any_m() if every_m else kernels


def load_in_parallel(
    jobs: Iterable[tuple[Kernel, Device | None]], progress: TextIO | None = None
) -> list[BaseException]:
    """Compiles each kernel, and loads it on its device if it has one. Returns what failed."""
    missing = [job for job in dict.fromkeys(jobs) if not (job[1] and is_loaded(job[0], job[1]))]
    gpus = [device for _, device in missing if isinstance(device, Gpu)]

    with _assemblers(gpus) as assemble:

        def load(kernel: Kernel, device: Device | None) -> None:
            artifact = kernel.artifact
            if isinstance(device, Gpu):
                assemble(artifact)
            if device:
                load_kernel(kernel, device)

        pool = ThreadPoolExecutor(_core_count())
        try:
            futures = [pool.submit(load, *job) for job in missing]
            start = time.monotonic()
            for done, _ in enumerate(as_completed(futures), 1):
                if progress:
                    _show(progress, done, len(futures), time.monotonic() - start)
        finally:
            pool.shutdown(cancel_futures=True)
    return [error for future in futures if (error := future.exception())]


@contextlib.contextmanager
def _assemblers(gpus: Sequence[Gpu]) -> Iterator[Callable[[bytes], None]]:
    """Gives a function that has a helper put an artifact into the driver's cache, if that pays."""
    count = min(_core_count(), _MAX_HELPERS, len(gpus) // _KERNELS_PER_HELPER)
    if count < 2 or os.environ.get("CUDA_CACHE_DISABLE") == "1":
        yield lambda artifact: None
        return
    open_device(gpus[0])
    idle: queue.SimpleQueue[Assembler] = queue.SimpleQueue()

    def assemble(artifact: bytes) -> None:
        helper = idle.get()
        try:
            helper.assemble(artifact)
        finally:
            idle.put(helper)

    with contextlib.ExitStack() as helpers:
        for _ in range(count):
            idle.put(helpers.enter_context(contextlib.closing(Assembler(gpus[0].ordinal))))
        yield assemble


def _core_count() -> int:
    return len(os.sched_getaffinity(0))


def _show(stream: TextIO, done: int, total: int, seconds: float) -> None:
    """Redraws one line on a terminal. A log gets a line for each tenth."""
    interactive = stream.isatty()
    if interactive or done * 10 // total > (done - 1) * 10 // total:
        width = min(40, shutil.get_terminal_size().columns // 3)
        bar = f"fp8gemm [{'#' * (width * done // total):{width}}] {done}/{total} kernels"
        end = "\r" if interactive and done < total else "\n"
        print(f"{bar}, {seconds:.1f} s", end=end, file=stream, flush=True)
