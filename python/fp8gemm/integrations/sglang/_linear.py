"""SGLang's linear layers, in FP8, MXFP4 and INT4.

FP8 weights stay as SGLang lays them out, for its fusions and models that read them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from sglang.srt.layers.linear import LinearBase
from sglang.srt.layers.quantization.mxfp8_input import batch_invariant_or_deterministic
from sglang.srt.runtime_context import get_server_args

import fp8gemm
from fp8gemm._ir.packing import WEIGHTS_PER_WORD
from fp8gemm.integrations._engine_weights import (
    INT4_GROUPS,
    OTHER_INTEGERS,
    as_exponents,
    reason_against_depths,
)
from fp8gemm.integrations._engines import WarmUpCalls
from fp8gemm.integrations.sglang._support import (
    Declined,
    check_weights_stay_on_hopper,
    decline_for,
    format_name,
    packed,
    scaling_of,
    store_packed,
)


@dataclass(frozen=True)
class Linear:
    """How to run one layer. It holds no tensor, since SGLang may replace the layer's."""

    weight: str
    scales: str
    a_scaling: fp8gemm.Scaling
    b_scaling: fp8gemm.Scaling | None = None
    power_of_two: bool = False
    batch_invariant: bool = field(default_factory=batch_invariant_or_deterministic)

    def __call__(
        self,
        layer: Any,
        x: torch.Tensor | tuple[Any, ...],
        bias: torch.Tensor | None = None,
        out: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """A fused norm or activation gives a tuple: FP8 data, scales, and perhaps a dtype."""
        b, b_scales = getattr(layer, self.weight), as_exponents(getattr(layer, self.scales))
        given = x[0] if isinstance(x, tuple) else x
        a = given.reshape(-1, given.shape[-1])
        a, a_scales = (a, as_exponents(x[1])) if isinstance(x, tuple) else self._quantize(layer, a)
        if self.a_scaling in ("row", "tensor"):
            # SGLang holds these weights as [K, N], transposed.
            b, b_scales = b.t(), b_scales.reshape(-1, 1)
            a_scales = a_scales.reshape(-1, 1).expand(a.shape[0], 1)
        else:
            a_scales = a_scales.flatten(0, -2)
        result: torch.Tensor = fp8gemm.matmul(
            *(a, a_scales, b, b_scales),
            out=None if out is None else out.view(-1, b.shape[0]),
            out_dtype=_dtype_of(layer) if given.itemsize == 1 else given.dtype,
            bias=bias,
            a_scaling="row" if self.a_scaling == "tensor" else self.a_scaling,
            b_scaling=self.b_scaling,
            batch_invariant=self.batch_invariant,
        )
        return result.view(*given.shape[:-1], b.shape[0])

    def _quantize(self, layer: Any, x: torch.Tensor) -> Any:
        if self.a_scaling != "tensor":
            return fp8gemm.quantize(x, self.a_scaling, power_of_two=self.power_of_two)
        scale = layer.input_scale.reshape(1, 1)
        if x.dtype == torch.float8_e4m3fn:
            return x, scale
        return fp8gemm.quantize(x, "tensor", scale=scale)

    def warm_up_calls(self, layer: Any) -> WarmUpCalls:
        x = getattr(layer, self.weight).new_zeros(2, _depth_of(layer), dtype=_dtype_of(layer))
        # A layer whose input is sharded adds its bias on one rank, or leaves it to the caller.
        biases = [None] if getattr(layer, "bias", None) is None else [None, layer.bias]
        return [partial(self, layer, x, bias) for bias in biases]


def _depth_of(layer: Any) -> int:
    """K, on this GPU."""
    return int(getattr(layer, "input_size_per_partition", None) or layer.input_size)


def _dtype_of(layer: Any) -> torch.dtype:
    dtype: torch.dtype = getattr(layer, "params_dtype", None) or layer.orig_dtype
    return dtype


def _check(layer: Any) -> None:
    check_weights_stay_on_hopper()
    if (backend := get_server_args().fp8_gemm_runner_backend) != "auto":
        raise Declined(f"--fp8-gemm-backend is {backend}")
    if getattr(layer, "keep_plain_weight_layout", False):
        raise Declined("the model multiplies by a layer's weights itself")


def adopt(method: Any, layer: Any, prepare: Callable[[], None]) -> Linear:
    _check(layer)
    if not isinstance(layer, LinearBase):
        raise Declined("it is no linear layer")
    match format_name(method, layer):
        case "Fp8LinearMethod" if not method.use_marlin:
            return _adopt_fp8(method, layer, prepare)
        case "CompressedTensorsW8A8Fp8":
            kernel = _for_fp8(layer, layer.scheme.weight_block_size, "weight_scale")
            prepare()
            return kernel or _by_rows(layer)
        case "ModelOptFp8LinearMethod" if not method.use_marlin:
            decline_for(reason_against_depths(_depth_of(layer)))
            prepare()
            return _by_rows(layer)
        case "CompressedTensorsW8A16Fp8":
            return _adopt_fp8_weights_alone(layer)
        case "CompressedTensorsW4A16Mxfp4":
            return _pack(layer, "mxfp4")
        case "CompressedTensorsWNA16":
            return _adopt_int4(layer.scheme, layer)
    raise Declined(f"the plugin lacks {format_name(method, layer)}")


def adopt_mxfp8(method: Any, layer: Any, prepare: Callable[[], None]) -> Linear:
    """Takes the place of the step that would make a second copy of the scales."""
    _check(layer)
    decline_for(reason_against_depths(_depth_of(layer)))
    return Linear("weight", "weight_scale_inv", "1x32", "1x32", power_of_two=True)


def _adopt_fp8(method: Any, layer: Any, prepare: Callable[[], None]) -> Linear:
    if method.convert_mxfp8_to_block:
        raise Declined("SGLang converts this MXFP8 to other blocks")
    exponents = method.use_mxfp8 or getattr(method.quant_config, "scale_fmt", None) == "ue8m0"
    kernel = _for_fp8(layer, method.weight_block_size, "weight_scale_inv", exponents)
    # This spares weights in blocks of 32 a copy in BF16.
    layer.keep_plain_weight_layout = not method.use_mxfp8
    prepare()
    layer.keep_plain_weight_layout = False
    return kernel or _by_rows(layer)


def _adopt_fp8_weights_alone(layer: Any) -> Linear:
    """SGLang would repack these for Marlin."""
    decline_for(reason_against_depths(_depth_of(layer)))
    scales = layer.weight_scale.data
    if scales.ndim == 1:
        # Each of the joined projections has one.
        widths = torch.tensor(layer.logical_widths, device=scales.device)
        store_packed(layer, {"weight_scale": scales.repeat_interleave(widths)[:, None]})
    return Linear("weight", "weight_scale", "1x128", "row")


def _for_fp8(
    layer: Any, block: list[int] | None, scales: str, power_of_two: bool = False
) -> Linear | None:
    """None if the scales are not for blocks."""
    decline_for(reason_against_depths(_depth_of(layer)))
    if block is None:
        return None
    return Linear("weight", scales, scaling_of((1, block[1])), scaling_of(block), power_of_two)


def _by_rows(layer: Any) -> Linear:
    return Linear("weight", "weight_scale", "row" if layer.input_scale is None else "tensor")


def _adopt_int4(scheme: Any, layer: Any) -> Linear:
    is_int4 = scheme.pack_factor == WEIGHTS_PER_WORD and scheme.symmetric
    if not is_int4 or scheme.has_g_idx or scheme.group_size not in INT4_GROUPS:
        raise Declined(OTHER_INTEGERS)
    kernel = _pack(layer, "int4")
    # SGLang then refuses to read the weights as the checkpoint had them.
    layer.wna16_repacked = True
    return kernel


def _pack(layer: Any, format: fp8gemm.WeightFormat) -> Linear:
    names = "weight_packed", "weight_scale"
    tensors = packed(layer.weight_packed, layer.weight_scale, format, None)
    store_packed(layer, dict(zip(names, tensors, strict=True)))
    return Linear(*names, "1x128")
