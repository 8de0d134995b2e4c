"""Once vLLM has loaded a model: says which layers are ours, and compiles their kernels."""

from __future__ import annotations

import logging
from collections import Counter
from typing import Any

import torch
from vllm.model_executor.layers.fused_moe import RoutedExperts
from vllm.model_executor.layers.linear import LinearBase
from vllm.model_executor.model_loader import base_loader

import fp8gemm
from fp8gemm.integrations.vllm._experts import Fp8gemmExperts
from fp8gemm.integrations.vllm._linear import LinearKernel
from fp8gemm.integrations.vllm._support import declined

logger = logging.getLogger("vllm.fp8gemm")


def _kernel_of(layer: Any) -> object:
    """What vLLM chose for the layer; or, for a format with no choice, its method."""
    method = getattr(layer, "scheme", None) or layer.quant_method
    if experts := getattr(method, "moe_kernel", None):
        return experts.fused_experts
    return getattr(method, "fp8_linear", None) or getattr(method, "kernel", method)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items()) or "no layer"


def _prepare(model: torch.nn.Module) -> None:
    ours, theirs, calls = Counter[str](), Counter[str](), []
    for path, layer in model.named_modules():
        if isinstance(layer, LinearBase | RoutedExperts):
            kernel, name = _kernel_of(layer), path.rpartition(".")[2]
            if isinstance(kernel, LinearKernel | Fp8gemmExperts):
                ours[name] += 1
                calls += kernel.warm_up_calls(layer)
            else:
                theirs[f"{name} ({type(kernel).__name__})"] += 1
    reasons = f" Declined, because: {'; '.join(sorted(declined))}." if declined else ""
    declined.clear()
    logger.info("fp8gemm runs %s. vLLM keeps %s.%s", _listed(ours), _listed(theirs), reasons)
    fp8gemm.warm_up(calls, every_m=True)


def install() -> None:
    theirs = base_loader.process_weights_after_loading

    def process_weights_after_loading(model: torch.nn.Module, *arguments: object) -> None:
        theirs(model, *arguments)
        _prepare(model)

    base_loader.process_weights_after_loading = process_weights_after_loading
