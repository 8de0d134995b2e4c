"""How a tensor looks to a kernel, whichever library it comes from."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Protocol

from fp8gemm._ir.dtypes import EXPONENT_TYPE, itemsize
from fp8gemm._ir.shapes import SCALE_BLOCKS, Scaling, Shape, round_up

TMA_ALIGNMENT = 16


class Tensor(Protocol):
    """A PyTorch tensor, an `fp8gemm.Array`, or any other array that exports DLPack."""

    def __dlpack__(self) -> Any: ...


class Layout(NamedTuple):
    """All that matters of a tensor, except where exactly its data is."""

    name: str
    shape: Shape
    strides: Shape
    dtype: str
    # The address of the first element, modulo TMA_ALIGNMENT.
    misalignment: int
    # Which of a plan's tensors holds the data, and how many bytes into it they start.
    slot: int
    offset: int = 0

    @property
    def itemsize(self) -> int:
        return itemsize(self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def reach(self) -> range:
        return byte_range(self.shape, self.strides, self.dtype)

    @property
    def span(self) -> int:
        return len(self.reach)

    def view(self, shape: Shape, strides: Shape | None = None, offset: int = 0) -> Layout:
        """The same memory from `offset` bytes on, which costs a call nothing."""
        strides = row_major(shape) if strides is None else strides
        start = (self.misalignment + offset) % TMA_ALIGNMENT
        return Layout(self.name, shape, strides, self.dtype, start, self.slot, self.offset + offset)

    @property
    def transposed(self) -> Layout:
        """A view with the last two dimensions swapped."""
        return self.view(swap_last_two(self.shape), swap_last_two(self.strides))

    def broadcast(self, shape: Shape) -> Layout:
        """A view that repeats along dimensions of size 1, and along missing trailing ones."""
        steps = zip(self.shape, self.strides, strict=True)
        strides = [0 if size == 1 else stride for size, stride in steps]
        return self.view(shape, (*strides, *[0] * len(shape))[: len(shape)])

    @property
    def is_tma_addressable(self) -> bool:
        """Whether rows are dense and each starts on a 16-byte boundary."""
        if 0 in self.shape:
            return True
        # The stride of a dimension of size 1 is never used.
        rows_are_dense = self.shape[-1] == 1 or self.strides[-1] == 1
        rows_are_aligned = all(
            size == 1 or (stride > 0 and stride * self.itemsize % TMA_ALIGNMENT == 0)
            for size, stride in zip(self.shape[:-1], self.strides[:-1], strict=True)
        )
        return rows_are_dense and rows_are_aligned and self.misalignment == 0

    @property
    def may_overlap_itself(self) -> bool:
        """False if each dimension steps over all those with a smaller stride."""
        if 0 in self.shape:
            return False
        extent = 1
        for stride, size in self._steps():
            if stride < extent:
                return True
            extent += stride * (size - 1)
        return False

    def may_overlap(self, other: Layout, distance: int) -> bool:
        """Whether `other`, which starts `distance` bytes after this, may share a byte with it."""
        if distance not in self.distances_near(other):
            return False
        # Windows of one buffer interleave: they lie side by side within each of its rows.
        pitches = {abs(stride) * t.itemsize for t in (self, other) for stride, _ in t._steps()}
        return not any(
            self._width(pitch) <= distance % pitch <= pitch - other._width(pitch)
            for pitch in pitches - {0}
        )

    def distances_near(self, other: Layout) -> range:
        """The distances at which the ranges of their bytes meet."""
        ours, theirs = self.reach, other.reach
        if not (ours and theirs):
            return range(0)
        return range(ours.start - theirs.stop + 1, ours.stop - theirs.start)

    def _width(self, pitch: int) -> int:
        """The bytes that the elements cover, once addresses are taken modulo `pitch`."""
        steps = ((stride * self.itemsize % pitch) * (size - 1) for stride, size in self._steps())
        return self.itemsize + sum(steps)

    def _steps(self) -> list[tuple[int, int]]:
        """The stride and size of each dimension that has several elements, the finest first."""
        return sorted(step for step in zip(self.strides, self.shape, strict=True) if step[1] > 1)


def swap_last_two(values: Shape) -> Shape:
    return (*values[:-2], values[-1], values[-2])


def byte_range(shape: Shape, strides: Shape, dtype: str) -> range:
    """From the lowest byte to the highest, counted from the element whose indices are zero."""
    if 0 in shape:
        return range(0)
    size = itemsize(dtype)
    ends = [(count - 1) * stride * size for count, stride in zip(shape, strides, strict=True)]
    return range(sum(end for end in ends if end < 0), sum(end for end in ends if end > 0) + size)


def row_major(shape: Shape, multiple: int = 1) -> Shape:
    """The strides of dense rows that are padded to a multiple of so many elements."""
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step = round_up(step * max(size, 1), multiple)
    return tuple(reversed(strides))


def padded_rows(shape: Shape, dtype: str) -> Shape:
    """Row-major strides that TMA can address."""
    return row_major(shape, TMA_ALIGNMENT // itemsize(dtype))


def padded_columns(shape: Shape, dtype: str) -> Shape:
    """The strides of column-major matrices that TMA can address. 1x128 scales are fastest so."""
    *outer, rows, columns = shape
    *strides, along_columns, along_rows = padded_rows((*outer, columns, rows), dtype)
    return (*strides, along_rows, along_columns)


def scale_strides(shape: Shape, scaling: Scaling, dtype: str = "float32") -> Shape:
    """The layout in which a matmul reads scales fastest."""
    # A row's four for a block of K are then one word.
    if (scaling, dtype) == ("1x32", EXPONENT_TYPE):
        return padded_rows(shape, dtype)
    height, width = SCALE_BLOCKS[scaling]
    return padded_columns(shape, "float32") if height == 1 and width else row_major(shape)
