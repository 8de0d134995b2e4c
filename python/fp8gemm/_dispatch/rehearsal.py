"""Runs a caller's function with its ops planned but not launched."""

from __future__ import annotations

import contextlib
import contextvars
import gc
import sys
import weakref
from collections.abc import Callable
from typing import Any

from fp8gemm._dispatch.plan import Plan, warn_caller
from fp8gemm.errors import ArgumentError


class Rehearsal:
    def __init__(self) -> None:
        self.plans: list[Plan] = []
        self._zeros: list[weakref.ref[Any]] = []

    def stand_in_for(self, plan: Plan, tensors: list[Any]) -> Any:
        results = plan.rehearse(tensors)
        for result in results if isinstance(results, tuple) else [results]:
            if not any(result is x for x in tensors):
                self._zeros.append(weakref.ref(result))
        return results

    def has_left_zeros(self) -> bool:
        return any(x() is not None for x in self._zeros)


_current: contextvars.ContextVar[Rehearsal | None] = contextvars.ContextVar("current", default=None)


def current_rehearsal() -> Rehearsal | None:
    """None also while PyTorch's compiler folds a constant, which outlives the rehearsal."""
    rehearsal = _current.get()
    guards = rehearsal and sys.modules.get("torch._guards")
    return None if guards and guards.TracingContext.try_get() else rehearsal


def find_plans(function: Callable[[], object]) -> list[Plan]:
    rehearsal = Rehearsal()
    with contextlib.ExitStack() as stack:
        stack.callback(_current.reset, _current.set(rehearsal))
        if torch := sys.modules.get("torch"):
            # A GPU's backward pass would run on another thread, and so for real.
            stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        function()
    if not rehearsal.plans:
        raise ArgumentError(
            "function made no call of fp8gemm, and a CUDA graph's replay is none; pass one such as "
            "fp8gemm.matmul, or the model as it was before it was compiled or captured"
        )
    if rehearsal.has_left_zeros():
        gc.collect()
    if rehearsal.has_left_zeros():
        warn_caller(
            "the function has kept the result of an op that was not launched, and that holds "
            "zeros; if it caches a quantised weight, clear that, or call it for real first"
        )
    return rehearsal.plans
