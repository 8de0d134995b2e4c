"""Shows the kernels of a call, in place of launching them."""

from __future__ import annotations

from collections.abc import Callable
from typing import ParamSpec

from fp8gemm._compile.kernels import Kernel
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm.errors import ArgumentError

_P = ParamSpec("_P")


def explain(function: Callable[_P, object], /, *args: _P.args, **kwargs: _P.kwargs) -> Kernel:
    """The one kernel that `function(*args, **kwargs)` would launch. See `explain_all`."""
    first, *others = explain_all(function, *args, **kwargs)
    if others:
        raise ArgumentError(
            f"function launches {1 + len(others)} kernels; call fp8gemm.explain_all for the list"
        )
    return first


def explain_all(
    function: Callable[_P, object], /, *args: _P.args, **kwargs: _P.kwargs
) -> list[Kernel]:
    """The kernels that `function(*args, **kwargs)` would launch, with IR, PTX and schedules.

    `function` is any op of the package, or anything that calls some, such as a model. It runs to
    its end, but the ops launch nothing: they return zeros, and leave `out` as it is. So the
    tensors may be on any device, "meta" included. A CUDA graph that it captures does get the
    kernels.
    """
    plans = find_plans(lambda: function(*args, **kwargs))
    return [launch.kernel for plan in plans for launch in plan.launches]
