"""Carries out a plan with JAX: each launch is a custom call, and each copy is XLA's to make."""

from __future__ import annotations

import hashlib
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from fp8gemm._dispatch.launch import Launch, describe_tensor
from fp8gemm._dispatch.plan import Allocation, Copy, Plan
from fp8gemm._interop.layout import Layout
from fp8gemm._interop.placeholders import Unplaced
from fp8gemm._ir.shapes import Shape
from fp8gemm._native import capi
from fp8gemm._native.devices import Emulator

_TARGET = "fp8gemm_launch"
# The arrays have no device yet, and a workspace may grow with the SMs. A whole GH100 has these.
_LARGEST_DEVICE = Emulator(sm_count=144, seed=0)


def register_handlers() -> None:
    library = capi.library()
    handlers = {"CUDA": library.fp8gemmXlaLaunchOnCuda, "cpu": library.fp8gemmXlaLaunchOnEmulator}
    for platform, handler in handlers.items():
        jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(handler), platform=platform)


def carry_out(plan: Plan) -> Any:
    """The results of a plan that was made for placeholders of JAX's arrays."""
    assert isinstance(plan.framework, Unplaced)
    values = [x.value for x in plan.framework.inputs]
    # For each slot, a dense array that has the memory of its layout.
    buffers = {x.slot: _to_buffer(values[x.slot], x) for x in plan.inputs}
    unwritten: dict[int, Layout] = {}
    for step in plan.record:
        if isinstance(step, Allocation):
            unwritten[step.layout.slot] = step.layout
        elif isinstance(step, Copy):
            target = unwritten.pop(step.target.slot)
            buffers[target.slot] = _to_buffer(values[step.source.slot].astype(target.dtype), target)
        elif isinstance(step, Launch):
            buffers |= _custom_call(plan, step, buffers, unwritten)
        else:
            step([], [], 0)  # A warning.

    def result(layout: Layout) -> Any:
        if layout.size == 0:
            return _varying_with(values, jnp.zeros(layout.shape, layout.dtype))
        return _varying_with(values, _from_buffer(buffers[layout.slot], layout))

    results = plan.results
    return result(results) if isinstance(results, Layout) else tuple(map(result, results))


def _varying_with(inputs: list[Any], result: Any) -> Any:
    """`shard_map` takes a custom call's result for a replicated one, and so misplaces psums."""
    own, *others = (jax.typeof(x).manual_axis_type.varying for x in (result, *inputs))
    axes = frozenset().union(*others) - own
    return jax.lax.pcast(result, tuple(axes), to="varying") if axes else result


def _custom_call(
    plan: Plan, launch: Launch, buffers: dict[int, Any], allocated: dict[int, Layout]
) -> dict[int, Any]:
    """Returns the buffers that the launch writes."""
    slots = dict.fromkeys(x.slot for x in launch.arguments)
    read = [slot for slot in slots if slot in buffers]
    written = [slot for slot in slots if slot not in buffers]
    types = [(_buffer_shape(allocated[slot]), allocated[slot].dtype) for slot in written]
    size = launch.workspace(_LARGEST_DEVICE, plan.framework).size
    if size:
        types.append(((size,), "uint8"))

    tensors = [
        (
            (read + written).index(x.slot),
            x.offset,
            *capi.TENSOR_DESCRIPTION.unpack(describe_tensor(x)),
        )
        for x in launch.arguments
    ]
    options = launch.sm_limit, launch.dependent_launch, len(slots) if size else -1
    artifact = launch.kernel.artifact
    call = jax.ffi.ffi_call(
        _TARGET, [jax.ShapeDtypeStruct(*type_) for type_ in types], vmap_method="sequential"
    )
    results = call(
        *(buffers[slot] for slot in read),
        artifact=artifact.decode(),
        digest=hashlib.sha256(artifact).hexdigest(),
        options=numpy.array(options, numpy.int64),
        tensors=numpy.array(tensors, numpy.int64).ravel(),
    )
    return dict(zip(written, results, strict=False))


def _memory_order(layout: Layout) -> list[int]:
    """The dimensions, outermost first. Of two with one stride, the inner has a single element."""
    steps = list(zip(layout.strides, layout.shape, strict=True))
    return sorted(range(len(steps)), key=steps.__getitem__, reverse=True)


def _buffer_shape(layout: Layout) -> Shape:
    """The sizes in memory order, with their padding."""
    order = _memory_order(layout)
    if layout.size == 0:
        return tuple(layout.shape[i] for i in order)
    strides = [layout.strides[i] for i in order]
    inner = (outer // inner for outer, inner in itertools.pairwise(strides))
    return (*(layout.shape[i] for i in order[:1]), *inner)


def _to_buffer(value: Any, layout: Layout) -> Any:
    value = value.transpose(_memory_order(layout))
    padding = [(0, x - y) for x, y in zip(_buffer_shape(layout), value.shape, strict=True)]
    return jnp.pad(value, padding) if any(after for _, after in padding) else value


def _from_buffer(buffer: Any, layout: Layout) -> Any:
    order = _memory_order(layout)
    return buffer[tuple(slice(layout.shape[i]) for i in order)].transpose(numpy.argsort(order))
