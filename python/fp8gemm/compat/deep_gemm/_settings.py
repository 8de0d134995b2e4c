"""The process-wide settings, which every later call obeys."""

from __future__ import annotations

import collections
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import torch

from fp8gemm._ir.shapes import CONTIGUOUS_ALIGNMENT
from fp8gemm._native import capi
from fp8gemm._native.devices import Location, open_device, select_device
from fp8gemm.errors import ArgumentError

__all__ = [
    "get_deterministic_algorithms",
    "get_num_sms",
    "get_pdl",
    "set_batch_invariant",
    "set_num_sms",
    "set_pdl",
    "use_deterministic_algorithms",
]


class Setting(NamedTuple):
    """DeepGEMM's names for its two functions."""

    getter: str
    setter: str
    default: int


SETTINGS = {
    "max_sms": Setting("get_num_sms", "set_num_sms", 0),
    "dependent_launch": Setting("get_pdl", "set_pdl", False),
    "batch_invariant": Setting(
        "get_deterministic_algorithms", "use_deterministic_algorithms", False
    ),
    "alignment": Setting(
        "get_mk_alignment_for_contiguous_layout",
        "set_mk_alignment_for_contiguous_layout",
        CONTIGUOUS_ALIGNMENT,
    ),
}


class Settings:
    """The value of each of `SETTINGS`, kept equal to that of any redirected package."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._getters: dict[str, Callable[[], object]] = {}
        self._setters: dict[str, list[Callable[[Any], object]]] = collections.defaultdict(list)

    def __getitem__(self, name: str) -> Any:
        if name in self._getters:
            self._values[name] = self._getters[name]()
            # The application may still hold the original's setter. A stale alignment would give
            # wrong results, so that one is read every time.
            if name != "alignment":
                del self._getters[name]
        return self._values.get(name, SETTINGS[name].default)

    def __setitem__(self, name: str, value: object) -> None:
        for setter in self._setters[name]:
            setter(value)
        self._values[name] = value

    def share_with(self, package: ModuleType, *, in_use: bool) -> None:
        """What has been set here wins. A package `in_use` may have been given the rest."""
        for name, setting in SETTINGS.items():
            if setter := getattr(package, setting.setter, None):
                self._setters[name].append(setter)
                if name in self._values:
                    setter(self._values[name])
                # These initialise CUDA, so they wait until the value is needed.
                if in_use and (getter := getattr(package, setting.getter, None)):
                    self._getters[name] = getter


settings = Settings()


def set_num_sms(new_num_sms: int) -> None:
    """Limits the SMs that a kernel uses. 0 restores all of them."""
    if new_num_sms < 0:
        raise ArgumentError(f"new_num_sms is {new_num_sms}; pass a positive count, or 0 for all")
    settings["max_sms"] = new_num_sms


def get_num_sms() -> int:
    """The limit, or else the SMs of the current device."""
    if limit := settings["max_sms"]:
        return int(limit)
    ordinal = torch.cuda.current_device() if torch.cuda.is_available() else None
    device = select_device(Location("cpu" if ordinal is None else "cuda", ordinal), "PyTorch")
    return int(capi.library().fp8gemmDeviceGetSmCount(open_device(device)))


def set_pdl(new_enable_pdl: bool) -> None:
    """Lets a kernel start up while the stream's previous one ends."""
    settings["dependent_launch"] = bool(new_enable_pdl)


def get_pdl() -> bool:
    return bool(settings["dependent_launch"])


def use_deterministic_algorithms(enabled: bool) -> None:
    """Makes a row's bits independent of M and of the other rows."""
    settings["batch_invariant"] = bool(enabled)


def get_deterministic_algorithms() -> bool:
    return bool(settings["batch_invariant"])


set_batch_invariant = use_deterministic_algorithms
