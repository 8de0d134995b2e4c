"""Whether a model that is about to be loaded should run on these kernels, and can."""

from __future__ import annotations

import logging
import os
from typing import Any

import torch

NAME = "fp8gemm"
KNOWN_RELEASE = "5.27"

logger = logging.getLogger("fp8gemm.integrations.transformers")
for_all_models = False


def is_requested(config: Any) -> bool:
    return for_all_models or config._experts_implementation == NAME


def obstacle(config: Any, device_map: dict[str, Any] | str | None) -> str | None:
    if getattr(config.quantization_config, "dequantize", False):
        return "dequantize is set"
    if getattr(config, "distributed_config", None) is not None:
        return "it is sharded over processes"
    places = list(device_map.values()) if isinstance(device_map, dict) else []
    if "disk" in places:
        return "device_map offloads weights"
    if isinstance(device_map, str):
        # Such as "auto", which may use any GPU.
        places = list(range(torch.cuda.device_count()))
    if not all(_has_kernels(torch.device(place)) for place in places or ["cpu"]):
        return "device_map does not put all of it on Hopper GPUs"
    return None


def _has_kernels(device: torch.device) -> bool:
    if device.type == "cuda":
        return not torch.version.hip and torch.cuda.get_device_capability(device) == (9, 0)
    return device.type == "cpu" and os.environ.get("FP8GEMM_DEVICE") == "emulator"
