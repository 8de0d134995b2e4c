"""vLLM's expert layers. vLLM still routes, and exchanges tokens between GPUs."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
from vllm import envs
from vllm.model_executor.layers.fused_moe import modular_kernel
from vllm.model_executor.layers.fused_moe.activation import MoEActivation
from vllm.model_executor.layers.fused_moe.topk_weight_and_reduce import TopKWeightAndReduceNoOP
from vllm.model_executor.utils import replace_parameter

import fp8gemm
from fp8gemm._ops.scale_rules import USUAL_SCALINGS
from fp8gemm.integrations._engine_weights import (
    INT4_GROUPS,
    INTERLEAVED,
    OAI_ALPHA,
    OTHER_INTEGERS,
    expert_scales,
    gate_rows_first,
    reason_against_depths,
    reason_against_routing,
)
from fp8gemm.integrations._engines import WarmUpCalls
from fp8gemm.integrations.vllm._support import has_device, pack_parameters, scaling_of, verdict

_ACTIVATIONS: dict[Any, fp8gemm.Activation] = {
    MoEActivation.SILU: "swiglu",
    MoEActivation.GELU_TANH: "geglu",
    MoEActivation.SWIGLUOAI: "swiglu_oai",
    MoEActivation.SWIGLUOAI_UNINTERLEAVE: "swiglu_oai",
    MoEActivation.SILU_NO_MUL: "silu",
    MoEActivation.GELU_NO_MUL: "gelu",
    MoEActivation.GELU_TANH_NO_MUL: "gelu_tanh",
    MoEActivation.RELU2_NO_MUL: "relu2",
}
_STANDARD = modular_kernel.FusedMoEActivationFormat.Standard


def _reason_against_layer(config: Any) -> str | None:
    """What vLLM's own questions leave out."""
    if config.moe_backend != "auto":
        return f"--moe-backend is {config.moe_backend}"
    is_oai = (config.swiglu_alpha, config.swiglu_beta) == (OAI_ALPHA, 1)
    if config.activation == MoEActivation.SWIGLUOAI_UNINTERLEAVE and not is_oai:
        return "fp8gemm lacks the model's form of SwiGLU"
    return reason_against_routing(config.num_local_experts, config.experts_per_token)


class Fp8gemmExperts(modular_kernel.FusedMoEExpertsModular):  # type: ignore[misc]
    # `moe` quantises each token once, beside the routing.
    expects_unquantized_inputs = True

    activation_format = staticmethod(lambda: _STANDARD)
    _supports_current_device = staticmethod(has_device)
    _supports_no_act_and_mul = staticmethod(lambda: True)
    _supports_batch_invariance = staticmethod(lambda: True)
    _supports_activation = staticmethod(_ACTIVATIONS.__contains__)

    # `takes` asks this, with more than vLLM's keys say.
    _supports_quant_scheme = staticmethod(lambda *keys: True)

    @classmethod
    def takes(cls, config: Any, **weights: Any) -> bool:
        """`weights` is what the quantisation method tells vLLM's selector."""
        _, reason = cls.is_supported_config(cls, config, None, None, _STANDARD)
        if config.activation == MoEActivation.SWIGLUOAI and cls is not Fp8gemmMxfp4Experts:
            reason = reason or INTERLEAVED
        reason = reason or _reason_against_layer(config)
        return verdict(reason or cls._reason_against_weights(config, **weights))[0]

    @staticmethod
    def _reason_against_weights(config: Any, weight_key: Any = None, **unused: Any) -> str | None:
        """The selector for MXFP8 is given no key."""
        if weight_key and scaling_of(weight_key) not in USUAL_SCALINGS:
            return f"fp8gemm lacks the format {weight_key}"
        return reason_against_depths(config.hidden_dim, config.intermediate_size_per_partition)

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
        w1_scales, w2_scales = expert_scales(self.w1_scale), expert_scales(self.w2_scale)
        # vLLM's own kernels clamp under these alone.
        clamps = {
            MoEActivation.SILU: self.activation_config.clamp_limit,
            MoEActivation.SWIGLUOAI: 7.0,
            MoEActivation.SWIGLUOAI_UNINTERLEAVE: self.activation_config.clamp_limit,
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

    def warm_up_calls(self, layer: Any) -> WarmUpCalls:
        config, new = self.moe_config, layer.w13_weight.new_zeros
        x, choices = new(1, config.hidden_dim, dtype=config.in_dtype), (1, config.experts_per_token)
        ids = new(choices, dtype=layer.quant_method.topk_indices_dtype or torch.int32)
        routing = new(choices, dtype=torch.float32), ids, layer.activation, layer.expert_map
        arguments = torch.empty_like(x), x, layer.w13_weight, layer.w2_weight, *routing
        return [partial(self.apply, *arguments, apply_router_weight_on_input=False)]


class Fp8gemmMxfp4Experts(Fp8gemmExperts):
    format: ClassVar[fp8gemm.WeightFormat] = "mxfp4"

    @staticmethod
    def _reason_against_weights(config: Any, weight_key: Any = None, **unused: Any) -> str | None:
        return None

    def process_weights_after_loading(self, layer: Any) -> None:
        """The packed tensors become the layer's parameters, which expert balancing moves."""
        if layer.activation == MoEActivation.SWIGLUOAI:
            for name in ("w13_weight", "w13_weight_scale", "w13_bias"):
                if (rows := getattr(layer, name, None)) is not None:
                    replace_parameter(layer, name, gate_rows_first(rows))
        for name in ("w13_weight", "w2_weight"):
            pack_parameters(layer, name, f"{name}_scale", self.format)
        # vLLM's record of the scales would keep the checkpoint's in memory.
        self.quant_config._w1.scale = layer.w13_weight_scale
        self.quant_config._w2.scale = layer.w2_weight_scale
        self.quant_config._w1.bias = getattr(layer, "w13_bias", None)


class Fp8gemmCompressedMxfp4Experts(Fp8gemmMxfp4Experts):
    """As compressed-tensors stores them."""


class Fp8gemmInt4Experts(Fp8gemmMxfp4Experts):
    format = "int4"

    @staticmethod
    def _reason_against_weights(config: Any, weight_key: Any = None, **more: Any) -> str | None:
        """The method for W4A8 says nothing, since it takes only groups of 128."""
        stored = more.get("quant_config")
        if stored is None:
            return None
        is_int4 = stored.num_bits == 4 and stored.symmetric
        return None if is_int4 and stored.group_size in INT4_GROUPS else OTHER_INTEGERS
