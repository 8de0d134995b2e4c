"""Which of SGLang's expert layers are ours, and how their weights are prepared."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from sglang.srt.environ import envs
from sglang.srt.layers.moe.utils import get_moe_a2a_backend
from sglang.srt.runtime_context import get_exec, get_lora, get_parallel, get_server_args

import fp8gemm
from fp8gemm.integrations._engine_weights import (
    INT4_GROUPS,
    INTERLEAVED,
    OAI_ALPHA,
    OTHER_INTEGERS,
    gate_rows_first,
    reason_against_depths,
    reason_against_routing,
)
from fp8gemm.integrations.sglang._dispatches import BIASES, Experts
from fp8gemm.integrations.sglang._support import (
    Declined,
    check_weights_stay_on_hopper,
    decline_for,
    format_name,
    format_of,
    packed,
    scaling_of,
    store_packed,
)

# By SGLang's name, and whether it is gated.
_ACTIVATIONS: dict[tuple[str, bool], fp8gemm.Activation] = {
    ("silu", True): "swiglu",
    ("gelu_tanh", True): "geglu",
    ("silu", False): "silu",
    ("gelu", False): "gelu",
    ("relu2", False): "relu2",
}
# Under these, SGLang loads the gate's rows first, and routes to local ids.
_PLAIN_RUNNERS = ("triton", "marlin", "deep_gemm")


class _FourBits(NamedTuple):
    """How a method stores them. The names follow `w13_` and `w2_`."""

    format: fp8gemm.WeightFormat
    weight: str
    scales: str
    signed: bool | None = None
    is_transposed: bool = False


_FP8 = ("Fp8MoEMethod", "ModelOptFp8MoEMethod", "CompressedTensorsW8A8Fp8MoE")
_FOUR_BITS = {
    "Fp8MoEMethod": _FourBits("mxfp4", "weight", "weight_scale_inv"),
    "Mxfp4MarlinMoEMethod": _FourBits("mxfp4", "weight", "weight_scale_inv"),
    "Mxfp4MoEMethod": _FourBits("mxfp4", "weight", "weight_scale"),
    "CompressedTensorsW4A16Mxfp4MoE": _FourBits("mxfp4", "weight_packed", "weight_scale"),
    "CompressedTensorsW4AFP8MoE": _FourBits("int4", "weight_packed", "weight_scale"),
    "CompressedTensorsWNA16MoE": _FourBits("int4", "weight_packed", "weight_scale", None, True),
    "W4AFp8MoEMethod": _FourBits("int4", "weight", "weight_scale_inv", signed=True),
}


def adopt(method: Any, layer: Any, prepare: Callable[[], None]) -> Experts:
    _check_engine(layer)
    config, name = layer.moe_runner_config, format_name(method, layer)
    decline_for(reason_against_routing(layer.num_local_experts, config.top_k or 0))
    if not config.top_k or config.no_combine:
        raise Declined("the model sums its experts' outputs itself")
    if config.apply_router_weight_on_input and config.routed_scaling_factor not in (None, 1):
        raise Declined("the model weighs both the input and the output of its experts")
    activation, clamp = _activation_of(config)
    is_interleaved = activation == "swiglu_oai" and config.gate_up_interleaved
    if is_interleaved and name != "Mxfp4MoEMethod":
        raise Declined(INTERLEAVED)
    kernel = Experts.of(layer, activation, clamp)

    if name in _FP8 and not getattr(method, "is_fp4_expert", False):
        return _adopt_fp8(format_of(method, layer), layer, kernel, prepare)
    if name not in _FOUR_BITS or getattr(method, "dequant_fp4_to_fp8", False):
        raise Declined(f"the plugin lacks {name}")
    if name == "CompressedTensorsWNA16MoE":
        _check_int4(layer.scheme)
    return _pack(_FOUR_BITS[name], layer, kernel, is_interleaved)


def _check_engine(layer: Any) -> None:
    check_weights_stay_on_hopper()
    if (backend := get_server_args().moe_runner_backend) != "auto":
        raise Declined(f"--moe-runner-backend is {backend}")
    if layer.runner_backend is not None and layer.runner_backend.value not in _PLAIN_RUNNERS:
        raise Declined(f"the model asks for the runner {layer.runner_backend.value}")
    if get_lora().enable_lora or get_lora().lora_paths:
        raise Declined("experts may have LoRA")
    if get_parallel().dwdp_size > 1:
        raise Declined("experts' weights are fetched from other GPUs")
    if not get_moe_a2a_backend().is_none():
        _check_deep_ep(layer)


def _check_deep_ep(layer: Any) -> None:
    if not (backend := get_moe_a2a_backend()).is_deepep():
        raise Declined(f"--moe-a2a-backend is {backend.value}")
    in_fp8 = get_exec().moe.deepep_dispatcher_output_dtype in ("auto", "fp8")
    in_fp8 &= not envs.SGLANG_DEEPEP_BF16_DISPATCH.get()
    method = layer.quant_method
    in_blocks = getattr(method, "weight_block_size", None) == [128, 128]
    if not (in_fp8 and in_blocks) or method.is_fp4_expert:
        raise Declined("under DeepEP, tokens and experts must be FP8 in blocks of 128")


def _activation_of(config: Any) -> tuple[fp8gemm.Activation, float | None]:
    """With its clamp. `gemm1_clamp_limit` alone would clamp after the activation."""
    activation = _ACTIVATIONS.get((config.activation, config.is_gated))
    alpha, beta, limit = config.gemm1_alpha, config.gemm1_beta, config.gemm1_clamp_limit
    if activation == "swiglu" and alpha == OAI_ALPHA and beta in (None, 1) and limit:
        return "swiglu_oai", limit
    if activation and (alpha, beta, limit) == (None, None, None):
        return activation, (config.swiglu_limit or None) if activation == "swiglu" else None
    raise Declined(f"fp8gemm lacks the model's form of the activation {config.activation}")


def _adopt_fp8(method: Any, layer: Any, kernel: Experts, prepare: Callable[[], None]) -> Experts:
    """The weights stay as SGLang's Triton kernels take them."""
    inner = layer.intermediate_size_per_partition
    decline_for(reason_against_depths(layer.hidden_size, inner))
    if getattr(method, "convert_mxfp8_to_block", False):
        raise Declined("SGLang converts this MXFP8 to other blocks")
    if block := getattr(method, "weight_block_size", None):
        if inner % block[0]:
            raise Declined("a block of scales covers both gate and up rows")
        # Where a shard cuts the checkpoint's blocks, SGLang has made them smaller.
        w2_block = getattr(method, "w2_weight_block_size", None) or block
        kernel = replace(kernel, w1_scaling=scaling_of(block), w2_scaling=scaling_of(w2_block))
        if hasattr(layer, "w13_weight_scale_inv"):
            kernel = replace(kernel, scales="weight_scale_inv")
    if not getattr(method, "use_mxfp8", False):
        prepare()
    elif not method.quant_config.is_checkpoint_fp8_serialized:
        raise Declined("the experts have yet to be quantised to MXFP8")
    return kernel


