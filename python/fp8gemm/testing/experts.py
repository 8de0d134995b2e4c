"""What `fp8gemm.moe` computes, one expert at a time."""

from __future__ import annotations

import torch
from torch.nn.functional import silu

from fp8gemm._torch.quantization import dequantize, reference_quantize


def reference_moe(
    x: torch.Tensor,
    topk_ids: torch.Tensor,
    topk_weights: torch.Tensor,
    w1: torch.Tensor,
    w1_scales: torch.Tensor,
    w2: torch.Tensor,
    w2_scales: torch.Tensor,
    first_expert: int = 0,
    clamp: float | None = None,
) -> torch.Tensor:
    """In FP64, with the input of each matmul quantised."""

    def linear(rows: torch.Tensor, weight: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        rounded = dequantize(*reference_quantize(rows), "1x128")
        return rounded.double() @ dequantize(weight, scales, "128x128").double().T

    out = torch.zeros_like(x, dtype=torch.float64)
    for expert in range(len(w1)):
        tokens, slots = torch.where(topk_ids == first_expert + expert)
        gate, up = linear(x[tokens], w1[expert], w1_scales[expert]).tensor_split(2, 1)
        if clamp:
            gate, up = gate.clamp(max=clamp), up.clamp(-clamp, clamp)
        y = linear(silu(gate) * up, w2[expert], w2_scales[expert])
        out.index_add_(0, tokens, y * topk_weights[tokens, slots, None].double())
    return out
