"""What `fp8gemm.moe` computes, one expert at a time."""

from __future__ import annotations

import torch

from fp8gemm._ir.epilogue import Activation
from fp8gemm._ir.shapes import SCALE_BLOCKS, scale_shape
from fp8gemm._torch.quantization import dequantize, dequantize_packed, reference_quantize
from fp8gemm.testing.activations import activate


def local_ids(
    topk_ids: torch.Tensor,
    experts: int,
    first_expert: int = 0,
    expert_map: torch.Tensor | None = None,
) -> torch.Tensor:
    """Each choice's index among the local experts, or -1."""
    ids = topk_ids.long()
    if expert_map is not None:
        is_mapped = (ids >= 0) & (ids < len(expert_map))
        ids = torch.where(is_mapped, expert_map.long()[ids * is_mapped], -1)
    return torch.where(
        (ids >= first_expert) & (ids < first_expert + experts), ids - first_expert, -1
    )


def _values(data: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    if not data.is_floating_point():
        return dequantize_packed(data, scales)
    scaling = next(x for x in SCALE_BLOCKS if scale_shape(data.shape, x) == scales.shape)
    return dequantize(data, scales, scaling)


def reference_moe(
    x: torch.Tensor | tuple[torch.Tensor, torch.Tensor],
    topk_ids: torch.Tensor,
    topk_weights: torch.Tensor,
    w1: torch.Tensor,
    w1_scales: torch.Tensor,
    w2: torch.Tensor,
    w2_scales: torch.Tensor,
    first_expert: int = 0,
    clamp: float | None = None,
    *,
    activation: Activation = "swiglu",
    w1_bias: torch.Tensor | None = None,
    w2_bias: torch.Tensor | None = None,
    expert_map: torch.Tensor | None = None,
    weights_on_input: bool = False,
    addend: torch.Tensor | None = None,
    unfused: tuple[torch.dtype, torch.dtype] = (torch.float64, torch.float64),
) -> torch.Tensor:
    """In FP64, with the input of each matmul quantised. The shape of scales says their block.

    `unfused` gives the types to which other kernels round before and after the activation.
    """

    def linear(
        rows: torch.Tensor, weight: torch.Tensor, scales: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        product = rows @ _values(weight[expert], scales[expert]).double().T
        return product if bias is None else product + bias.expand(len(weight), -1)[expert]

    ids = local_ids(topk_ids, len(w1), first_expert, expert_map)
    x = _values(*(x if isinstance(x, tuple) else reference_quantize(x)))
    out = torch.zeros_like(x, dtype=torch.float64)
    for expert in range(len(w1)):
        tokens, slots = torch.where(ids == expert)
        if not len(tokens):
            continue
        weights = topk_weights[tokens, slots, None].double()
        rows = x[tokens].double() * (weights if weights_on_input else 1)
        projected = linear(rows, w1, w1_scales, w1_bias).to(unfused[0]).double()
        hidden = activate(projected, activation, clamp).to(unfused[1]).double()
        rows = dequantize(*reference_quantize(hidden), "1x128").double()
        y = linear(rows, w2, w2_scales, w2_bias)
        out.index_add_(0, tokens, y if weights_on_input else y * weights)
    return out if addend is None else out + addend
