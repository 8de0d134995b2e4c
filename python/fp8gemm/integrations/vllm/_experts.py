"""vLLM's expert layers, in FP8 and MXFP4. vLLM still routes, and exchanges tokens between GPUs."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from vllm import envs
from vllm.model_executor.layers.fused_moe import modular_kernel
from vllm.model_executor.layers.fused_moe.activation import MoEActivation
from vllm.model_executor.layers.fused_moe.oracle.fp8 import Fp8MoeBackend
from vllm.model_executor.layers.fused_moe.oracle.mxfp4 import Mxfp4MoeBackend
from vllm.model_executor.layers.fused_moe.topk_weight_and_reduce import TopKWeightAndReduceNoOP
from vllm.model_executor.layers.quantization.utils.quant_utils import kMxfp4Static
from vllm.model_executor.utils import replace_parameter

import fp8gemm
from fp8gemm._interop.layout import TMA_ALIGNMENT
from fp8gemm._ir.shapes import MAX_GROUPS
from fp8gemm._ops.moe_arguments import MAX_CHOICES
from fp8gemm._ops.scale_rules import USUAL_SCALINGS
from fp8gemm.integrations.vllm._support import (
    has_device,
    pack_parameter,
    scaling_of,
    verdict,
)

_ACTIVATIONS: dict[Any, fp8gemm.Activation] = {
    MoEActivation.SILU: "swiglu",
    MoEActivation.GELU_TANH: "geglu",
    MoEActivation.SWIGLUOAI: "swiglu_oai",
    MoEActivation.SILU_NO_MUL: "silu",
    MoEActivation.GELU_NO_MUL: "gelu",
    MoEActivation.GELU_TANH_NO_MUL: "gelu_tanh",
    MoEActivation.RELU2_NO_MUL: "relu2",
}
_STANDARD = modular_kernel.FusedMoEActivationFormat.Standard


def _reason_to_decline(config: Any, weight_key: Any) -> str | None:
    """What vLLM's own questions leave out."""
    sizes = config.hidden_dim, config.intermediate_size_per_partition
    if config.moe_backend != "auto":
        return f"--moe-backend is {config.moe_backend}"
    if config.num_local_experts > MAX_GROUPS or config.experts_per_token > MAX_CHOICES:
        return f"fp8gemm takes {MAX_GROUPS} experts, and {MAX_CHOICES} for a token"
    if weight_key == kMxfp4Static:
        return None
    if config.activation == MoEActivation.SWIGLUOAI:
        return "the gate and up rows of FP8 experts are interleaved"
    if any(size % TMA_ALIGNMENT for size in sizes):
        return f"the experts' sizes {sizes} are no multiples of {TMA_ALIGNMENT}"
    return None


