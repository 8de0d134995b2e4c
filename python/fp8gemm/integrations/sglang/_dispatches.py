"""Runs experts on the tokens that one of SGLang's dispatchers has brought."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from sglang.srt.distributed.device_communicators.pynccl_allocator import use_symmetric_memory
from sglang.srt.layers.dp_attention import is_allocation_symmetric
from sglang.srt.layers.moe.token_dispatcher import (
    DeepEPLLCombineInput,
    DeepEPLLDispatchOutput,
    DeepEPNormalCombineInput,
    DeepEPNormalDispatchOutput,
    StandardCombineInput,
    StandardDispatchOutput,
)
from sglang.srt.layers.moe.topk import StandardTopKOutput
from sglang.srt.layers.moe.utils import get_deepep_mode, get_moe_a2a_backend
from sglang.srt.layers.quantization.mxfp8_input import batch_invariant_or_deterministic
from sglang.srt.runtime_context import get_parallel
from sglang.srt.utils import is_cuda

import fp8gemm
from fp8gemm.integrations._engine_weights import as_exponents, expert_scales
from fp8gemm.integrations._engines import WarmUpCalls

BIASES = ("w13_weight_bias", "w2_weight_bias")


@dataclass(frozen=True)
class Experts:
    """How to run one layer. It holds no tensor, since SGLang may replace the layer's."""

    activation: fp8gemm.Activation
    clamp: float | None
    # Multiplies the routing weights.
    factor: float
    has_bias: bool
    batch_invariant: bool
    # These names follow `w13_` and `w2_`.
    weight: str = "weight"
    scales: str = "weight_scale"
    w1_scaling: fp8gemm.Scaling | None = None
    w2_scaling: fp8gemm.Scaling | None = None

    @classmethod
    def of(cls, layer: Any, activation: fp8gemm.Activation, clamp: float | None) -> Experts:
        # On a CPU, SGLang's models apply the factor themselves.
        is_left_to_experts = is_cuda() and not layer.should_fuse_routed_scaling_factor_in_topk
        factor = layer.moe_runner_config.routed_scaling_factor if is_left_to_experts else None
        has_bias = layer.with_bias and hasattr(layer, BIASES[0])
        return cls(activation, clamp, factor or 1, has_bias, batch_invariant_or_deterministic())

    def __call__(self, layer: Any, dispatch_output: Any) -> Any:
        if isinstance(dispatch_output, DeepEPLLDispatchOutput):
            return self._by_expert(layer, dispatch_output)
        x, scales = dispatch_output.hidden_states, dispatch_output.hidden_states_scale
        tokens = x if scales is None else (x, as_exponents(scales))
        if isinstance(dispatch_output, DeepEPNormalDispatchOutput):
            # After DeepEP, the model applies the factor.
            routing = dispatch_output.topk_ids, dispatch_output.topk_weights
            return DeepEPNormalCombineInput(self._moe(layer, tokens, *routing), *routing)

        ids, weights = (
            dispatch_output.topk_output.topk_ids,
            dispatch_output.topk_output.topk_weights,
        )
        # Other types would need kernels of their own.
        ids, weights = ids.int(), weights.float()
        if self.factor != 1:
            weights = weights * self.factor
        with use_symmetric_memory(get_parallel().tp_group, disabled=not is_allocation_symmetric()):
            out = x.new_empty(x.shape, dtype=x.dtype if scales is None else layer.params_dtype)
        return StandardCombineInput(self._moe(layer, tokens, ids, weights, out))

    def _operands(self, layer: Any, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        scales = expert_scales(getattr(layer, f"{name}_{self.scales}"))
        return getattr(layer, f"{name}_{self.weight}"), scales

    def _biases(self, layer: Any) -> list[torch.Tensor | None]:
        return [getattr(layer, name) if self.has_bias else None for name in BIASES]

    def _moe(
        self,
        layer: Any,
        tokens: Any,
        ids: torch.Tensor,
        weights: torch.Tensor,
        out: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """The ids are local, and -1 stands for an expert on another GPU."""
        w1_bias, w2_bias = self._biases(layer)
        expected_m = None
        if layer.moe_ep_size > 1:
            expected_m = max(math.ceil(ids.numel() / layer.num_experts), 1)
        result: torch.Tensor = fp8gemm.moe(
            *(tokens, ids, weights, *self._operands(layer, "w13"), *self._operands(layer, "w2")),
            out=out,
            activation=self.activation,
            clamp=self.clamp,
            w1_bias=w1_bias,
            w2_bias=w2_bias,
            w1_scaling=self.w1_scaling,
            w2_scaling=self.w2_scaling,
            weights_on_input=layer.moe_runner_config.apply_router_weight_on_input,
            expected_m=expected_m,
            batch_invariant=self.batch_invariant,
        )
        return result

    def _by_expert(self, layer: Any, dispatched: Any) -> Any:
        """DeepEP's low-latency mode has sorted the tokens, and will weigh and sum the results."""
        w1_bias, w2_bias = self._biases(layer)
        matmul = partial(
            fp8gemm.grouped_matmul,
            groups=dispatched.masked_m,
            grouping="masked",
            expected_m=dispatched.expected_m,
            batch_invariant=self.batch_invariant,
        )
        w2, w2_scales = self._operands(layer, "w2")
        experts, rows, _ = dispatched.hidden_states.shape
        # A result that the op allocates has its unused rows cleared, and here they are most.
        inner = w2.new_empty(experts, rows, w2.shape[2])
        inner_scales = w2_scales.new_empty(experts, w2_scales.shape[2], rows).mT
        matmul(
            *(dispatched.hidden_states, dispatched.hidden_states_scale),
            *self._operands(layer, "w13"),
            out=(inner, inner_scales),
            bias=w1_bias,
            activation=self.activation,
            clamp=self.clamp,
        )
        out = torch.empty_like(dispatched.hidden_states, dtype=torch.bfloat16)
        matmul(inner, inner_scales, w2, w2_scales, out=out, bias=w2_bias)
        return DeepEPLLCombineInput(out, dispatched.topk_ids, dispatched.topk_weights)

    def warm_up_calls(self, layer: Any) -> WarmUpCalls:
        return [partial(self, layer, sample) for sample in self._samples(layer)]

    def _samples(self, layer: Any) -> list[Any]:
        """One of each kind that the layer's dispatcher makes."""
        new, width = getattr(layer, f"w2_{self.weight}").new_empty, layer.hidden_size
        weights = new(2, layer.top_k, dtype=torch.float32)
        ids = new(2, layer.top_k, dtype=torch.int64)
        if get_moe_a2a_backend().is_none():
            x = new(2, width, dtype=layer.params_dtype)
            return [StandardDispatchOutput(x, None, StandardTopKOutput(weights, ids, None))]

        def in_fp8(*rows: int) -> tuple[torch.Tensor, torch.Tensor]:
            return new(*rows, width), new(*rows, math.ceil(width / 128), dtype=torch.float32)

        samples = []
        if get_deepep_mode().enable_normal():
            samples.append(DeepEPNormalDispatchOutput(*in_fp8(2), ids, weights, []))
        if get_deepep_mode().enable_low_latency():
            sizes = new(layer.num_local_experts, dtype=torch.int32)
            samples.append(DeepEPLLDispatchOutput(*in_fp8(len(sizes), 4), ids, weights, sizes, 1))
        return samples
