"""Times kernels in CUDA graphs, with cold weights, taking turns."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from fp8gemm._ir.shapes import ceil_div
from fp8gemm.testing import Inputs
from fp8gemm.testing.storage import clone_with_surroundings

# Three times the L2 cache, so that no call finds its weights there.
_ROTATION_BYTES = 150_000_000
# Bounds the graph of a tiny problem, whose weights then stay in the L2.
_MAX_COPIES = 1024
_GRAPH_SECONDS = 1.5e-3
_ROUNDS = 9
# Long bursts lower the clock, which would penalise whoever comes next.
_PAUSE_SECONDS = 3e-3
# About 0.2 ms of idling on the GPU, in which the host gets a graph queued.
_HEAD_START_CYCLES = 400_000

# PyTorch's CUDA classes are only partly annotated.
_cuda: Any = torch.cuda
_Inputs = TypeVar("_Inputs")


def count_copies(size: int) -> int:
    """How many tensors of so many bytes overflow the L2."""
    return min(ceil_div(_ROTATION_BYTES, size), _MAX_COPIES)


def weight_rotation(inputs: Inputs) -> list[Inputs]:
    """`inputs`, and enough twins with weights of their own to overflow the L2."""
    count = count_copies(inputs.b.nbytes)
    return [inputs] + [
        inputs._replace(
            b=clone_with_surroundings(inputs.b), b_scales=clone_with_surroundings(inputs.b_scales)
        )
        for _ in range(count - 1)
    ]


class Graph:
    """Whole passes through a rotation, captured on the current stream (not the default one)."""

    def __init__(
        self,
        launch: Callable[[_Inputs], object],
        rotation: Sequence[_Inputs],
        seconds: float = _GRAPH_SECONDS,
    ) -> None:
        self._capture(launch, rotation)
        passes = round(seconds / (self.seconds_per_call() * len(rotation)))
        if passes > 1:
            self._capture(launch, list(rotation) * passes)

    def _capture(self, launch: Callable[[_Inputs], object], calls: Sequence[_Inputs]) -> None:
        self._graph, self._call_count = _cuda.CUDAGraph(), len(calls)
        # torch.cuda.graph() would also collect garbage, which takes longer than the timing does.
        self._graph.capture_begin()
        try:
            for inputs in calls:
                launch(inputs)
        finally:
            self._graph.capture_end()
        # The first replay uploads the graph.
        self._graph.replay()

    def seconds_per_call(self) -> float:
        start, end = _cuda.Event(enable_timing=True), _cuda.Event(enable_timing=True)
        _cuda._sleep(_HEAD_START_CYCLES)
        start.record()
        self._graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / self._call_count

    def seconds_per_kernel(self) -> list[tuple[str, float]]:
        """The name and median time of each kernel of a call, in order, from the profiler."""
        activities = [torch.profiler.ProfilerActivity.CUDA]
        with torch.profiler.profile(activities=activities, acc_events=True) as profile:
            for _ in range(_ROUNDS):
                time.sleep(_PAUSE_SECONDS)
                self._graph.replay()
                _cuda.synchronize()
        launches = [event for event in profile.events() or () if event.device_type.name == "CUDA"]
        launches.sort(key=lambda event: event.time_range.start)
        count, lost = divmod(len(launches), _ROUNDS * self._call_count)
        if lost or not count:
            return []
        seconds = [event.time_range.elapsed_us() / 1e6 for event in launches]
        return [(launches[i].name, statistics.median(seconds[i::count])) for i in range(count)]


def time_briefly(launch: Callable[[_Inputs], object], rotation: Sequence[_Inputs]) -> float:
    """The seconds per call, in a tenth of the time that taking turns needs."""
    graph, samples = Graph(launch, rotation, _GRAPH_SECONDS / 4), []
    for _ in range(_ROUNDS // 3):
        time.sleep(_PAUSE_SECONDS / 3)
        samples.append(graph.seconds_per_call())
    return statistics.median(samples)


def take_turns(graphs: dict[str, Graph]) -> dict[str, float]:
    """The median seconds per call of each graph."""
    samples: dict[str, list[float]] = {name: [] for name in graphs}
    order = list(graphs)
    for _ in range(_ROUNDS):
        for name in order:
            time.sleep(_PAUSE_SECONDS)
            samples[name].append(graphs[name].seconds_per_call())
        order = order[1:] + order[:1]
    return {name: statistics.median(times) for name, times in samples.items()}
