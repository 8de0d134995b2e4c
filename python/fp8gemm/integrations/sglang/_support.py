"""What the linear and the expert layers share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import torch
from sglang.srt.runtime_context import get_device, get_exec, get_platform

import fp8gemm
from fp8gemm.integrations._engine_weights import NO_DEVICE, block_scaling


class Declined(Exception):
    """Leaves a layer to SGLang, and says why. Nothing may have been changed that SGLang needs."""


def decline_for(reason: str | None) -> None:
    if reason:
        raise Declined(reason)


def has_device(device: str | None = None) -> bool:
    if (device or get_device().device) == "cpu":
        return os.environ.get("FP8GEMM_DEVICE") == "emulator"
    return bool(get_platform().is_sm90)


def check_weights_stay_on_hopper() -> None:
    if not has_device():
        raise Declined(NO_DEVICE)
    offload = get_exec().offload
    if offload.cpu_offload_gb > 0 or offload.offload_group_size > 0:
        raise Declined("weights are offloaded")


def format_of(method: Any, layer: Any) -> Any:
    """The method, or under compressed-tensors its scheme."""
    return getattr(layer, "scheme", None) or method


def format_name(method: Any, layer: Any) -> str:
    """Formats are told by name, since a subclass may store its weights differently."""
    return type(format_of(method, layer)).__name__


def scaling_of(block: Sequence[int]) -> fp8gemm.Scaling:
    if scaling := block_scaling(*block):
        return scaling
    raise Declined(f"fp8gemm lacks scales for blocks of {list(block)}")


def packed(
    data: torch.Tensor, scales: torch.Tensor, format: fp8gemm.WeightFormat, signed: bool | None
) -> list[torch.Tensor]:
    try:
        return list(fp8gemm.pack_weights(data, scales, format, signed=signed))
    except fp8gemm.ArgumentError as error:
        raise Declined(f"4-bit weights cannot be packed ({error})") from error


def store_packed(layer: Any, tensors: dict[str, torch.Tensor]) -> None:
    """They stay parameters, which SGLang moves when it balances experts or frees memory."""
    for name, tensor in tensors.items():
        setattr(layer, name, torch.nn.Parameter(tensor, requires_grad=False))
    layer.fp8gemm_is_packed = True
    # SGLang answers a request for new weights with this, before it writes any.
    layer._derived_weight_cache_error = (
        "fp8gemm has repacked weights, which cannot be updated; restart the server"
    )
