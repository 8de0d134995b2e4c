"""Keeps PyTorch's tools from rounding a frozen weight or its scales."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from fp8gemm.errors import ArgumentError
from fp8gemm.nn._sharding import ExactShard, as_bits, is_distributed, with_local
from fp8gemm.nn._unscaled import unguarded

if TYPE_CHECKING:
    from typing_extensions import Self


class ExactParameters(torch.nn.Module):
    """Some of its parameters keep their type under `.to(dtype)` and FSDP2's mixed precision."""

    def _exact_names(self) -> Collection[str]:
        raise NotImplementedError

    def _stored(self, name: str) -> Any:
        """Quicker than the attribute, and past its guard. Some wrappers leave no parameter."""
        return self._parameters[name] if name in self._parameters else getattr(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        # This is how FSDP2 swaps a parameter for its shard, and back.
        old = vars(self).get("_parameters", {}).get(name)
        is_sharded = is_distributed(old) or is_distributed(value)
        if not is_sharded or old is None or value is None or name not in self._exact_names():
            super().__setattr__(name, value)
            return
        if value.dtype != old.dtype:
            raise ArgumentError(
                f"{name} of a sharded frozen layer is {old.dtype}, and cannot become "
                f"{value.dtype}; freeze the layer and load its format before sharding it"
            )
        self._parameters[name] = value
        _keep_exact(value)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def moved(tensor: Any) -> Any:
            if is_distributed(tensor):
                return with_local(tensor, moved(tensor.to_local().detach()))
            plain = unguarded(tensor)
            bits = as_bits(plain)
            new = fn(bits)
            # Only `.type()` converts integers too.
            return new.view(plain.dtype) if new.dtype == bits.dtype else plain.to(new.device)

        def keeping_types(tensor: Tensor) -> Any:
            is_exact = any(tensor is self._stored(name) for name in self._exact_names())
            return moved(tensor) if is_exact else fn(tensor)

        super()._apply(keeping_types, recurse)  # type: ignore[no-untyped-call]
        for name in self._exact_names():
            _keep_exact(self._stored(name))
        return self


def _keep_exact(parameter: Any) -> None:
    if is_distributed(parameter) and type(parameter._local_tensor) is not ExactShard:
        parameter._local_tensor = parameter._local_tensor.as_subclass(ExactShard)
