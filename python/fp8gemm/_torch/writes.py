"""Keeps PyTorch from skipping or misplacing what a custom op writes to `out`."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch._higher_order_ops.auto_functionalize import get_base
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.utils.checkpoint import SAC_IGNORED_OPS


def protect_writes(op: Any, library: torch.library.Library) -> None:
    """The op's first argument is the list of tensors that it writes."""
    # Selective checkpointing would save its result, which is None, and then skip the write.
    SAC_IGNORED_OPS.add(op)
    torch.library.register_torch_dispatch(op, FunctionalTensorMode, _functionalize, lib=library)


def _functionalize(
    mode: Any, op: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    """A view that Inductor would misplace is written by way of a copy."""
    out, *rest = args
    given = dict(zip((x.name for x in op._schema.arguments), args, strict=False))
    # Padding rows keep their values.
    is_read = given.get("accumulate") or "groups" in given
    unsafe = [_is_misplaced(x) or (is_read and _may_be_elided(x)) for x in out]
    with mode:
        written = [_copy(x) if copies else x for x, copies in zip(out, unsafe, strict=True)]
    mode.__torch_dispatch__(op, types, (written, *rest), kwargs)
    with mode:
        for tensor, result in zip(out, written, strict=True):
            if result is not tensor:
                tensor.copy_(result)


def _is_misplaced(out: torch.Tensor) -> bool:
    """Inductor loses a symbolic offset, and counts that of the view's base twice."""
    base = get_base(out)  # type: ignore[no-untyped-call]
    if base is None:
        return False
    offsets = out.storage_offset(), base.storage_offset()
    return any(isinstance(x, torch.SymInt) for x in offsets) or offsets[1] != 0


def _may_be_elided(out: Any) -> bool:
    """Inductor may drop a copy of a slice, and then copy it again from the wrong offset."""
    # It is slow to import.
    from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot

    base = get_base(out)  # type: ignore[no-untyped-call]
    mode, traced = get_proxy_mode(), (out if base is None else base).from_functional()
    slot = mode and get_proxy_slot(traced, mode.tracer, None)
    node = slot.proxy.node if slot else None
    # An argument, or one of an op's several results, is no such copy.
    return node is not None and node.op != "placeholder" and node.target is not operator.getitem


@torch.library.custom_op("fp8gemm::copy", mutates_args=())
def _copy(x: torch.Tensor) -> torch.Tensor:
    """Inductor would replace a copy of PyTorch's own with the view itself."""
    copy: torch.Tensor = _laid_out_like(x)
    return copy.copy_(x)


@_copy.register_fake
def _laid_out_like(x: torch.Tensor) -> torch.Tensor:
    return x.new_empty_strided(x.shape, x.stride())
