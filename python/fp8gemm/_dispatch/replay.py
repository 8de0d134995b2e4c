"""Hands plans to the native extension of lib/Python, which replays them without Python's help.

It takes plans that only allocate and launch, on PyTorch versions that have DLPack's C exchange
API. All others are replayed by `Plan.run`, with the same result.
"""

from __future__ import annotations

import contextlib
import ctypes
import enum
import functools
import importlib.util
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fp8gemm._compile.kernels import load_kernel
from fp8gemm._dispatch.launch import Launch, describe_tensor
from fp8gemm._dispatch.plan import Allocation, Plan
from fp8gemm._interop.layout import Layout
from fp8gemm._native import capi
from fp8gemm._native.devices import Device, Gpu, open_device, select_device
from fp8gemm._native.files import find_native_file
from fp8gemm.errors import ArgumentError, LibraryError

_ANY_ROWS = range(2**62)
# Those that are replayed. Other subclasses may give their methods another meaning.
TENSOR_TYPES: list[type] = []


class Varies(enum.IntFlag):
    """What may change in an argument, along with the first argument's rows, under one plan."""

    ROWS = 1
    LENGTH = 2
    STRIDES = 4


class Recipe(NamedTuple):
    """A plan, in the fields and records that Replay.cpp declares."""

    least_rows: int
    most_rows: int
    apart: bytes
    written: tuple[int, ...]
    allocators: tuple[Callable[[int], object], ...]
    launches: bytes
    arguments: bytes
    results: int | tuple[int, ...]
    # None declines the call.
    stream: Callable[[], int | None]
    # It raises the runtime's error, or returns to decline the call.
    on_error: Callable[[int], None]
    # The runtime's handle, and the SMs of the stream that the plan was made on.
    device: int | None
    sm_count: int


# The recipes for one op and its options, by the signature of the tensors.
Table = dict[bytes, tuple[Recipe, ...]]


@functools.cache
def extension() -> Any:
    """None where it cannot be used. PyTorch must have been imported."""
    torch = sys.modules["torch"]
    try:
        path = find_native_file("lib/fp8gemm_replay.abi3.so")
    except LibraryError:
        return None
    spec = importlib.util.spec_from_file_location("fp8gemm_replay", path)
    assert spec
    module = importlib.util.module_from_spec(spec)
    TENSOR_TYPES.extend((torch.Tensor, torch.nn.Parameter))
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    functions = capi.library().fp8gemmProgramLaunch, capi.library().fp8gemmDeviceGetStreamSmCount
    addresses = (ctypes.cast(function, ctypes.c_void_p).value for function in functions)
    hooks = torch.Tensor.is_neg, torch._C._increment_version
    return module if module.connect(TENSOR_TYPES, *hooks, exchange, *addresses) else None


def add(table: Table, plan: Plan, variations: bytes, arguments: tuple[Any, ...]) -> None:
    """Adds the plan that has just run on `arguments`, if it can be replayed natively."""
    device = select_device(plan.location)
    launches = [step for step in plan.record if isinstance(step, Launch)]
    allocations = [step for step in plan.record if isinstance(step, Allocation)]
    if not launches or len(launches) + len(allocations) != len(plan.record):
        return
    if any(launch.check_groups for launch in launches):
        return

    wholes = [*plan.inputs, *(allocation.layout for allocation in allocations)]
    views = [x for launch in launches for x in launch.arguments if x != wholes[x.slot]]
    given = [varies for varies, x in zip(variations, arguments, strict=False) if x is not None]
    # A view has sizes and strides of its own, which would not follow those of its tensor.
    fixed = any(x.slot >= len(given) or (given[x.slot] and wholes[x.slot].shape) for x in views)
    rows = None if fixed or not plan.rows else plan.rows()
    signature = extension().sign(variations if rows else b"", arguments)
    if signature is not None:
        recipe = _write_recipe(plan, device, rows, allocations, launches, wholes)
        others = (old for old in table.get(signature, ()) if old[:2] != recipe[:2])
        table[signature] = (recipe, *others)


def _write_recipe(
    plan: Plan,
    device: Device,
    rows: range | None,
    allocations: Sequence[Allocation],
    launches: Sequence[Launch],
    wholes: Sequence[Layout],
) -> Recipe:
    allocators = [allocation.allocate for allocation in allocations]

    def pack_launch(launch: Launch) -> bytes:
        """Its workspace is allocated after all of the plan's tensors."""
        program, slot = load_kernel(launch.kernel, device).value, -1
        size, allocate = launch.workspace(device, plan.framework)
        if allocate:
            slot = len(plan.inputs) + len(allocators)
            allocators.append(lambda rows: allocate())
        head = struct.pack("PNq", program, len(launch.arguments), slot)
        return head + launch.pack_options(size=size)

    def pack_argument(x: Layout) -> bytes:
        return struct.pack("qqqP", x.slot, x.offset, x == wholes[x.slot], 0) + describe_tensor(x)

    def emulator_stream() -> int | None:
        return 0 if select_device(location, name) == device else None

    location, name, results = plan.location, plan.inputs[0].name, plan.results
    handle = open_device(device)
    packed_launches = b"".join(map(pack_launch, launches))
    return Recipe(
        least_rows=(rows or _ANY_ROWS)[0],
        most_rows=(rows or _ANY_ROWS)[-1],
        apart=b"".join(
            struct.pack("qqq", x.written.slot, x.other.slot, x.may_coincide) for x in plan.apart
        ),
        written=tuple(plan.written),
        allocators=tuple(allocators),
        launches=packed_launches,
        arguments=b"".join(pack_argument(x) for launch in launches for x in launch.arguments),
        results=results.slot if isinstance(results, Layout) else tuple(x.slot for x in results),
        stream=plan.framework.stream if isinstance(device, Gpu) else emulator_stream,
        on_error=_decline_bad_arguments if rows else capi.check,
        device=handle.value,
        sm_count=capi.library().fp8gemmDeviceGetStreamSmCount(handle, plan.framework.stream()),
    )


def _decline_bad_arguments(error: int) -> None:
    """Hands a call that the runtime refuses back to Python, to copy the argument or name it."""
    with contextlib.suppress(ArgumentError):
        capi.check(error)