def _check_int4(scheme: Any) -> None:
    is_int4 = scheme.num_bits == 4 and scheme.sym
    if not (is_int4 and scheme.group_size in INT4_GROUPS and scheme.actorder in (None, "static")):
        raise Declined(OTHER_INTEGERS)


def _pack(stored: _FourBits, layer: Any, kernel: Experts, is_interleaved: bool) -> Experts:
    names = [f"{w}_{name}" for w in ("w13", "w2") for name in (stored.weight, stored.scales)]
    tensors = {name: getattr(layer, name).data for name in names}
    if stored.is_transposed:
        tensors = {name: x.mT for name, x in tensors.items()}
    if stored.format == "mxfp4":
        tensors |= {name: _exponent_bytes(tensors[name]) for name in names[1::2]}
    if kernel.has_bias:
        tensors |= {name: getattr(layer, name).data for name in BIASES}
    if stored.format == "mxfp4":
        tensors = _without_padding(tensors, names[:2], layer.hidden_size)
    if is_interleaved:
        tensors |= {n: gate_rows_first(x) for n, x in tensors.items() if n.startswith("w13")}
    for weight, scales in (names[:2], names[2:]):
        pair = tensors[weight], tensors[scales]
        tensors[weight], tensors[scales] = packed(*pair, stored.format, stored.signed)
    store_packed(layer, {name: x.contiguous() for name, x in tensors.items()})
    return replace(kernel, weight=stored.weight, scales=stored.scales)


def _exponent_bytes(scales: torch.Tensor) -> torch.Tensor:
    """One method widens E8M0 to FP32 as it loads."""
    exponents = scales if scales.itemsize == 1 else scales.to(torch.float8_e8m0fnu)
    if exponents is not scales and not exponents.float().equal(scales):
        raise Declined("the scales of MXFP4 are not all powers of two")
    return exponents.view(torch.uint8)


def _without_padding(
    tensors: dict[str, torch.Tensor], w13_names: list[str], hidden: int
) -> dict[str, torch.Tensor]:
    """SGLang pads the hidden size for Marlin, and would pad every token to match."""
    weight, scales = w13_names
    return {
        **{name: x[:, :hidden] if name.startswith("w2") else x for name, x in tensors.items()},
        weight: tensors[weight][..., : hidden // 2],
        scales: tensors[scales][..., : hidden // 32],
    }
