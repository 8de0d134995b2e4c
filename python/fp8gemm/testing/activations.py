"""The activations in PyTorch, with bounds on the error of a kernel's."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import torch
from torch.nn import functional

from fp8gemm._ir.epilogue import GATED_ACTIVATIONS, Activation

_gelu_tanh = functools.partial(functional.gelu, approximate="tanh")
# For a gated activation, this is what the gate goes through.
_CURVES: dict[Activation, Callable[[torch.Tensor], torch.Tensor]] = {
    "relu": functional.relu,
    "relu2": lambda x: x.relu().square(),
    "gelu": functional.gelu,
    "gelu_tanh": _gelu_tanh,
    "silu": functional.silu,
    "swiglu": functional.silu,
    "geglu": _gelu_tanh,
    "swiglu_oai": lambda x: x * torch.sigmoid(1.702 * x),
}


def activate(x: torch.Tensor, activation: Activation, clamp: float | None = None) -> torch.Tensor:
    """Under a gated activation, the columns of `x` are the gate's and then the up half."""
    if activation not in GATED_ACTIVATIONS:
        return _CURVES[activation](x)
    (gate, up), limit = x.tensor_split(2, -1), clamp or math.inf
    up = up.clamp(-limit, limit) + (activation == "swiglu_oai")
    return _CURVES[activation](gate.clamp(max=limit)) * up


def size_after(size: torch.Tensor, activation: Activation) -> torch.Tensor:
    """What the activation's error is relative to, given the sum of its argument's magnitudes."""
    if activation in GATED_ACTIVATIONS:
        gate, up = size.tensor_split(2, -1)
        return gate * (up + (activation == "swiglu_oai"))
    return size.square() if activation == "relu2" else size
