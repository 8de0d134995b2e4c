"""Checks and times whole expert layers: `fp8gemm.moe`, and the fastest of the baselines."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import torch

import fp8gemm
from fp8gemm.bench.contenders import OURS
from fp8gemm.bench.measure import Outcome, recording_failure
from fp8gemm.bench.moe_baseline import BASELINES
from fp8gemm.bench.moe_layers import Layer, LayerInputs, check_output
from fp8gemm.bench.timing import Graph, take_turns
from fp8gemm.testing import reference_moe

_Launch = Callable[[LayerInputs, torch.Tensor], object]


def measure_layer(
    layer: Layer, device: torch.device, peers: Sequence[str], *, kernels: bool
) -> dict[str, Outcome]:
    """DeepGEMM's outcome is that of its fastest layout, which its `schedule` names."""
    launches: dict[str, _Launch] = {OURS: _launch_fp8gemm}
    if "deepgemm" in peers:
        launches |= {str(baseline): baseline for baseline in BASELINES}
    outcomes = run_contest(layer, device, launches, kernels=kernels)
    timed = [name for name, outcome in outcomes.items() if name != OURS and outcome.seconds]
    if timed:
        fastest = min(timed, key=lambda name: outcomes[name].seconds or 0)
        outcomes["deepgemm"] = outcomes[fastest]
        outcomes["deepgemm"].schedule = fastest
    return {name: outcome for name, outcome in outcomes.items() if name not in timed}


def run_contest(
    layer: Layer, device: torch.device, launches: dict[str, _Launch], *, kernels: bool
) -> dict[str, Outcome]:
    inputs = layer.make_inputs(device)
    reference, out = reference_moe(*inputs), torch.empty_like(inputs.x)
    outcomes, graphs = {}, {}
    for name, launch in launches.items():
        outcome = outcomes[name] = Outcome()
        call = functools.partial(_call, launch, out)
        with recording_failure(name, outcome):
            call(inputs)
            outcome.peak_bytes = _peak_bytes(functools.partial(call, inputs))
            # One layer's weights overflow the L2 several times, so they need no rotation.
            graph = Graph(call, [inputs])
            # What is checked is the graph that is timed.
            out.fill_(math.nan)
            graph.seconds_per_call()
            outcome.error_norm = check_output(out, reference)
            graphs[name] = graph
    for name, seconds in take_turns(graphs).items():
        outcomes[name].seconds = seconds
    # Profiling slows later launches, so it comes last.
    for name, graph in graphs.items() if kernels else ():
        outcomes[name].kernels = graph.seconds_per_kernel()
    return outcomes


def _call(launch: _Launch, out: torch.Tensor, inputs: LayerInputs) -> None:
    launch(inputs, out)


def _launch_fp8gemm(inputs: LayerInputs, out: torch.Tensor) -> None:
    fp8gemm.moe(*inputs, out=out)


def _peak_bytes(call: Callable[[], None]) -> int:
    """The most that is allocated at once, beyond the inputs and the output."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before
