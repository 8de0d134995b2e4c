"""The activations that `fp8gemm.moe` has, in PyTorch, and how to tell which one a model uses."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_PLAIN: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "relu2": lambda x: functional.relu(x).square(),
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
}
_GATED: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "swiglu": lambda gate, up: functional.silu(gate) * up,
    "geglu": lambda gate, up: functional.gelu(gate, approximate="tanh") * up,
    "swiglu_oai": lambda gate, up: gate * torch.sigmoid(1.702 * gate) * (up + 1),
}


class Activation(NamedTuple):
    name: str
    clamp: float | None = None


def activate(x: Tensor, name: str, clamp: float | None) -> Tensor:
    if name in _PLAIN:
        return _PLAIN[name](x)
    gate, up = x.chunk(2, -1)
    if clamp is not None:
        gate, up = gate.clamp(max=clamp), up.clamp(-clamp, clamp)
    return _GATED[name](gate, up)


def identify(
    function: Callable[[Tensor], Tensor], gated: bool, interleaved: bool, clamps: Iterable[float]
) -> Activation | None:
    """By its values, since each model spells its activation in its own way."""
    sizes = torch.logspace(-2, 5, 57, dtype=torch.float64, device="cpu")
    values = torch.cat([-sizes, sizes])
    gate, up = torch.meshgrid(values, values, indexing="ij")
    x = torch.cat([gate, up], -1)
    theirs = function(torch.stack([gate, up], -1).flatten(1) if interleaved else x.clone()).double()
    limits = (None, *clamps) if gated else (None,)
    # An error in the gate's last bit is multiplied by `up`.
    tolerance = 1e-6 * (1 + (up.abs() if gated else 0))
    for candidate in (
        Activation(name, c) for name in (_GATED if gated else _PLAIN) for c in limits
    ):
        ours = activate(x, *candidate)
        if (
            ours.shape == theirs.shape
            and ((ours - theirs).abs() <= tolerance + 1e-6 * ours.abs()).all()
        ):
            return candidate
    return None
