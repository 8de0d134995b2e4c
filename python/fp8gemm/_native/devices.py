"""Which of the runtime's devices runs a call: a GPU, or the emulator."""

from __future__ import annotations

import os
from ctypes import c_void_p
from typing import NamedTuple

from fp8gemm._native import capi
from fp8gemm.errors import ArgumentError, NoDeviceError


class Location(NamedTuple):
    """Where memory is, in PyTorch's terms."""

    kind: str
    ordinal: int | None = None

    def __str__(self) -> str:
        return self.kind if self.ordinal is None else f"{self.kind}:{self.ordinal}"


class Gpu(NamedTuple):
    ordinal: int


class Emulator(NamedTuple):
    sm_count: int
    seed: int


Device = Gpu | Emulator

_emulator = Emulator(sm_count=0, seed=0)
_handles: dict[Device, c_void_p] = {}
# The ids of this process and its ancestors, if they have opened a GPU.
_gpu_users: set[int] = set()


def configure_emulator(*, sm_count: int = 0, seed: int = 0) -> None:
    """Sets up the emulator that runs CPU tensors under FP8GEMM_DEVICE=emulator.

    Args:
        sm_count: Its SMs, or 0 for its default. With few, small problems loop over many tiles.
        seed: Varies the order of warps and of asynchronous completions, but never a result.
    """
    global _emulator
    if not (isinstance(sm_count, int) and 0 <= sm_count < 2**31):
        raise ArgumentError(
            f"sm_count is {sm_count!r}; pass a positive count below 2**31, or 0 for the default"
        )
    if not isinstance(seed, int):
        raise ArgumentError(f"seed is {seed!r}; pass an int")
    _emulator = Emulator(sm_count, seed)


def select_device(location: Location, name: str = "a") -> Device:
    """The device that works on tensors in `location`, such as the argument `name`."""
    if location.kind == "cuda":
        return Gpu(location.ordinal or 0)
    if location.kind == "cpu" and os.environ.get("FP8GEMM_DEVICE") == "emulator":
        return _emulator
    raise ArgumentError(
        f"{name} is on {location}, but kernels run on a Hopper GPU; move the tensors there with "
        ".cuda(), or set FP8GEMM_DEVICE=emulator to check CPU tensors on the (slow) emulator"
    )


def check_gpus_are_usable() -> None:
    if _gpu_users - {os.getpid()}:
        raise NoDeviceError(
            "this process was forked from one that had used CUDA, and so cannot use it; fork "
            "before the first CUDA call, or use the 'spawn' start method"
        )


def open_device(device: Device) -> c_void_p:
    """The runtime's handle, which stays open for the life of the process."""
    if isinstance(device, Gpu):
        check_gpus_are_usable()
    if device not in _handles:
        if isinstance(device, Gpu):
            _handles[device] = capi.create("fp8gemmDeviceOpenCuda", device.ordinal)
            _gpu_users.add(os.getpid())
        else:
            _handles[device] = capi.create("fp8gemmDeviceOpenEmulator", *device)
    return _handles[device]
