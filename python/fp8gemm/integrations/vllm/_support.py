"""What the linear and the expert layers share."""

from __future__ import annotations

import os
from typing import Any

import torch
from vllm.model_executor.utils import replace_parameter
from vllm.platforms import current_platform

import fp8gemm
from fp8gemm.integrations._engine_weights import block_scaling

# Why layers were left to vLLM, since the last model was reported.
declined: set[str] = set()


def has_device() -> bool:
    if current_platform.is_cpu():
        return os.environ.get("FP8GEMM_DEVICE") == "emulator"
    return bool(current_platform.is_cuda() and current_platform.is_device_capability(90))


def scaling_of(key: Any) -> fp8gemm.Scaling | None:
    """Our name for a `QuantKey`, if it is of FP8 in a scaling that we have."""
    if key.dtype != torch.float8_e4m3fn or key.scale2 or not key.symmetric:
        return None
    shape = key.scale.group_shape
    if shape.is_per_tensor():
        return "tensor"
    if shape.is_per_token() or shape.is_per_channel():
        return "row"
    return block_scaling(shape.row, shape.col)


def verdict(reason: str | None) -> tuple[bool, str | None]:
    """An answer in the form that vLLM asks for. The reason is kept for the log."""
    if reason:
        declined.add(reason)
    return reason is None, reason


def pack_parameters(
    layer: torch.nn.Module, weight: str, scales: str, format: fp8gemm.WeightFormat
) -> None:
    """Replaces a 4-bit weight and its scales with their packed forms."""
    packed = fp8gemm.pack_weights(getattr(layer, weight), getattr(layer, scales), format)
    for name, tensor in zip((weight, scales), packed, strict=True):
        replace_parameter(layer, name, tensor)
