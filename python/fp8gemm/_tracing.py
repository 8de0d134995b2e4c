"""Lets `torch.compile` and `torch.export` see a public function as one op."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def traceable(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """While PyTorch traces, calls the custom op of that name. Eager calls skip its dispatcher."""

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if "torch.compiler" in sys.modules and sys.modules["torch"].compiler.is_compiling():
            # The tracer runs this import for real, which registers the ops.
            from fp8gemm import _custom_ops

            return _custom_ops.call(function, args, kwargs)
        return function(*args, **kwargs)

    return call
