"""What a call does, worked out once from the layouts of its arguments.

An op's planner checks the layouts, and records allocations, copies and launches. Every call with
those layouts then replays the record.
"""

from __future__ import annotations

import dataclasses
import functools
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fp8gemm._compile.kernels import Kernel
from fp8gemm._compile.selection import LayerQuery, Query
from fp8gemm._dispatch.launch import Launch, Step
from fp8gemm._interop.frameworks import Framework
from fp8gemm._interop.layout import Layout, padded_rows, row_major
from fp8gemm._ir.shapes import Shape
from fp8gemm._native.devices import Device, Gpu, check_gpus_are_usable, select_device
from fp8gemm.errors import ArgumentError, RepackWarning

# Copying less than this costs about as much as a launch, and deserves no warning.
_LARGE_COPY_BYTES = 1 << 20

_warned_operands: set[str] = set()


class _Apart(NamedTuple):
    """Two of the caller's tensors, which must not overlap."""

    written: Layout
    other: Layout
    may_coincide: bool
    # The distances from the first to the second that need a closer look.
    near: range

    def check(self, distance: int) -> None:
        written, other = self.written, self.other
        if (self.may_coincide and distance == 0) or not written.may_overlap(other, distance):
            return
        raise ArgumentError(
            f"{written.name} overlaps {other.name} in memory, so the kernel would overwrite what "
            f"it still needs; pass a separate {written.name}"
        )


@dataclasses.dataclass
class Allocation:
    layout: Layout
    # It takes the rows of the first argument, or None for those that were planned.
    allocate: Callable[[int | None], Any]

    def __call__(self, tensors: list[Any], addresses: list[int], stream: int) -> None:
        tensor = self.allocate(None)
        tensors.append(tensor)
        addresses.append(tensor.data_ptr())


@dataclasses.dataclass
class Copy:
    source: Layout
    target: Layout
    write: Callable[[Any, Any], None]

    def __call__(self, tensors: list[Any], addresses: list[int], stream: int) -> None:
        self.write(tensors[self.target.slot], tensors[self.source.slot])


