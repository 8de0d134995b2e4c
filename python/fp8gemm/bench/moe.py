"""Checks and times whole expert layers: `fp8gemm.moe`, vLLM's, and the fastest of the baselines."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence

import torch

import fp8gemm
from fp8gemm.bench.contenders import FP8, OURS, PEERS
from fp8gemm.bench.measure import Outcome, open_gpu, recording_failure
from fp8gemm.bench.moe_baseline import BASELINES
from fp8gemm.bench.moe_layers import Layer, LayerInputs, Mxfp4Layer, check_output
from fp8gemm.bench.moe_vllm import launch_vllm
from fp8gemm.bench.timing import Graph, take_turns
from fp8gemm.testing import reference_moe

# It writes to the tensor that it is given, or returns another.
_Launch = Callable[[LayerInputs, torch.Tensor], torch.Tensor | None]
# A peer may round to BF16 before the activation, and after it. That changes the hidden scales.
_ROUNDINGS = (
    (torch.float64, torch.float64),
    (torch.bfloat16, torch.float64),
    (torch.bfloat16, torch.bfloat16),
)


def launches_for(layer: Layer, peers: Sequence[str]) -> dict[str, _Launch]:
    launches: dict[str, _Launch] = {OURS: _launch_fp8gemm}
    if isinstance(layer, Mxfp4Layer):
        return launches
    if "deepgemm" in peers:
        launches |= {str(baseline): baseline for baseline in BASELINES if baseline.suits(layer)}
    if "vllm" in peers:
        launches["vllm"] = launch_vllm
    return launches


def fill_caches(layer: Layer, peers: Sequence[str]) -> None:
    """Calls each contender once, so that its kernels are on disk for the process that times it."""
    with open_gpu() as (device, _):
        inputs = layer.make_inputs(device)
        for launch in launches_for(layer, peers).values():
            # The contest will report the failure.
            with contextlib.suppress(Exception):
                launch(inputs, torch.empty_like(inputs.x))
            torch.cuda.empty_cache()


def measure_layer(
    layer: Layer, device: torch.device, peers: Sequence[str], *, kernels: bool
) -> dict[str, Outcome]:
    """DeepGEMM's outcome is that of its fastest layout, which its `schedule` names."""
    outcomes = run_contest(layer, device, launches_for(layer, peers), kernels=kernels)
    timed = [name for name, x in outcomes.items() if name not in (OURS, FP8, *PEERS) and x.seconds]
    if timed:
        fastest = min(timed, key=lambda name: outcomes[name].seconds or 0)
        outcomes["deepgemm"] = outcomes[fastest]
        outcomes["deepgemm"].schedule = fastest
    return {name: outcome for name, outcome in outcomes.items() if name not in timed}


def run_contest(
    layer: Layer, device: torch.device, launches: Mapping[str, _Launch], *, kernels: bool
) -> dict[str, Outcome]:
    """An MXFP4 layer takes turns with the same one in FP8."""
    trials = dict.fromkeys(launches, _Trial(layer, device))
    if isinstance(layer, Mxfp4Layer):
        trials[FP8], launches = _Trial(layer.in_fp8, device), {**launches, FP8: _launch_fp8gemm}

    outcomes, graphs = {name: Outcome() for name in launches}, {}
    for name, launch in launches.items():
        with recording_failure(name, outcomes[name]):
            graphs[name] = trials[name].capture(launch, outcomes[name], is_ours=name in (OURS, FP8))
    for name, seconds in take_turns(graphs).items():
        outcomes[name].seconds = seconds
    # Profiling slows later launches, so it comes last.
    for name, graph in graphs.items() if kernels else ():
        outcomes[name].kernels = graph.seconds_per_kernel()
    return outcomes


class _Trial:
    """A layer's data and right results. It must outlive the graphs that it captures."""

    def __init__(self, layer: Layer, device: torch.device) -> None:
        inputs, routings = layer.make_inputs(device), torch.tensor(layer.route(), device=device)
        self._rotation = [inputs._replace(topk_ids=ids) for ids in routings]
        x, weights = (rows.repeat(len(routings), 1) for rows in (inputs.x, inputs.topk_weights))
        tokens = x, routings.flatten(0, 1), weights
        self._references = [reference_moe(*tokens, *inputs[3:], unfused=r) for r in _ROUNDINGS]
        self._outs = torch.empty_like(x).chunk(len(routings))

    def capture(self, launch: _Launch, outcome: Outcome, *, is_ours: bool) -> Graph:
        """Raises unless the graph's results are right."""
        results = list(self._outs)
        call = functools.partial(_call, launch, self._rotation, results)
        call(0)
        outcome.peak_bytes = _peak_bytes(functools.partial(call, 0))
        if results[0] is not self._outs[0]:
            outcome.peak_bytes -= results[0].nbytes
        graph = Graph(call, range(len(results)))
        # What is checked is the graph that is timed.
        for result in results:
            result.fill_(math.nan)
        graph.seconds_per_call()
        out = torch.cat(results)
        allowed = self._references[:1] if is_ours else self._references
        nearest = min(allowed, key=lambda reference: float((out - reference).norm()))
        outcome.error_norm = check_output(out, nearest)
        return graph


def _call(
    launch: _Launch, rotation: Sequence[LayerInputs], results: list[torch.Tensor], index: int
) -> None:
    if (result := launch(rotation[index], results[index])) is not None:
        results[index] = result


def _launch_fp8gemm(inputs: LayerInputs, out: torch.Tensor) -> None:
    fp8gemm.moe(*inputs, out=out)


def _peak_bytes(call: Callable[[], None]) -> int:
    """The most that is allocated at once, beyond what was there."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before
