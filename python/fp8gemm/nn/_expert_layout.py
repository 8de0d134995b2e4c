"""What a module of fused experts computes, by the attributes that transformers gives it."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from fp8gemm._ir.shapes import MAX_GROUPS
from fp8gemm.errors import ArgumentError
from fp8gemm.nn._activations import Activation, identify
from fp8gemm.nn._fused_experts import DOWN, GATE_UP
from fp8gemm.nn._sharding import is_distributed

_FLAGS = ("has_gate", "has_bias", "is_transposed", "is_concatenated")


class ExpertLayout(NamedTuple):
    names: tuple[str, str]
    groups: int
    hidden: int
    inner: int
    activation: Activation
    # How the model keeps a plain weight: as [G, K, N], and with gate and up rows in turn.
    transposed: bool
    interleaved: bool

    def shape(self, index: int) -> tuple[int, int, int]:
        """[G, N, K] of the first projection or the second."""
        if index:
            return self.groups, self.hidden, self.inner
        return self.groups, self.inner * (2 if self.names[0] == GATE_UP else 1), self.hidden


def is_fused_experts(module: torch.nn.Module) -> bool:
    return all(hasattr(module, name) for name in (*_FLAGS, "_apply_gate"))


def layout_of(module: Any) -> ExpertLayout:
    """Raises `ArgumentError` with the reason, if `Fp8Experts` would compute something else."""
    names = GATE_UP if module.has_gate else "up_proj", DOWN
    first, second = (module._parameters.get(name) for name in names)
    tensors = [*module.named_parameters(), *module.named_buffers()]
    # transformers wraps the `forward` of each class of experts. `wraps` leaves its globals.
    wrapper = getattr(type(module).forward, "__globals__", {}).get("__name__", "")
    if not wrapper.startswith("transformers.integrations."):
        raise ArgumentError("a forward of its own")
    if getattr(module, "has_post_expert_norm", False):
        raise ArgumentError("a norm after each expert")
    if first is None or second is None or any(not x.startswith(names) for x, _ in tensors):
        raise ArgumentError("other tensors than two projections")
    if is_distributed(first) or getattr(module, "_is_expert_parallel", False):
        raise ArgumentError("sharded experts")
    if len(first) > MAX_GROUPS:
        raise ArgumentError(f"more than {MAX_GROUPS} experts")

    interleaved = module.has_gate and not module.is_concatenated
    clamps = [float(x) for name, x in vars(module).items() if "limit" in name and _is_positive(x)]
    function = module._apply_gate if module.has_gate else module.act_fn
    activation = identify(function, module.has_gate, interleaved, clamps)
    if activation is None:
        raise ArgumentError("an activation that moe lacks")
    # A 4-bit weight has fewer columns than input features.
    rows, hidden = (x.shape[2 if module.is_transposed else 1] for x in (first, second))
    inner = rows // 2 if module.has_gate else rows
    return ExpertLayout(
        names, len(first), hidden, inner, activation, module.is_transposed, interleaved
    )


def _is_positive(x: object) -> bool:
    return isinstance(x, (int, float)) and 0 < x < float("inf")
