"""The ops on JAX's arrays, in a form that `jax.jit` can trace.

Each takes the arguments of the function of its name in `fp8gemm`, and returns new arrays.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy

import fp8gemm
from fp8gemm._interop.keywords import check_number, check_scale_number
from fp8gemm._interop.layout import row_major
from fp8gemm._interop.placeholders import Placeholder
from fp8gemm.errors import ArgumentError
from fp8gemm.integrations._xla import carry_out, register_handlers

__all__ = ["grouped_matmul", "matmul", "moe", "quantize"]

_UNAVAILABLE = {
    "out": "JAX's arrays cannot be written; omit it, and use the result",
    "accumulate": "JAX's arrays cannot be written; pass what is to be added as residual=, or add "
    "it afterwards if it has rows of no group",
    "check_groups": "XLA's stream cannot be waited for; omit it",
}


def matmul(a: Any, a_scales: Any, b: Any, b_scales: Any, **keywords: Any) -> Any:
    """`fp8gemm.matmul`."""
    return _call(fp8gemm.matmul, a, a_scales, b, b_scales, **keywords)


def grouped_matmul(
    a: Any, a_scales: Any, b: Any, b_scales: Any, groups: Any, **keywords: Any
) -> Any:
    """`fp8gemm.grouped_matmul`. Rows that belong to no group are zero."""
    return _call(fp8gemm.grouped_matmul, a, a_scales, b, b_scales, groups, **keywords)


def quantize(x: Any, scaling: fp8gemm.Scaling = "1x128", **keywords: Any) -> Any:
    """`fp8gemm.quantize`."""
    return _call(fp8gemm.quantize, x, scaling, **keywords)


def moe(
    x: Any,
    topk_ids: Any,
    topk_weights: Any,
    w1: Any,
    w1_scales: Any,
    w2: Any,
    w2_scales: Any,
    **keywords: Any,
) -> Any:
    """`fp8gemm.moe`."""
    return _call(fp8gemm.moe, x, topk_ids, topk_weights, w1, w1_scales, w2, w2_scales, **keywords)


def _call(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    given = inspect.signature(function).bind(*args, **keywords).arguments
    for name, reason in _UNAVAILABLE.items():
        if (value := given.get(name)) is not None and value is not False:
            raise ArgumentError(f"{name} is given, but {reason}")
    if (alpha := given.get("alpha")) is not None and not _is_array(alpha):
        given["alpha"] = numpy.array(
            check_number("alpha", alpha, "a finite float, or an array"), "f4"
        )
    if (scale := given.get("scale")) is not None and not _is_array(scale):
        given["scale"] = numpy.array(check_scale_number(scale, given["scaling"]), "f4")
    return carry_out(function(**{name: _stand_in(name, value) for name, value in given.items()}))


def _is_array(value: object) -> bool:
    return isinstance(value, (jax.Array, numpy.ndarray))


def _stand_in(name: str, value: Any) -> Any:
    """The argument, with a placeholder for each array."""
    if name == "x" and isinstance(value, (tuple, list)) and len(value) == 2:
        return _stand_in(name, value[0]), _stand_in("x_scales", value[1])
    if hasattr(value, "__dlpack__") and not _is_array(value):
        raise ArgumentError(
            f"{name} is of type {type(value).__name__}, but JAX traces only its own arrays and "
            "NumPy's; make it with fp8gemm.integrations.jax, or convert it to one of those"
        )
    if not (_is_array(value) or (name in _TENSORS and isinstance(value, numpy.generic))):
        return value
    if name not in _TENSORS:
        raise ArgumentError(
            f"{name} is an array, but must be a plain value; name it in jax.jit's static_argnames"
        )
    array = jnp.asarray(value)
    if any(jax.export.is_symbolic_dim(size) for size in array.shape):
        raise ArgumentError(
            f"{name} has the symbolic shape {array.shape}, but the schedule is chosen while "
            "tracing; export the function for each size"
        )
    strides = row_major(array.shape)
    if name in ("a_scales", "x_scales") and array.ndim >= 2:
        # Kernels read and write these by columns, so XLA cancels the two transposes between them.
        *outer, along_columns, along_rows = row_major(array.mT.shape)
        strides = (*outer, along_rows, along_columns)
    return Placeholder(array.shape, strides, array.dtype.name, array)


_TENSORS = {"x_scales"} | {
    name
    for function in __all__
    for name, annotation in getattr(fp8gemm, function).__annotations__.items()
    if "Tensor" in annotation
}
register_handlers()
