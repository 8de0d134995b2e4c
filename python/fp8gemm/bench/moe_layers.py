"""The expert layers that the suites `moe` and `moe-mxfp4` time, with their data and their check."""

from __future__ import annotations

import dataclasses
import functools
import math
import statistics
import zlib
from typing import NamedTuple

import numpy
import torch
from numpy.typing import NDArray

import fp8gemm
from fp8gemm._ir.packing import GROUP_SIZE
from fp8gemm._ir.shapes import SCALE_BLOCK_HEIGHT, SCALE_BLOCK_WIDTH, scale_shape
from fp8gemm.testing import CheckError, reference_quantize
from fp8gemm.testing.four_bits import draw_weights

# Small errors land some hidden values on the next FP8 step, which comes to about 1.4e-2
# overall. A token whose thousands of roundings all differed would be off by 3.7e-2.
_NORM_BOUND, _TOKEN_BOUND = 2e-2, 4e-2
# Few tokens use so few experts that one routing would find their weights in the L2 cache.
_ROUTINGS_OF_FEW_TOKENS = 32
# The spread of the experts' popularity, beside a spread of 1 in each token's own scores.
_SKEW = 0.4


class LayerInputs(NamedTuple):
    """The arguments of `fp8gemm.moe`."""

    x: torch.Tensor
    topk_ids: torch.Tensor
    topk_weights: torch.Tensor
    w1: torch.Tensor
    w1_scales: torch.Tensor
    w2: torch.Tensor
    w2_scales: torch.Tensor


