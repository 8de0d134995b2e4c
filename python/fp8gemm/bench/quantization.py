"""The bandwidth of `quantize` beside that of a device copy, and its latency on a few rows."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch

import fp8gemm
from fp8gemm._ir.shapes import Scaling
from fp8gemm.bench.measure import open_gpu
from fp8gemm.bench.timing import Graph, count_copies, take_turns
from fp8gemm.testing import CheckError, reference_quantize

_SHAPES = [(8192, 7168), (16, 7168)]

_SCALINGS: tuple[Scaling, ...] = ("1x128", "128x128", "row", "tensor")


def report() -> None:
    with open_gpu() as (device, card):
        print(
            f"BF16 to E4M3 on an {card}. Bytes are those of the input and the results, once each."
        )
        for shape in _SHAPES:
            print(f"\n{format_table(shape, measure(shape, device))}")


def measure(shape: tuple[int, int], device: torch.device) -> dict[str, tuple[float, int]]:
    """The seconds and the bytes of a copy, and then of each mode, with every tensor cold."""
    x = torch.randn(shape, device=device).bfloat16()
    inputs = [x.clone() for _ in range(count_copies(x.nbytes))]
    copies = [(torch.empty_like(x), source) for source in inputs]
    graphs, sizes = {"copy": Graph(lambda pair: pair[0].copy_(pair[1]), copies)}, [2 * x.nbytes]
    # The graphs do not keep their tensors alive.
    rotations = []
    for transpose, scaling in itertools.product((False, True), _SCALINGS):
        name = scaling + ", transposed" * transpose
        rotation = [
            (source, fp8gemm.quantize(source, scaling, transpose=transpose)) for source in inputs
        ]
        _check(name, rotation[0][1], reference_quantize(x.mT if transpose else x, scaling))
        graphs[name] = Graph(functools.partial(_launch, scaling, transpose), rotation)
        sizes.append(x.nbytes + sum(result.nbytes for result in rotation[0][1]))
        rotations.append(rotation)
    for scaling in _SCALINGS[:2]:
        name, both = f"{scaling}, both", fp8gemm.quantize_both(x, scaling)
        _check(name, both, (*reference_quantize(x, scaling), *reference_quantize(x.mT, scaling)))
        graphs[name] = Graph(functools.partial(fp8gemm.quantize_both, scaling=scaling), inputs)
        sizes.append(x.nbytes + sum(result.nbytes for result in both))
    times = take_turns(graphs)
    return {name: (times[name], size) for name, size in zip(graphs, sizes, strict=True)}


def _check(name: str, results: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> None:
    for actual, wanted in zip(results, expected, strict=True):
        if not torch.equal(actual.float(), wanted.float()):
            raise CheckError(f"quantize is wrong for {name}")


def _launch(scaling: Scaling, transpose: bool, tensors: tuple[torch.Tensor, Any]) -> None:
    x, out = tensors
    fp8gemm.quantize(x, scaling, transpose=transpose, out=out)


def format_table(shape: tuple[int, int], results: dict[str, tuple[float, int]]) -> str:
    rates = {name: size / seconds for name, (seconds, size) in results.items()}
    lines = [f"{f'{shape[0]}x{shape[1]}':24}{'us':>8}{'GB/s':>8}{'Of copy':>9}"]
    lines += [
        f"{name:24}{results[name][0] * 1e6:8.1f}{rate / 1e9:8.0f}{rate / rates['copy']:9.0%}"
        for name, rate in rates.items()
    ]
    return "\n".join(lines)
