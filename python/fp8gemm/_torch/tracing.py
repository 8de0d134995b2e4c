"""Lets `torch.compile`, `torch.export` and dispatch modes see a public function as one op."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from fp8gemm._torch import TRACEABLE
from fp8gemm.errors import ArgumentError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def traceable(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """While PyTorch traces, calls the custom op of that name. Eager calls skip its dispatcher."""
    TRACEABLE.append(function)

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if "torch.compiler" in sys.modules:
            torch = sys.modules["torch"]
            if (
                torch.compiler.is_compiling()
                or torch.utils._python_dispatch.is_in_torch_dispatch_mode()
            ):
                # The tracer runs this import for real, which registers the ops.
                from fp8gemm._torch import custom_ops

                return custom_ops.call(function, args, kwargs)
            if torch._C._is_tracing():
                raise ArgumentError(
                    f"torch.jit.trace cannot record fp8gemm.{function.__name__}; "
                    "use torch.export or torch.compile"
                )
        return function(*args, **kwargs)

    return call


def check_is_not_recorded(what: str) -> None:
    """For a call that has no custom op, which a tracer of real tensors would leave out."""
    torch = sys.modules.get("torch")
    if torch is None or torch.compiler.is_dynamo_compiling():
        return
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if torch._C._is_tracing() or (proxies and proxies.get_proxy_mode()):
        raise ArgumentError(
            f"PyTorch's tracer cannot record {what}; call it outside the traced code, or use "
            "torch.compile, which runs it between graphs"
        )
