"""Tensors in the layouts that callers pass, set in NaNs so that stray accesses show."""

from __future__ import annotations

from typing import Literal

import torch

from fp8gemm._interop.layout import TMA_ALIGNMENT
from fp8gemm._ir.shapes import round_up

Storage = Literal[
    "dense",  # Row-major with no gaps.
    "padded",  # Row-major, with rows padded to 16 bytes.
    "column",  # Column-major, with columns padded to 16 bytes.
    "sliced",  # A window of a larger tensor, whose rows stay aligned.
    "misaligned",  # A window whose base and rows are not aligned.
    "spread",  # Every second element of each row.
    "interleaved",  # Padded, with the same row of each matrix side by side: [rows, G, columns].
]

# A NaN in every floating-point type, if it fills the element.
POISON = 0xFF

_GUARD_BYTES = 1 << 16


def poisoned(
    shape: tuple[int, ...], dtype: torch.dtype, storage: Storage, device: torch.device
) -> torch.Tensor:
    """A tensor of NaNs, with more NaNs in its gaps and in a guard band on each side."""
    *_, rows, columns = shape
    unit = TMA_ALIGNMENT // dtype.itemsize
    padded = round_up(columns, unit)
    column_height = round_up(rows, unit)
    matrices = shape[0] if len(shape) == 3 else 1
    # The strides of a matrix, the elements that it takes up, and the offset of its first one.
    strides, extent, offset = {
        "dense": ((columns, 1), rows * columns, 0),
        "padded": ((padded, 1), rows * padded, 0),
        "column": ((1, column_height), column_height * columns, 0),
        "sliced": ((padded + 3 * unit, 1), (rows + 2) * (padded + 3 * unit), unit),
        "misaligned": ((padded + 1, 1), (rows + 1) * (padded + 1), 1),
        "spread": ((2 * padded, 2), 2 * rows * padded, 0),
        "interleaved": ((matrices * padded, 1), rows * padded, 0),
    }[storage]

    size = matrices * extent * dtype.itemsize + 2 * _GUARD_BYTES
    buffer = torch.full((size,), POISON, dtype=torch.uint8, device=device).view(dtype)
    offset += _GUARD_BYTES // dtype.itemsize
    step = padded if storage == "interleaved" else extent
    return buffer.as_strided(shape, (step, *strides)[-len(shape) :], offset)


def all_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """The whole allocation that `tensor` is a view of."""
    return tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())


def clone_with_surroundings(tensor: torch.Tensor) -> torch.Tensor:
    """A copy that has the same strides, alignment, gaps and guard bands."""
    buffer = all_bytes(tensor).clone().view(tensor.dtype)
    return buffer.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
