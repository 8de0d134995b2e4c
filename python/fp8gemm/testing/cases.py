"""A test problem, and what its group metadata means, worked out apart from the compiler."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from fp8gemm._ir import shapes
from fp8gemm._ir.packing import WeightFormat
from fp8gemm._ir.problem import Schedule
from fp8gemm._ir.shapes import (
    CONTIGUOUS_ALIGNMENT,
    GROUPINGS,
    AnyGrouping,
    Grouping,
    Scaling,
    Shape,
    round_up,
)
from fp8gemm.testing.storage import Storage


class Piece(NamedTuple):
    """One plain matmul. `group` indexes whichever of A, B and the output have three dimensions."""

    group: int
    rows: slice
    columns: slice

    def matrix(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor[self.group] if tensor.ndim == 3 else tensor

    def of_output(self, out: torch.Tensor) -> torch.Tensor:
        return self.matrix(out)[self.rows]


@dataclasses.dataclass(frozen=True)
class Case:
    """The sizes, types, layouts and options of a call. `m` is max_m if it is masked."""

    m: int
    n: int
    k: int
    grouping: AnyGrouping = None
    group_count: int = 1
    metadata: tuple[int, ...] = dataclasses.field(default=(), repr=False)
    alignment: int = 1

    a_dtype: torch.dtype = torch.float8_e4m3fn
    b_dtype: torch.dtype = torch.float8_e4m3fn
    out_dtype: torch.dtype = torch.bfloat16
    a_scaling: Scaling = "1x128"
    b_scaling: Scaling = "128x128"

    a_storage: Storage = "padded"
    b_storage: Storage = "padded"
    out_storage: Storage = "dense"
    # None is the fastest: column-major for blocks of one row, except E8M0 ones of 32.
    scale_storage: Storage | None = None

    accumulate: bool = False
    fast_accum: bool = False
    batch_invariant: bool = False
    zero_padding: bool = False
    expected_m: int | None = None
    schedule: Schedule | None = None
    max_sms: int | None = None
    dependent_launch: bool = False

    a_scale_dtype: torch.dtype = torch.float32
    b_scale_dtype: torch.dtype = torch.float32
    # With a format, `b_scaling` is the checkpoint's, and MXFP4's scales are always E8M0.
    b_format: WeightFormat | None = None

    def but(self, **changes: Any) -> Case:
        return dataclasses.replace(self, **changes)

    @property
    def a_shape(self) -> Shape:
        return self._shape(GROUPINGS[self.grouping].a)

    @property
    def b_shape(self) -> Shape:
        return self._shape(GROUPINGS[self.grouping].b)

    @property
    def out_shape(self) -> Shape:
        return self._shape(GROUPINGS[self.grouping].out)

    def _shape(self, dimensions: str) -> Shape:
        return shapes.shape_of(dimensions, self.group_count, self.m, self.n, self.k)

    def pieces(self) -> list[Piece]:
        """The matmuls that have rows, once nonsense in the metadata has been clamped."""
        if GROUPINGS[self.grouping].along == "K":
            pieces = [Piece(g, slice(0, self.m), slice(*span)) for g, *span in self._k_spans()]
        else:
            pieces = [Piece(g, slice(*span), slice(0, self.k)) for g, *span in self._row_spans()]
        return [piece for piece in pieces if piece.rows.start < piece.rows.stop]

    def _row_spans(self) -> Iterator[tuple[int, int, int]]:
        if self.grouping in (None, "batched"):
            for group in range(self.group_count):
                yield group, 0, self.m
        elif self.grouping == "masked":
            for group, count in enumerate(self.metadata):
                yield group, 0, min(count, self.m)
        elif self.grouping == "offsets":
            end = 0
            for group, offset in enumerate(self.metadata):
                start, end = round_up(end, self.alignment), min(max(end, offset), self.m)
                yield group, start, end
        else:
            assert self.grouping == "contiguous", self.grouping
            yield from self._contiguous_spans()

    def _contiguous_spans(self) -> list[tuple[int, int, int]]:
        spans: list[tuple[int, int, int]] = []
        for start in range(0, self.m, CONTIGUOUS_ALIGNMENT):
            ids = self.metadata[start : start + CONTIGUOUS_ALIGNMENT]
            group, first_rows = next(itertools.groupby(ids))
            if 0 <= group < self.group_count:
                end = start + len(list(first_rows))
                continues_last = spans and (spans[-1][0], spans[-1][2]) == (group, start)
                spans.append((group, spans.pop()[1] if continues_last else start, end))
        return spans

    def _k_spans(self) -> Iterator[tuple[int, int, int]]:
        end = 0
        for group, size in enumerate(self.metadata):
            start, end = end, min(end + max(size - size % shapes.K_GROUP_ALIGNMENT, 0), self.k)
            yield group, start, end


def grouped_case(
    grouping: Grouping,
    sizes: Sequence[int],
    *,
    n: int,
    m: int | None = None,
    k: int | None = None,
    **options: Any,
) -> Case:
    """A case whose groups have these numbers of rows, or of columns if they lie along K.

    The size that the groups lie along defaults to just enough to hold them.
    """
    metadata = list(sizes)
    needed = max(sizes) if grouping == "masked" else sum(sizes)
    if grouping == "contiguous":
        metadata = []
        for group, size in enumerate(sizes):
            metadata += [-1] * (-len(metadata) % CONTIGUOUS_ALIGNMENT) + [group] * size
        needed = len(metadata)
        metadata += [-1] * ((m or needed) - needed)
    elif grouping == "offsets":
        needed = 0
        for group, size in enumerate(sizes):
            needed = metadata[group] = round_up(needed, options.get("alignment", 1)) + size

    if GROUPINGS[grouping].along == "K":
        k = needed if k is None else k
    else:
        m = needed if m is None else m
    assert m is not None, "a case grouped along K needs m"
    assert k is not None, "a case grouped along M needs k"
    return Case(m, n, k, grouping, len(sizes), tuple(metadata), **options)
