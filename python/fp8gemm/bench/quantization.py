"""The bandwidth of `quantize` beside that of a device copy, and its latency on a few rows."""

from __future__ import annotations

import functools
from typing import NamedTuple

import torch

import fp8gemm
from fp8gemm._problem import Scaling
from fp8gemm.bench.measure import open_gpu
from fp8gemm.bench.timing import Graph, count_copies, take_turns
from fp8gemm.testing import CheckError, reference_quantize

_SHAPES = [(8192, 7168), (16, 7168)]


class _Mode(NamedTuple):
    scaling: Scaling
    transpose: bool

    def __str__(self) -> str:
        return self.scaling + ", transposed" * self.transpose

    def __call__(self, tensors: tuple[torch.Tensor, tuple[torch.Tensor, torch.Tensor]]) -> None:
        x, out = tensors
        fp8gemm.quantize(x, self.scaling, transpose=self.transpose, out=out)


_SCALINGS: tuple[Scaling, ...] = ("1x128", "128x128", "row", "tensor")
_MODES = [_Mode(scaling, transpose) for transpose in (False, True) for scaling in _SCALINGS]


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
    for mode in _MODES:
        quantize = functools.partial(
            fp8gemm.quantize, scaling=mode.scaling, transpose=mode.transpose
        )
        rotations.append([(source, quantize(source)) for source in inputs])
        data, scales = rotations[-1][0][1]
        expected = reference_quantize(x.mT if mode.transpose else x, mode.scaling)
        if not (
            torch.equal(data.float(), expected[0].float()) and torch.equal(scales, expected[1])
        ):
            raise CheckError(f"quantize is wrong for {mode}")
        graphs[str(mode)] = Graph(mode, rotations[-1])
        sizes.append(x.nbytes + data.nbytes + scales.nbytes)
    times = take_turns(graphs)
    return {name: (times[name], size) for name, size in zip(graphs, sizes, strict=True)}


def format_table(shape: tuple[int, int], results: dict[str, tuple[float, int]]) -> str:
    rates = {name: size / seconds for name, (seconds, size) in results.items()}
    lines = [f"{f'{shape[0]}x{shape[1]}':24}{'us':>8}{'GB/s':>8}{'Of copy':>9}"]
    lines += [
        f"{name:24}{results[name][0] * 1e6:8.1f}{rate / 1e9:8.0f}{rate / rates['copy']:9.0%}"
        for name, rate in rates.items()
    ]
    return "\n".join(lines)
