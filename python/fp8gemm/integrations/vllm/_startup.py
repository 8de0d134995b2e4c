"""Once vLLM has loaded a model: says which layers are ours, and compiles their kernels."""

from __future__ import annotations

from typing import Any

import torch
from vllm.model_executor.layers.fused_moe import RoutedExperts
from vllm.model_executor.layers.linear import LinearBase
from vllm.model_executor.model_loader import base_loader

from fp8gemm.integrations._engines import Engine
from fp8gemm.integrations.vllm._experts import Fp8gemmExperts
from fp8gemm.integrations.vllm._linear import LinearKernel
from fp8gemm.integrations.vllm._support import declined


def _kernel_of(layer: Any) -> object:
    """What vLLM chose for the layer; or, for a format with no choice, its method."""
    method = getattr(layer, "scheme", None) or layer.quant_method
    if experts := getattr(method, "moe_kernel", None):
        return experts.fused_experts
    return getattr(method, "fp8_linear", None) or getattr(method, "kernel", method)


def _prepare(engine: Engine, model: torch.nn.Module) -> None:
    ours, theirs = {}, {}
    for path, layer in model.named_modules():
        if isinstance(layer, LinearBase | RoutedExperts):
            kernel = _kernel_of(layer)
            if isinstance(kernel, LinearKernel | Fp8gemmExperts):
                ours[path] = kernel.warm_up_calls(layer)
            else:
                theirs[path] = type(kernel).__name__
    engine.start(ours, theirs, declined)
    declined.clear()


def install(engine: Engine) -> None:
    theirs = base_loader.process_weights_after_loading

    def process_weights_after_loading(model: torch.nn.Module, *arguments: object) -> None:
        theirs(model, *arguments)
        _prepare(engine, model)

    base_loader.process_weights_after_loading = process_weights_after_loading
