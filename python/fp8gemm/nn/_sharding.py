"""Frozen weights and their scales as DTensors, which FSDP2 and tensor parallelism make of them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from fp8gemm._ir.shapes import ceil_div

_INTEGER_OF_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def is_distributed(value: object) -> bool:
    """Importing DTensor takes a second, and some builds of PyTorch have none."""
    if type(value) in (Tensor, torch.nn.Parameter):
        return False
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(value, module.DTensor)


def as_bits(x: Tensor) -> Tensor:
    """No cast of floats touches integers."""
    return x.view(_INTEGER_OF_SIZE[x.itemsize])


def with_local(x: Any, local: Tensor) -> Any:
    """A DTensor that is laid out as `x` is."""
    return type(x).from_local(local, x.device_mesh, x.placements, shape=x.shape, stride=x.stride())


def whole(x: Any) -> Tensor:
    """All of a tensor, without its gradient. If it is distributed, every rank must call this."""
    full: Tensor = x.detach()
    if is_distributed(x):
        local = x.detach().to_local()
        # gloo sends no 8-bit floats.
        sent = as_bits(local) if x.itemsize == 1 else local
        full = with_local(x, sent).full_tensor().view(x.dtype)
    return full


def distributed_like(full: Tensor, like: Any, *, replicated: bool = False) -> Tensor:
    """Each rank has `full` already, and keeps its own part."""
    from torch.distributed.tensor import Replicate, distribute_tensor

    placements = [Replicate() if replicated else x for x in like.placements]
    return distribute_tensor(full, like.device_mesh, placements, src_data_rank=None)


class ExactShard(Tensor):
    """A rank's part of a parameter that FSDP2 must gather as it is, whatever its `param_dtype`."""

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **(kwargs or {}))
            # With these FSDP2 pads and offloads a shard. All else, as in a state dict, is plain.
            if getattr(func, "__name__", "") in ("new_zeros", "narrow", "to", "cpu", "pin_memory"):
                return result.as_subclass(cls)
            return result

    def fsdp_pre_all_gather(
        self, mesh: Any, size: Sequence[int], stride: object, module: object, policy: object
    ) -> tuple[tuple[Tensor], torch.dtype]:
        bits = as_bits(self)
        missing = ceil_div(size[0], mesh.size()) - len(bits)
        if missing > 0:
            bits = torch.cat([bits, bits.new_zeros(missing, *bits.shape[1:])])
        return (bits,), self.dtype

    def fsdp_post_all_gather(
        self, gathered: tuple[Tensor], dtype: torch.dtype, _: object, *, out: Tensor | None = None
    ) -> tuple[Tensor, tuple[Tensor]] | None:
        # `out` is the view that the first call returned.
        return (gathered[0].view(dtype), gathered) if out is None else None
