"""vLLM's linear layers, in FP8 and MXFP4.

For FP8, vLLM's own op still quantises the input, so that its compiler can fuse that with a norm.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from vllm import envs
from vllm.config import get_current_vllm_config
from vllm.model_executor.kernels import linear
from vllm.model_executor.kernels.linear.scaled_mm.BlockScaledMMLinearKernel import (
    Fp8BlockScaledMMLinearKernel,
)
from vllm.model_executor.layers.quantization.input_quant_fp8 import QuantFP8
from vllm.model_executor.utils import replace_parameter
from vllm.platforms import current_platform

import fp8gemm
import fp8gemm.torch_ops  # A graph from vLLM's cache calls the ops without tracing them.
from fp8gemm._interop.layout import TMA_ALIGNMENT
from fp8gemm.integrations.vllm._support import (
    has_device,
    pack_parameter,
    scaling_of,
    verdict,
)

# The alignment of the scales' columns may follow the number of tokens, and chooses the kernel.
_WARM_UP_TOKENS = (1, 3, 4)


class LinearKernel:
    """What vLLM's three interfaces have in common."""

    apply_weights: Callable[..., torch.Tensor]

    @classmethod
    def is_supported(cls, compute_capability: int | None = None) -> tuple[bool, str | None]:
        return verdict(None if has_device() else "the device is not a Hopper GPU")

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        keys = config.activation_quant_key, config.weight_quant_key
        if not all(map(scaling_of, keys)):
            return verdict("fp8gemm lacks the format {} x {}".format(*keys))
        # Rows that TMA cannot address would be copied on every call.
        if config.weight_shape[1] % TMA_ALIGNMENT:
            return verdict(f"K = {config.weight_shape[1]} is no multiple of {TMA_ALIGNMENT}")
        # DeepSeek-V4 multiplies by one layer's weights itself, in a layout that DeepGEMM gave them.
        if hasattr(get_current_vllm_config().model_config.hf_text_config, "o_groups"):
            return verdict("the model reads linear weights in the layout of vLLM's own kernel")
        if envs.VLLM_BATCH_INVARIANT and scaling_of(config.weight_quant_key) == "tensor":
            return verdict("vLLM's batch-invariant mode does not call a plugin's per-tensor kernel")
        return verdict(None)

    def warm_up_calls(self, layer: Any) -> list[Callable[[], object]]:
        k = layer.input_size_per_partition
        inputs = [layer.weight.new_zeros(m, k, dtype=layer.params_dtype) for m in _WARM_UP_TOKENS]
        # A layer whose input is sharded adds its bias on one rank, or leaves it to the caller.
        biases = [None] if layer.bias is None else [None, layer.bias]
        return [partial(self.apply_weights, layer, x, bias) for x in inputs for bias in biases]


class Fp8gemmBlockKernel(LinearKernel, Fp8BlockScaledMMLinearKernel):  # type: ignore[misc]
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.a_scaling = scaling_of(config.activation_quant_key)
        self.b_scaling = scaling_of(config.weight_quant_key)
        self.quant_fp8 = QuantFP8(
            static=False,
            group_shape=config.activation_quant_key.scale.group_shape,
            column_major_scales=True,
            tma_aligned_scales=True,
            use_ue8m0=False,
        )

    def process_weights_after_loading(self, layer: torch.nn.Module) -> None:
        super().process_weights_after_loading(layer)
        parameters = self._get_layer_params(layer)
        replace_parameter(layer, parameters.block_scale_attr, parameters.block_scale.float())

    def apply_block_scaled_mm(
        self, A: torch.Tensor, B: torch.Tensor, As: torch.Tensor, Bs: torch.Tensor
    ) -> torch.Tensor:
        return fp8gemm.matmul(  # type: ignore[no-any-return]
            *(A, As, B, Bs),
            out_dtype=self.config.out_dtype,
            a_scaling=self.a_scaling,
            b_scaling=self.b_scaling,
            batch_invariant=envs.VLLM_BATCH_INVARIANT,
        )


class Fp8gemmRowKernel(LinearKernel, linear.FP8ScaledMMLinearKernel):  # type: ignore[misc]
    """Scales for each row or for the tensor. vLLM holds these weights as [K, N], transposed."""

    def apply_scaled_mm(
        self,
        *,
        A: torch.Tensor,
        B: torch.Tensor,
        out_dtype: torch.dtype,
        As: torch.Tensor,
        Bs: torch.Tensor,
        bias: torch.Tensor | None,
        output_shape: list[int],
    ) -> torch.Tensor:
        result: torch.Tensor = fp8gemm.matmul(
            *(A, As.reshape(-1, 1), B.t(), Bs.reshape(-1, 1)),
            bias=bias,
            out_dtype=out_dtype,
            batch_invariant=envs.VLLM_BATCH_INVARIANT,
        )
        return result.view(output_shape)


class Fp8gemmMxfp4Kernel(LinearKernel, linear.MxFp4LinearKernel):  # type: ignore[misc]
    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        """Activations are FP8, also where the checkpoint would allow 4 bits."""
        return verdict(None)

    def process_weights_after_loading(self, layer: Any) -> None:
        pack_parameter(layer, "weight")

    def apply_weights(
        self, layer: Any, x: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        data, scales = fp8gemm.quantize(x.flatten(0, -2))
        result: torch.Tensor = fp8gemm.matmul(
            *(data, scales, layer.weight, layer.weight_scale),
            bias=bias,
            out_dtype=x.dtype,
            batch_invariant=envs.VLLM_BATCH_INVARIANT,
        )
        return result.view(*x.shape[:-1], result.shape[1])


def install() -> None:
    # The public `register_linear_kernel` appends, and then one of vLLM's own always wins.
    for table, kernel in (
        (linear._POSSIBLE_FP8_BLOCK_KERNELS, Fp8gemmBlockKernel),
        (linear._POSSIBLE_FP8_KERNELS, Fp8gemmRowKernel),
        (linear._POSSIBLE_MXFP4_KERNELS, Fp8gemmMxfp4Kernel),
    ):
        table.setdefault(current_platform._enum, []).insert(0, kernel)
