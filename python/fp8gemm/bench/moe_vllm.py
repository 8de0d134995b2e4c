"""An expert layer as vLLM runs it: its Triton kernels, with its own sort and quantisation."""

from __future__ import annotations

import functools
import importlib
import os
from typing import Any

import torch

from fp8gemm._ir.shapes import SCALE_BLOCK_HEIGHT, SCALE_BLOCK_WIDTH
from fp8gemm.bench.moe_layers import LayerInputs


@functools.cache
def _module(name: str = "") -> Any:
    # Beside DeepGEMM, vLLM would round the tokens' scales to powers of two: another result.
    os.environ["VLLM_USE_DEEP_GEMM_E8M0"] = "0"
    return importlib.import_module(f"vllm.model_executor.layers.fused_moe{name}")


def launch_vllm(inputs: LayerInputs, out: torch.Tensor) -> torch.Tensor:
    """It takes no destination, so the result is a tensor of its own."""
    x, ids, weights, w1, w1_scales, w2, w2_scales = inputs
    config = _module(".config").fp8_w8a8_moe_quant_config(
        w1_scale=w1_scales, w2_scale=w2_scales, block_shape=[SCALE_BLOCK_HEIGHT, SCALE_BLOCK_WIDTH]
    )
    result: torch.Tensor = _module().fused_experts(x, w1, w2, weights, ids, quant_config=config)
    return result
