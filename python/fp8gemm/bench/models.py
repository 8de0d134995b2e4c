"""Shapes of models that workloads.csv lacks, to show whether the cost model generalises."""

from __future__ import annotations

import random

from fp8gemm.bench.workloads import Workload, make_workload

SUITE = "models"

# N and K of each linear layer: QKV, the attention's output, gate and up together, and down.
_LINEAR_LAYERS = {
    "Qwen3-8B": [(6144, 4096), (4096, 4096), (24576, 4096), (4096, 12288)],
    "Qwen3-32B": [(10240, 5120), (5120, 8192), (51200, 5120), (5120, 25600)],
    "Qwen3-30B-A3B": [(5120, 2048), (2048, 4096)],
    "Qwen3-235B-A22B": [(9216, 4096), (4096, 8192)],
    # Its latent attention has an up-projection for Q, and one for K and V.
    "Kimi-K2": [(12288, 1536), (16384, 512), (7168, 8192), (36864, 7168), (7168, 18432)],
    "Llama-3-8B": [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)],
    "Llama-3-70B": [(10240, 8192), (8192, 8192), (57344, 8192), (8192, 28672)],
}
# The experts on each of eight GPUs, then N and K: gate and up together, and down.
_EXPERT_LAYERS = {
    "Qwen3-30B-A3B": [(16, 1536, 2048), (16, 2048, 768)],
    "Qwen3-235B-A22B": [(16, 3072, 4096), (16, 4096, 1536)],
    "Kimi-K2": [(48, 4096, 7168), (48, 7168, 2048)],
}
_TOKENS = (3, 12, 48, 100, 333, 700, 1300, 2500)
# Decoding masks its groups, and prefill packs them.
_EXPERT_TOKENS = (("masked", 3), ("masked", 8), ("masked", 48), ("contiguous", 333))


def draw_workloads(seed: int) -> list[Workload]:
    """Sixteen different linear layers, two for each M, and four layers of experts."""
    draws = random.Random(seed)
    linear = sorted({layer for layers in _LINEAR_LAYERS.values() for layer in layers})
    experts = [layer for layers in _EXPERT_LAYERS.values() for layer in layers]
    tokens = sorted(2 * _TOKENS)
    dense = zip(tokens, draws.sample(linear, len(tokens)), strict=True)
    grouped = zip(_EXPERT_TOKENS, draws.sample(experts, len(_EXPERT_TOKENS)), strict=True)
    return [
        *(make_workload(SUITE, "dense", 1, m, n, k) for m, (n, k) in dense),
        *(make_workload(SUITE, layout, g, m, n, k) for (layout, m), (g, n, k) in grouped),
    ]