class Plan:
    """The steps of a call. A planner records them, and any thread may then replay them."""

    def __init__(self, framework: Framework, inputs: Sequence[Layout], read_only: set[str]) -> None:
        self.inputs = inputs
        self.launches: list[Launch] = []
        self.results: Layout | tuple[Layout, ...] = ()
        # What chose each matmul's schedule, and its rows per group.
        self.matmuls: list[tuple[Query, int]] = []
        # What chose each expert layer's kernel, and its tokens.
        self.layers: list[tuple[LayerQuery, int]] = []
        # It gives the kernels that the same weights would get with other numbers of rows.
        self.kernels_for_any_m: Callable[[], list[Kernel]] = list
        # If set, it gives the rows of the first argument for which this plan is the right one. The
        # runtime must check the sizes and strides that `Operation` lets vary with them.
        self.rows: Callable[[], range] | None = None
        # Whether it has been offered to the native extension, and for which device.
        self.offered: Device | None = None
        self.location = location = framework.location
        self.framework = framework
        self.target = framework.find_target()
        self._read_only = read_only
        self._slot_count = len(inputs)
        self.record: list[Step | Launch] = []
        self.apart: list[_Apart] = []
        # The slots of the caller's tensors that it writes.
        self.written: list[int] = []
        self._gpu = Gpu(location.ordinal or 0) if location.kind == "cuda" else None
        if self._gpu:
            check_gpus_are_usable()
        self._steps: dict[Device, list[Step]] = {}

    def allocate(
        self,
        name: str,
        shape: Shape,
        dtype: str,
        strides: Shape | None = None,
        *,
        resize: Callable[[int], tuple[Shape, Shape]] | None = None,
    ) -> Layout:
        """A new tensor in each call, row-major by default.

        `resize` gives its shape and strides when the first argument has another number of rows.
        """
        strides = row_major(shape) if strides is None else strides
        layout = Layout(name, shape, strides, dtype, 0, self._slot_count)
        self._slot_count += 1
        new = self.framework.allocator(dtype)
        resize = resize and functools.lru_cache(maxsize=16)(resize)

        def allocate(rows: int | None) -> Any:
            return new(*resize(rows)) if resize and rows else new(shape, strides)

        self.record.append(Allocation(layout, allocate))
        return layout

    def copy(
        self, source: Layout, dtype: str | None = None, strides: Shape | None = None
    ) -> Layout:
        """A copy of a whole tensor rather than a view. By default TMA can address it.

        `dtype` may be "float32", or "int32" for integers.
        """
        dtype = dtype or source.dtype
        strides = strides or padded_rows(source.shape, dtype)
        copy = self.allocate(source.name, source.shape, dtype, strides)
        self.record.append(Copy(source, copy, self.framework.write))
        return copy

    def converted(self, source: Layout, dtype: str) -> Layout:
        """`source` itself if it has that type and any kernel can read it, or else a copy."""
        usable = source.dtype == dtype and source.misalignment % source.itemsize == 0
        return (
            source if usable and min(source.strides, default=0) >= 0 else self.copy(source, dtype)
        )

    def tma_addressable(self, source: Layout) -> Layout:
        """`source` itself if TMA can address it, or else a copy, with a warning if it is large."""
        if source.is_tma_addressable:
            return source
        if source.size * source.itemsize >= _LARGE_COPY_BYTES:
            self.record.append(lambda *_: _warn_of_repacking(source))
        return self.copy(source)

    def writes(self, out: Layout, *, may_be: Sequence[Layout | None] = ()) -> None:
        """Checks that a caller's tensor can be written, and has each call check for overlap.

        `may_be` are inputs that it may be the very same view as.
        """
        if out.name in self._read_only:
            raise ArgumentError(
                f"{out.name} is read-only, or DLPack gave a copy of it; "
                "pass a writable array in its place, and copy the result back"
            )
        if out.may_overlap_itself:
            raise ArgumentError(
                f"{out.name} has strides {list(out.strides)}, so its elements may share memory or "
                "run backward; pass a contiguous tensor, and take the result from there"
            )
        self.written.append(out.slot)
        for other in self.inputs:
            if other.slot != out.slot:
                alike = other in may_be and other[1:4] == out[1:4]
                self.apart.append(_Apart(out, other, alike, out.distances_near(other)))

    def launch(
        self,
        kernel: Kernel | Callable[[], Kernel],
        arguments: Sequence[Layout],
        *,
        max_sms: int | None = None,
        dependent_launch: bool = False,
        check_groups: bool = False,
        needs_workspace: bool = False,
        skip: bool = False,
    ) -> None:
        """Runs `kernel`, whose function takes `arguments`. If skipped, it is never compiled.

        A callable puts off the choice of the kernel until it is needed. A workspace takes the next
        slot, so no allocation may follow a launch that needs one.
        """
        options = max_sms or 0, dependent_launch, check_groups, needs_workspace
        launch = Launch(kernel, arguments, *options)
        self.launches.append(launch)
        if not skip:
            self.record.append(launch)

    def run(self, tensors: list[Any], addresses: list[int]) -> Any:
        """Both lists have an entry for each of `inputs`, and gain one for each allocation."""
        for pair in self.apart:
            if (distance := addresses[pair.other.slot] - addresses[pair.written.slot]) in pair.near:
                pair.check(distance)

        framework = self.framework
        for slot in self.written:
            framework.check_destination(self.inputs[slot].name, tensors[slot])
        device = self._gpu or select_device(self.location, self.inputs[0].name)
        steps = self._steps.get(device)
        if steps is None:
            steps = self._steps[device] = self._load(device)
        stream = framework.stream()
        for step in steps:
            step(tensors, addresses, stream)
        for slot in self.written:
            framework.mark_written(tensors[slot])
        if framework.finish:
            framework.finish()
        return self._collect(tensors)

    def rehearse(self, tensors: list[Any]) -> Any:
        """Launches nothing: `out` keeps its values, and a new result holds zeros."""
        slots = dict(enumerate(tensors))
        for result in [self.results] if isinstance(self.results, Layout) else self.results:
            if result.slot not in slots:
                new = self.framework.allocator(result.dtype)
                slots[result.slot] = tensor = new(result.shape, result.strides)
                self.framework.write(tensor, 0.0)
        return self._collect(slots)

    def _collect(self, tensors: Sequence[Any] | Mapping[int, Any]) -> Any:
        results = self.results
        if isinstance(results, Layout):
            return tensors[results.slot]
        return tuple([tensors[result.slot] for result in results])

    def _load(self, device: Device) -> list[Step]:
        return [
            entry.load(device, self.framework) if isinstance(entry, Launch) else entry
            for entry in self.record
        ]


Planner = Callable[..., Layout | tuple[Layout, ...]]


def _warn_of_repacking(operand: Layout) -> None:
    if operand.name in _warned_operands:
        return
    _warned_operands.add(operand.name)
    warn_caller(
        f"{operand.name} ({operand.size * operand.itemsize >> 20} MiB, strides {operand.strides}) "
        "is copied on every call, because TMA needs unit stride along K and rows that start on "
        "16-byte boundaries; store it that way, padding the rows and slicing [..., :K] if need be",
        RepackWarning,
    )


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """The warning points at the first frame outside the package."""
    package, level = Path(__file__).parents[1], 1
    while Path(sys._getframe(level).f_code.co_filename).is_relative_to(package):
        level += 1
    warnings.warn(message, category, stacklevel=level + 1)
