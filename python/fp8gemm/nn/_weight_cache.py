"""Keeps master weights quantised from call to call, while the caller leaves them alone."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils._python_dispatch import is_in_torch_dispatch_mode
from torch.utils.weak import WeakIdKeyDictionary

import fp8gemm
from fp8gemm._dispatch.rehearsal import current_rehearsal
from fp8gemm._ir.shapes import WEIGHT_SCALING

# One for each open block. A backward pass runs on other threads, so it is the whole process's.
_caches: list[WeakIdKeyDictionary] = []


@contextlib.contextmanager
def cached_weights() -> Iterator[None]:
    """Within this block, a layer quantises its weight again only after it has changed.

    It sees what `weight._version` counts and the steps of any `torch.optim.Optimizer`, but no other
    write through `weight.data` or a shared buffer, or by a collective. The copies take two bytes
    for each weight.
    """
    _caches.append(WeakIdKeyDictionary())
    try:
        # A fused optimiser does not count its changes in the weight's version.
        with register_optimizer_step_post_hook(lambda *_: _caches[0].clear()):
            yield
    finally:
        _caches.pop()


def find_cached(weight: Tensor) -> tuple[Tensor, ...] | None:
    """`quantize_both(weight)`, or None if nothing may be kept."""
    # A graph would go on reading the copy after the weight had changed, and selective
    # checkpointing needs the same ops in both passes. An inference tensor has no version.
    if torch.compiler.is_compiling() or not (caches := _caches[:1]) or _is_capturing(weight):
        return None
    if is_in_torch_dispatch_mode() or weight.is_inference():
        return None
    if current_rehearsal():
        # The same kernel is planned, but it writes nothing to keep.
        return tuple(fp8gemm.quantize_both(weight, WEIGHT_SCALING))
    cache = caches[0]
    stream = torch.cuda.current_stream(weight.device) if weight.is_cuda else None
    state = weight._version, weight.data_ptr(), stream, torch.is_inference_mode_enabled()
    # Read once: another thread may put in a copy that is safe only on its own stream.
    cached_state, both, written = cache.get(weight, (None, (), None))  # type: ignore[no-untyped-call]
    if cached_state != state:
        both = fp8gemm.quantize_both(weight, WEIGHT_SCALING)
        cache[weight] = state, both, stream and stream.record_event()
    elif stream is not None:
        # The driver may have given an external stream's handle to another.
        stream.wait_event(written)
    return tuple(both)


def _is_capturing(weight: Tensor) -> bool:
    return weight.is_cuda and torch.cuda.is_current_stream_capturing()
