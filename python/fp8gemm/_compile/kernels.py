"""Compiles and loads kernels, each once for the life of the process."""

from __future__ import annotations

import dataclasses
import json
import os
import threading
from collections.abc import Callable, Hashable
from ctypes import c_void_p
from pathlib import Path
from typing import Generic, TypeVar

from fp8gemm._compile.cache import compile_cached
from fp8gemm._ir.problem import Problem
from fp8gemm._native import capi
from fp8gemm._native.devices import Device, open_device

_Value = TypeVar("_Value")


class _OnceCache(Generic[_Value]):
    """Threads that ask for one key share one computation. Other keys proceed in parallel."""

    def __init__(self) -> None:
        self._values: dict[Hashable, _Value] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        # A child has none of the threads that held them.
        os.register_at_fork(after_in_child=self._locks.clear)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        if key not in self._values:
            with self._locks.setdefault(key, threading.Lock()):
                if key not in self._values:
                    self._values[key] = compute()
        return self._values[key]


_artifacts: _OnceCache[bytes] = _OnceCache()
# Programs are never unloaded, since a CUDA graph may hold their kernels.
_programs: _OnceCache[c_void_p] = _OnceCache()


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A function to compile. It serves every M, or number of tokens, for which it is chosen."""

    # The IR, which `fp8-opt`, `fp8-compile` and `fp8-run` accept.
    ir: str
    # A matmul has one, and an expert layer has a line for each of its two.
    schedule: str = ""
    # Only a matmul has this.
    _problem: Problem | None = dataclasses.field(default=None, compare=False, repr=False)
    # For IR that has no schedules yet: the compiler's flags, the expected M, a tuning file and
    # the target.
    _options: tuple[int, int, Path | None, str] = dataclasses.field(
        default=(0, 0, None, ""), repr=False
    )

    @property
    def artifact(self) -> bytes:
        """The launch plan and the PTX, as JSON. It is compiled, or read from disk, on first use."""
        return _artifacts.get(self, self._compile)

    def _compile(self) -> bytes:
        flags, m, tuning, target = self._options
        kind = capi.OutputKind.ARTIFACT
        return compile_cached(
            self.ir, kind, flags=flags, expected_m=m, tuning_file=tuning, target=target
        )

    @property
    def ptx(self) -> str:
        return str(json.loads(self.artifact)["ptx"])


def load_kernel(kernel: Kernel, device: Device) -> c_void_p:
    """The runtime's program for `kernel`."""
    handle = open_device(device)
    return _programs.get((kernel, device), lambda: capi.load_program(handle, kernel.artifact))


def is_loaded(kernel: Kernel, device: Device) -> bool:
    return (kernel, device) in _programs
