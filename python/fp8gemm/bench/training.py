"""A linear layer's forward and backward pass, beside the same layer in BF16."""

from __future__ import annotations

import functools
import statistics

import torch

from fp8gemm.bench.measure import open_gpu
from fp8gemm.bench.timing import Graph, take_turns
from fp8gemm.nn import Fp8Linear
from fp8gemm.testing import CheckError

# Tokens, output features and input features.
_SHAPES = [(4096, 4096, 4096), (8192, 7168, 2048), (8192, 14336, 4096), (16384, 8192, 8192)]
# Rounding both factors to E4M3 gives about 0.04.
_NORM_BOUND = 0.06


def report() -> None:
    with open_gpu() as (device, card):
        times = {shape: measure(*shape, device) for shape in _SHAPES}
    print(f"A training step on an {card}\n")
    print("| Case | fp8gemm (us) | BF16 (us) | Ratio |\n|---|---:|---:|---:|")
    for shape, (ours, plain) in times.items():
        name = "x".join(map(str, shape))
        print(f"| {name} | {ours * 1e6:.0f} | {plain * 1e6:.0f} | {plain / ours:.3f} |")
    mean = statistics.geometric_mean(plain / ours for ours, plain in times.values())
    print(f"\nGeometric mean: {mean:.3f}")


def measure(m: int, n: int, k: int, device: torch.device) -> tuple[float, float]:
    """The seconds of `Fp8Linear`, which quantises its weight in each step, and of `nn.Linear`."""
    plain = torch.nn.Linear(k, n, bias=False, device=device, dtype=torch.bfloat16)
    layers = {"fp8gemm": Fp8Linear.from_linear(plain), "bf16": plain}
    x, dy = (torch.randn(m, size, device=device).bfloat16() for size in (k, n))
    step = functools.partial(_step, x.requires_grad_(), dy)
    for ours, expected in zip(*map(step, layers.values()), strict=True):
        error = float((ours - expected).float().norm() / expected.float().norm())
        if not error <= _NORM_BOUND:
            raise CheckError(f"a training step of {m}x{n}x{k} is wrong, by {error:.2f}")
    times = take_turns({name: Graph(step, [layer]) for name, layer in layers.items()})
    return times["fp8gemm"], times["bf16"]


def _step(x: torch.Tensor, dy: torch.Tensor, layer: torch.nn.Module) -> list[torch.Tensor]:
    y = layer(x)
    return [y.detach(), *torch.autograd.grad(y, (x, *layer.parameters()), dy)]
