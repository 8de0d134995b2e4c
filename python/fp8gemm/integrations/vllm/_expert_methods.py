"""Has vLLM's quantisation methods offer their expert layers to us. There is no registry."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

from vllm.model_executor.layers.fused_moe.config import FusedMoEQuantConfig
from vllm.model_executor.layers.fused_moe.oracle.fp8 import Fp8MoeBackend, make_fp8_moe_kernel
from vllm.model_executor.layers.fused_moe.oracle.int_wna16 import WNA16MoEBackend
from vllm.model_executor.layers.fused_moe.oracle.mxfp4 import Mxfp4MoeBackend

from fp8gemm.integrations.vllm._experts import (
    Fp8gemmCompressedMxfp4Experts,
    Fp8gemmExperts,
    Fp8gemmInt4Experts,
    Fp8gemmMxfp4Experts,
)


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"vllm.model_executor.layers.quantization.{name}")


def _compressed(name: str) -> ModuleType:
    return _module(f"compressed_tensors.compressed_tensors_moe.compressed_tensors_moe_{name}")


def _put_first(module: ModuleType, selector: str, backend: Any, experts: Any) -> None:
    theirs = getattr(module, selector)

    def select(config: Any, *arguments: Any, **keywords: Any) -> Any:
        if experts.takes(config, **keywords):
            return backend, experts
        return theirs(config, *arguments, **keywords)

    setattr(module, selector, select)


def _put_first_without_selector(method_class: Any) -> None:
    theirs = method_class.__init__

    def initialize(method: Any, config: Any) -> None:
        theirs(method, config)
        if Fp8gemmCompressedMxfp4Experts.takes(config):
            method.experts_cls = Fp8gemmCompressedMxfp4Experts

    method_class.__init__ = initialize


def _prepare_in_place_of(method_class: Any) -> None:
    """For compressed-tensors' 4-bit methods, which have no backend that leaves weights alone."""
    theirs = method_class.process_weights_after_loading

    def process_weights_after_loading(method: Any, layer: Any) -> None:
        if not issubclass(method.experts_cls, Fp8gemmExperts):
            theirs(method, layer)
            return
        for name in ("w13_weight", "w2_weight"):
            layer.register_parameter(name, layer._parameters.pop(f"{name}_packed"))
        method.moe_quant_config = FusedMoEQuantConfig.make(
            w2_bias=getattr(layer, "w2_bias", None),
            gemm1_clamp_limit=getattr(layer, "swiglu_limit", None),
        )
        # Nothing in this function is particular to FP8.
        method.moe_kernel = make_fp8_moe_kernel(
            moe_quant_config=method.moe_quant_config,
            moe_config=method.moe,
            experts_cls=method.experts_cls,
            fp8_backend=Fp8MoeBackend.TRITON,
            routing_tables=layer._expert_routing_tables(),
        )
        method.moe_kernel.fused_experts.process_weights_after_loading(layer)

    method_class.process_weights_after_loading = process_weights_after_loading


def install() -> None:
    # Under these two backends, vLLM leaves the weights as the checkpoint has them.
    fp8, mxfp4 = Fp8MoeBackend.TRITON, Mxfp4MoeBackend.EMULATION
    for module in (_module("fp8"), _module("modelopt"), _compressed("w8a8_fp8")):
        _put_first(module, "select_fp8_moe_backend", fp8, Fp8gemmExperts)
    for module in (_module("modelopt"), _compressed("w8a8_mxfp8")):
        _put_first(module, "select_mxfp8_moe_backend", fp8, Fp8gemmExperts)
    for selector in ("select_mxfp4_moe_backend", "select_deepseek_v4_mxfp4_moe_backend"):
        _put_first(_module("mxfp4"), selector, mxfp4, Fp8gemmMxfp4Experts)

    w4a16, w4a8, w4a4 = map(_compressed, ("wna16", "w4a8_fp8", "w4a4_mxfp4"))
    # Under this backend, the method lets expert balancing move the weights.
    _put_first(w4a16, "select_wna16_moe_backend", WNA16MoEBackend.TRITON, Fp8gemmInt4Experts)
    _put_first(w4a8, "select_w4a8_moe_backend", None, Fp8gemmInt4Experts)
    _put_first_without_selector(w4a4.CompressedTensorsW4A4Mxfp4MoEMethod)
    for method_class in (
        w4a16.CompressedTensorsWNA16MoEMethod,
        w4a8.CompressedTensorsW4A8Fp8MoEMethod,
        w4a4.CompressedTensorsW4A4Mxfp4MoEMethod,
    ):
        _prepare_in_place_of(method_class)
