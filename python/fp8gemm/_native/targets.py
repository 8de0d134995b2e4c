"""The card that schedules are chosen for, as the compiler's `target` option spells it."""

from __future__ import annotations

import os
import sys

from fp8gemm._native import capi
from fp8gemm._native.devices import Gpu, open_device
from fp8gemm.errors import NoDeviceError

_CHIP = "sm_90a"


def target_of(gpu: Gpu, stream: int) -> str:
    """Under a green context, it has only that one's SMs."""
    try:
        handle, library = open_device(gpu), capi.library()
    except NoDeviceError:
        # A launch will say so.
        return ""
    sms = library.fp8gemmDeviceGetStreamSmCount(handle, stream)
    return f"{_CHIP},sm_count={sms},bandwidth={library.fp8gemmDeviceGetBandwidth(handle)}"


def likely_target() -> str:
    """For tensors that are on no GPU. This never initialises CUDA."""
    if given := os.environ.get("FP8GEMM_TARGET"):
        return given
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return target_of(Gpu(torch.cuda.current_device()), 0)
    return ""
