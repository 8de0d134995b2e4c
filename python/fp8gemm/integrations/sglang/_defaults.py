"""Changes those of SGLang's defaults that would keep a checkpoint from reaching the kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fp8gemm.integrations.sglang._support import has_device

_HOPPER = 90


def min_capability(theirs: Callable[[Any], int], config: Any) -> int:
    """SGLang's own kernels for MXFP8 need Blackwell."""
    return min(theirs(config), _HOPPER) if has_device() else theirs(config)


def runner(theirs: Callable[[Any], dict[str, str]], view: Any) -> dict[str, str]:
    """The runner decides how experts are loaded and routed, even where it never runs them.

    FlashInfer's runners swap the gate and up rows, and route by themselves.
    """
    changes = theirs(view)
    if view._server_args.moe_runner_backend != "auto":
        return changes
    chosen = changes.get("moe_runner_backend", view.moe_runner_backend)
    if chosen == "flashinfer_mxfp4" and has_device(view.device):
        return changes | {"moe_runner_backend": "marlin"}
    if chosen == "flashinfer_trtllm" and view.quantization == "mxfp8" and has_device(view.device):
        return changes | {"moe_runner_backend": "triton"}
    return changes
