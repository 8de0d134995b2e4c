"""The expert layers that the suite `moe` times, with their data and their check."""

from __future__ import annotations

import dataclasses
import functools
import random
from typing import NamedTuple

import torch

from fp8gemm._ir.shapes import SCALE_BLOCK_HEIGHT, SCALE_BLOCK_WIDTH, scale_shape
from fp8gemm.testing import CheckError, reference_quantize

# A contender that rounds before it quantises lands some values on the next FP8 step, which comes
# to 1.4e-2 overall. A token whose thousands of roundings all differed would be off by 3.7e-2.
_NORM_BOUND, _TOKEN_BOUND = 2e-2, 4e-2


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

    suite = "moe"

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.experts}x{self.tokens}x{self.hidden}x{self.intermediate}"

    @property
    def flops(self) -> int:
        return 2 * self.tokens * self.top_k * self._weights_per_expert

    @property
    def bytes(self) -> int:
        """The weights of the experts in use, the tokens and the output. Nothing in between."""
        in_use = len({expert for chosen in self.route() for expert in chosen})
        scales = 4 * self._weights_per_expert // (SCALE_BLOCK_HEIGHT * SCALE_BLOCK_WIDTH)
        return in_use * (self._weights_per_expert + scales) + 4 * self.tokens * self.hidden

    @property
    def _weights_per_expert(self) -> int:
        return 3 * self.hidden * self.intermediate

    def route(self) -> list[list[int]]:
        """The experts of each token, drawn evenly with a fixed seed."""
        draws = random.Random(self.name)
        return [draws.sample(range(self.experts), self.top_k) for _ in range(self.tokens)]

    def make_inputs(self, device: torch.device) -> LayerInputs:
        generator = torch.Generator(device).manual_seed(0)
        normal = functools.partial(torch.randn, generator=generator, device=device)

        def weights(n: int, k: int) -> tuple[torch.Tensor, torch.Tensor]:
            data = torch.empty(self.experts, n, k, dtype=torch.float8_e4m3fn, device=device)
            scales = torch.empty(scale_shape(data.shape, "128x128"), device=device)
            for expert in range(self.experts):
                data[expert], scales[expert] = reference_quantize(normal(n, k) / k**0.5, "128x128")
            return data, scales

        return LayerInputs(
            normal(self.tokens, self.hidden).bfloat16(),
            torch.tensor(self.route(), dtype=torch.int32, device=device),
            (normal(self.tokens, self.top_k) / 2).softmax(1),
            *weights(2 * self.intermediate, self.hidden),
            *weights(self.hidden, self.intermediate),
        )


# The eighth of DeepSeek-V3's experts that one GPU holds, and Qwen3-30B-A3B.
LAYERS = [
    Layer(experts, tokens, hidden, intermediate)
    for experts, hidden, intermediate in ((32, 7168, 2048), (128, 2048, 768))
    for tokens in (16, 256, 4096)
]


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