class Fp8gemmExperts(modular_kernel.FusedMoEExpertsModular):  # type: ignore[misc]
    # `moe` quantises each token once, beside the routing.
    expects_unquantized_inputs = True

    activation_format = staticmethod(lambda: _STANDARD)
    _supports_current_device = staticmethod(has_device)
    _supports_no_act_and_mul = staticmethod(lambda: True)
    _supports_batch_invariance = staticmethod(lambda: True)
    _supports_activation = staticmethod(_ACTIVATIONS.__contains__)

    @staticmethod
    def _supports_quant_scheme(weight_key: Any, activation_key: Any) -> bool:
        return weight_key is not None and (
            weight_key == kMxfp4Static or scaling_of(weight_key) in USUAL_SCALINGS
        )

    @staticmethod
    def _supports_parallel_config(config: Any) -> bool:
        """The other ways to exchange tokens deliver them by expert, or in FP8 alone."""
        return bool(
            not config.use_all2all_kernels
            or config.use_ag_rs_all2all_kernels
            or config.use_deepep_ht_kernels
        )

    def workspace_shapes(self, M: int, N: int, K: int, *rest: object) -> tuple[Any, ...]:
        return (0,), (0,), (M, K)

    def finalize_weight_and_reduce_impl(self) -> Any:
        return TopKWeightAndReduceNoOP()

    def apply(
        self,
        output: torch.Tensor,
        hidden_states: torch.Tensor,
        w1: torch.Tensor,
        w2: torch.Tensor,
        topk_weights: torch.Tensor,
        topk_ids: torch.Tensor,
        activation: Any,
        expert_map: torch.Tensor | None,
        apply_router_weight_on_input: bool,
        **unused: object,
    ) -> None:
        if apply_router_weight_on_input:
            # vLLM has multiplied the tokens by them already.
            topk_weights = torch.ones_like(topk_weights)
        # A scale for each matrix is stored as [G].
        w1_scales, w2_scales = (
            x.view(-1, 1, 1) if x.ndim == 1 else x for x in (self.w1_scale, self.w2_scale)
        )
        # vLLM's own kernels clamp under these two alone.
        clamps = {
            MoEActivation.SILU: self.activation_config.clamp_limit,
            MoEActivation.SWIGLUOAI: 7.0,
        }
        fp8gemm.moe(
            *(hidden_states, topk_ids, topk_weights, w1, w1_scales, w2, w2_scales),
            out=output,
            activation=_ACTIVATIONS[activation],
            clamp=clamps.get(activation),
            w1_bias=self.w1_bias,
            w2_bias=self.w2_bias,
            expert_map=expert_map,
            batch_invariant=envs.VLLM_BATCH_INVARIANT,
        )

    def warm_up_calls(self, layer: Any) -> list[Callable[[], object]]:
        config, new = self.moe_config, layer.w13_weight.new_zeros
        x, choices = new(1, config.hidden_dim, dtype=config.in_dtype), (1, config.experts_per_token)
        ids = new(choices, dtype=layer.quant_method.topk_indices_dtype or torch.int32)
        routing = new(choices, dtype=torch.float32), ids, layer.activation, layer.expert_map
        arguments = torch.empty_like(x), x, layer.w13_weight, layer.w2_weight, *routing
        return [partial(self.apply, *arguments, apply_router_weight_on_input=False)]


class Fp8gemmMxfp4Experts(Fp8gemmExperts):
    def process_weights_after_loading(self, layer: Any) -> None:
        """The packed tensors become the layer's parameters, which expert balancing moves."""
        if layer.activation == MoEActivation.SWIGLUOAI:
            for name in ("w13_weight", "w13_weight_scale", "w13_bias"):
                if (rows := getattr(layer, name, None)) is not None:
                    replace_parameter(layer, name, torch.cat([rows[:, 0::2], rows[:, 1::2]], 1))
        pack_parameter(layer, "w13_weight")
        pack_parameter(layer, "w2_weight")
        # vLLM's record of the scales would keep the checkpoint's in memory.
        self.quant_config._w1.scale = layer.w13_weight_scale
        self.quant_config._w2.scale = layer.w2_weight_scale
        self.quant_config._w1.bias = getattr(layer, "w13_bias", None)


def _put_first(module_name: str, selector_name: str, backend: Any, experts: Any) -> None:
    """Has one of vLLM's selectors offer each layer to `experts`. There is no registry."""
    module = importlib.import_module(f"vllm.model_executor.layers.quantization.{module_name}")
    theirs = getattr(module, selector_name)

    def select(config: Any, *arguments: Any, **keywords: Any) -> Any:
        weight_key = keywords.get("weight_key", kMxfp4Static)
        _, reason = experts.is_supported_config(experts, config, weight_key, None, _STANDARD)
        is_ours, _ = verdict(reason or _reason_to_decline(config, weight_key))
        return (backend, experts) if is_ours else theirs(config, *arguments, **keywords)

    setattr(module, selector_name, select)


def install() -> None:
    # Under these two backends, vLLM leaves the weights as the checkpoint has them.
    fp8, mxfp4 = Fp8MoeBackend.TRITON, Mxfp4MoeBackend.EMULATION
    compressed = "compressed_tensors.compressed_tensors_moe.compressed_tensors_moe_w8a8_fp8"
    for module in ("fp8", compressed):
        _put_first(module, "select_fp8_moe_backend", fp8, Fp8gemmExperts)
    for selector in ("select_mxfp4_moe_backend", "select_deepseek_v4_mxfp4_moe_backend"):
        _put_first("mxfp4", selector, mxfp4, Fp8gemmMxfp4Experts)
