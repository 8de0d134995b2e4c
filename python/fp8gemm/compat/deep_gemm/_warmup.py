"""vLLM warms up the layout of ids, but serves with the psum layout, which has other kernels."""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch

import fp8gemm

_warmed_up: set[tuple[object, ...]] = set()


def warm_up_for_vllm(matmul: functools.partial[Any], alignment: int) -> None:
    """Loads the psum kernels for every M, once. `matmul` lacks only its groups and grouping."""
    if "vllm" not in sys.modules or torch.compiler.is_compiling():
        return
    b, keywords = matmul.args[2], matmul.keywords
    options = keywords | {"out": keywords["out"].dtype, "alpha": keywords["alpha"] is None}
    key = (b.shape, b.device, alignment, *(x.dtype for x in matmul.args), *options.values())
    # Loading from other threads would break a capture.
    if key in _warmed_up or (b.is_cuda and torch.cuda.is_current_stream_capturing()):
        return
    _warmed_up.add(key)
    ends = b.new_zeros(len(b), dtype=torch.int32)
    call = functools.partial(
        matmul, ends, grouping="offsets", alignment=alignment, zero_padding=True, keep_tail=True
    )
    fp8gemm.warm_up([call], every_m=True, progress=False)
