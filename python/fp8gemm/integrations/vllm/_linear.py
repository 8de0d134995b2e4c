"""vLLM's linear layers, in FP8, MXFP8, MXFP4 and INT4.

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
from vllm.model_executor.layers.quantization.compressed_tensors.schemes import (
    compressed_tensors_w4a8_fp8,
    compressed_tensors_wNa16,
)
from vllm.model_executor.layers.quantization.input_quant_fp8 import QuantFP8
from vllm.model_executor.utils import replace_parameter
from vllm.platforms import current_platform

import fp8gemm
import fp8gemm.torch_ops  # A graph from vLLM's cache calls the ops without tracing them.
from fp8gemm.integrations._engine_weights import (
    INT4_GROUPS,
    NO_DEVICE,
    OTHER_INTEGERS,
    as_exponents,
    reason_against_depths,
)
from fp8gemm.integrations._engines import WarmUpCalls
from fp8gemm.integrations.vllm._support import (
    has_device,
    pack_parameters,
    scaling_of,
    verdict,
)

# The alignment of the scales' columns may follow the number of tokens, and chooses the kernel.
_WARM_UP_TOKENS = (1, 3, 4)


def _reason_against_fp8(depth: int) -> str | None:
    # DeepSeek-V4 multiplies by one layer's weights itself, in a layout that DeepGEMM gave them.
    if hasattr(get_current_vllm_config().model_config.hf_text_config, "o_groups"):
        return "the model reads linear weights in the layout of vLLM's own kernel"
    return reason_against_depths(depth)


def _multiply(
    x: torch.Tensor, weights: tuple[Any, Any], bias: torch.Tensor | None, **quantisation: Any
) -> torch.Tensor:
    """For the interfaces that leave the input to the kernel."""
    data, scales = fp8gemm.quantize(x.reshape(-1, x.shape[-1]), **quantisation)
    result: torch.Tensor = fp8gemm.matmul(
        *(data, scales, *weights),
        bias=bias,
        out_dtype=x.dtype,
        batch_invariant=envs.VLLM_BATCH_INVARIANT,
    )
    return result.view(*x.shape[:-1], result.shape[1])


class LinearKernel:
    """What vLLM's interfaces have in common."""

    apply_weights: Callable[..., torch.Tensor]

    @classmethod
    def is_supported(cls, compute_capability: int | None = None) -> tuple[bool, str | None]:
        return verdict(None if has_device() else NO_DEVICE)

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        keys = config.activation_quant_key, config.weight_quant_key
        if not all(map(scaling_of, keys)):
            return verdict("fp8gemm lacks the format {} x {}".format(*keys))
        if envs.VLLM_BATCH_INVARIANT and scaling_of(config.weight_quant_key) == "tensor":
            return verdict("vLLM's batch-invariant mode does not call a plugin's per-tensor kernel")
        return verdict(_reason_against_fp8(config.weight_shape[1]))

    def warm_up_calls(self, layer: Any) -> WarmUpCalls:
        k, new = layer.input_size_per_partition, next(layer.parameters()).new_zeros
        inputs = [new(m, k, dtype=layer.params_dtype) for m in _WARM_UP_TOKENS]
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
        pack_parameters(layer, "weight", "weight_scale", "mxfp4")

    def apply_weights(
        self, layer: Any, x: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        return _multiply(x, (layer.weight, layer.weight_scale), bias)


class Fp8gemmMxfp8Kernel(LinearKernel, linear.Mxfp8LinearKernel):  # type: ignore[misc]
    supports_pre_processed_weights = True

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        return verdict(_reason_against_fp8(config.weight_shape[1]))

    def process_weights_after_loading(self, layer: Any) -> None:
        """The kernel reads the checkpoint's tensors as they are."""

    def apply_weights(
        self, layer: Any, x: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        weights = layer.weight, as_exponents(layer.weight_scale)
        return _multiply(x, weights, bias, scaling="1x32", power_of_two=True)


class Fp8gemmInt4Kernel(LinearKernel, linear.MPLinearKernel):  # type: ignore[misc]
    @classmethod
    def get_min_capability(cls) -> int:
        return 90

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        is_int4 = config.weight_type.size_bits == 4 and not config.zero_points
        return verdict(None if is_int4 and config.group_size in INT4_GROUPS else OTHER_INTEGERS)

    def process_weights_after_loading(self, layer: Any) -> None:
        pack_parameters(layer, self.w_q_name, self.w_s_name, "int4")

    def apply_weights(
        self, layer: Any, x: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        return _multiply(x, (getattr(layer, self.w_q_name), getattr(layer, self.w_s_name)), bias)


def _choose_for_integers(config: Any) -> Any:
    is_open = linear._get_linear_backend(quantization="mixed_precision") == "auto"
    kernel = Fp8gemmInt4Kernel
    if is_open and kernel.is_supported()[0] and kernel.can_implement(config)[0]:
        return kernel
    return linear.choose_mp_linear_kernel(config)


def install() -> None:
    # The public `register_linear_kernel` appends, and then one of vLLM's own always wins.
    for table, kernel in (
        (linear._POSSIBLE_FP8_BLOCK_KERNELS, Fp8gemmBlockKernel),
        (linear._POSSIBLE_FP8_KERNELS, Fp8gemmRowKernel),
        (linear._POSSIBLE_MXFP4_KERNELS, Fp8gemmMxfp4Kernel),
        (linear._POSSIBLE_MXFP8_KERNELS, Fp8gemmMxfp8Kernel),
    ):
        table.setdefault(current_platform._enum, []).insert(0, kernel)
    # The table for integers also serves GPTQ and AWQ, whose layouts it does not tell apart.
    for scheme in (compressed_tensors_wNa16, compressed_tensors_w4a8_fp8):
        scheme.choose_mp_linear_kernel = _choose_for_integers