@dataclasses.dataclass(frozen=True)
class Layer:
    experts: int
    tokens: int
    hidden: int
    intermediate: int
    top_k: int = 8
    # Whether some experts are popular: the busiest then gets four to eight times the mean.
    skewed: bool = False

    suite = "moe"
    bytes_per_weight = 1 + 4 / (SCALE_BLOCK_HEIGHT * SCALE_BLOCK_WIDTH)

    @property
    def name(self) -> str:
        sizes = f"{self.experts}x{self.tokens}x{self.hidden}x{self.intermediate}"
        return f"{self.suite}/{sizes}{'-skewed' * self.skewed}"

    @property
    def flops(self) -> int:
        return 2 * self.tokens * self.top_k * self._weights_per_expert

    @property
    def bytes(self) -> int:
        """The weights of the experts in use, the tokens and the output. Nothing in between."""
        in_use = statistics.mean(len(numpy.unique(ids)) for ids in self.route())
        weights = in_use * self._weights_per_expert
        return round(weights * self.bytes_per_weight) + 4 * self.tokens * self.hidden

    @property
    def _weights_per_expert(self) -> int:
        return 3 * self.hidden * self.intermediate

    def route(self) -> NDArray[numpy.int32]:
        """[routings, tokens, top_k]: the ids that timed calls cycle through, from a fixed seed."""
        count = _ROUTINGS_OF_FEW_TOKENS if self.tokens * self.top_k < self.experts else 1
        # NumPy, because a process that has started PyTorch's threads cannot safely fork.
        generator = numpy.random.default_rng(zlib.crc32(self.name.encode()))
        scores = generator.standard_normal((count, self.tokens, self.experts), numpy.float32)
        scores += self.skewed * _SKEW * generator.standard_normal(self.experts, numpy.float32)
        return scores.argsort()[..., : self.top_k].astype(numpy.int32)

    def make_inputs(self, device: torch.device) -> LayerInputs:
        """With the first routing. On the device "meta", there are no weights to draw."""
        generator = None if device.type == "meta" else torch.Generator(device).manual_seed(0)
        normal = functools.partial(torch.randn, generator=generator, device=device)
        return LayerInputs(
            normal(self.tokens, self.hidden).bfloat16(),
            torch.tensor(self.route()[0], device=device),
            (normal(self.tokens, self.top_k) / 2).softmax(1),
            *self._draw_weights(2 * self.intermediate, self.hidden, device, generator),
            *self._draw_weights(self.hidden, self.intermediate, device, generator),
        )

    def _draw_weights(
        self, n: int, k: int, device: torch.device, generator: torch.Generator | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """One [n, k] weight of every expert."""
        data = torch.empty(self.experts, n, k, dtype=torch.float8_e4m3fn, device=device)
        scales = torch.empty(scale_shape(data.shape, "128x128"), device=device)
        for expert in range(self.experts if generator else 0):
            values = torch.randn(n, k, generator=generator, device=device) / k**0.5
            data[expert], scales[expert] = reference_quantize(values, "128x128")
        return data, scales


class Mxfp4Layer(Layer):
    """With the tokens and the routing of the FP8 layer of its sizes."""

    suite = "moe-mxfp4"
    bytes_per_weight = 1 / 2 + 1 / GROUP_SIZE

    @property
    def in_fp8(self) -> Layer:
        return Layer(**vars(self))

    def route(self) -> NDArray[numpy.int32]:
        return self.in_fp8.route()

    def _draw_weights(
        self, n: int, k: int, device: torch.device, generator: torch.Generator | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        assert generator, "packing needs values"
        kind, size = (torch.float8_e8m0fnu, generator), 2.0 ** -round(math.log2(k) / 2)
        experts = [
            draw_weights((n, k), "mxfp4", "1x32", *kind, exact=False, size=size)
            for _ in range(self.experts)
        ]
        data, scales = map(torch.stack, zip(*experts, strict=True))
        b, b_scales = fp8gemm.pack_weights(data, scales, "mxfp4")
        return b, b_scales


def _layers(model: Layer, *tokens: int, skewed: bool = False) -> list[Layer]:
    return [dataclasses.replace(model, tokens=count, skewed=skewed) for count in tokens]


# What one GPU holds. Tensor parallelism cuts each expert, and expert parallelism shares them out.
_DEEPSEEK_V3_TP8 = Layer(256, 0, 7168, 256)
_DEEPSEEK_V3_EP8 = Layer(32, 0, 7168, 2048)
_QWEN3_235B_TP4 = Layer(128, 0, 4096, 384)
_QWEN3_30B = Layer(128, 0, 2048, 768)
_QWEN3_NEXT = Layer(512, 0, 2048, 512, top_k=10)

LAYERS = [
    *_layers(_DEEPSEEK_V3_EP8, 16, 256, 4096),
    *_layers(_DEEPSEEK_V3_TP8, 1, 8, 64, 1024, 8192),
    *_layers(_QWEN3_235B_TP4, 1, 8, 64, 1024, 8192),
    *_layers(_QWEN3_30B, 1, 8, 16, 64, 256, 1024, 4096, 8192),
    *_layers(_QWEN3_NEXT, 1, 8, 64, 1024, 8192),
    *_layers(_DEEPSEEK_V3_TP8, 128, 512, 2048, skewed=True),
    *_layers(_QWEN3_30B, 128, 512, 2048, skewed=True),
]
MXFP4_LAYERS = [Mxfp4Layer(**vars(layer)) for layer in LAYERS if layer.tokens == 64]


def check_output(out: torch.Tensor, reference: torch.Tensor) -> float:
    """Raises CheckError unless every token is right. Returns the relative norm of the error."""
    error, norm = (torch.linalg.vector_norm(rows, dim=1) for rows in (out - reference, reference))
    wrong = (~(error <= _TOKEN_BOUND * norm)).nonzero().flatten().tolist()
    if wrong:
        raise CheckError(
            f"{len(wrong)} of {len(out)} tokens are wrong; the error of token {wrong[0]} has a "
            f"relative norm of {(error / norm)[wrong[0]]:.2e}, above {_TOKEN_BOUND:.1e}"
        )
    overall = float((error.square().sum() / norm.square().sum()).sqrt())
    if overall > _NORM_BOUND:
        raise CheckError(f"the error's relative norm is {overall:.2e}, above {_NORM_BOUND:.1e}")
    return overall
