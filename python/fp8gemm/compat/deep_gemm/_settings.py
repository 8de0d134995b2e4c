"""The process-wide settings, which every later call obeys."""

from __future__ import annotations

import dataclasses

import torch

from fp8gemm._ir.shapes import CONTIGUOUS_ALIGNMENT
from fp8gemm._native import capi
from fp8gemm._native.devices import Location, open_device, select_device
from fp8gemm.errors import ArgumentError

__all__ = ["get_num_sms", "get_pdl", "set_batch_invariant", "set_num_sms", "set_pdl"]


@dataclasses.dataclass
class Settings:
    max_sms: int | None = None
    dependent_launch: bool = False
    batch_invariant: bool = False
    alignment: int = CONTIGUOUS_ALIGNMENT


settings = Settings()


def set_num_sms(new_num_sms: int) -> None:
    """Limits the SMs that a kernel uses. 0 restores all of them."""
    if new_num_sms < 0:
        raise ArgumentError(f"new_num_sms is {new_num_sms}; pass a positive count, or 0 for all")
    settings.max_sms = new_num_sms or None


def get_num_sms() -> int:
    """The limit, or else the SMs of the current device."""
    if settings.max_sms:
        return settings.max_sms
    ordinal = torch.cuda.current_device() if torch.cuda.is_available() else None
    device = select_device(Location("cpu" if ordinal is None else "cuda", ordinal), "PyTorch")
    return int(capi.library().fp8gemmDeviceGetSmCount(open_device(device)))


def set_pdl(new_enable_pdl: bool) -> None:
    """Lets a kernel start up while the stream's previous one ends."""
    settings.dependent_launch = bool(new_enable_pdl)


def get_pdl() -> bool:
    return settings.dependent_launch


def set_batch_invariant(enabled: bool) -> None:
    """Makes a row's bits independent of M and of the other rows. DeepGEMM has no such setting."""
    settings.batch_invariant = bool(enabled)
