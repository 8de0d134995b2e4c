"""What a call needs of the library that its tensors come from: memory, copies and a stream."""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from fp8gemm._interop import arrays
from fp8gemm._interop.arrays import Array
from fp8gemm._interop.torch_tensors import (
    DESTINATION_ADVICE,
    check_needs_no_gradient,
    is_torch_tensor,
    plain_tensor,
)
from fp8gemm._ir.shapes import Shape
from fp8gemm._native.devices import Gpu, Location
from fp8gemm._native.targets import likely_target, target_of
from fp8gemm.errors import ArgumentError

# It takes a shape and strides.
Allocator = Callable[[Shape, Shape], Any]


class Framework:
    location: Location
    # Gives the current stream.
    stream: Callable[[], int]
    # What must happen before a call returns.
    finish: Callable[[], None] | None = None

    def allocator(self, dtype: str) -> Allocator:
        raise NotImplementedError

    def write(self, tensor: Any, values: Any) -> None:
        """Fills a tensor from `allocator` with another's values, or with a number."""
        raise NotImplementedError

    def check_destination(self, name: str, tensor: Any) -> None:
        """Refuses a tensor that the library would not want written, whatever its layout."""

    def mark_written(self, tensor: Any) -> None:
        """Tells the library that a kernel has changed one of the caller's tensors."""

    def find_target(self) -> str:
        """What the schedules of a call on the current stream are chosen for."""
        if self.location.kind == "cuda":
            return target_of(Gpu(self.location.ordinal or 0), self.stream())
        return likely_target()

    def is_capturing(self) -> bool:
        """Where the library cannot tell, the runtime refuses in its own words."""
        return False


class _Torch(Framework):
    def __init__(self, device: Any) -> None:
        self._torch = torch = sys.modules["torch"]
        self._device = device
        self.location = Location(device.type, device.index)
        self.stream = int
        if device.type == "cuda":
            # torch.cuda.current_stream builds an object, which takes as long as a launch.
            self.stream = functools.partial(torch._C._cuda_getCurrentRawStream, device.index)

    def allocator(self, dtype: str) -> Allocator:
        # A method of an empty tensor has no keywords to parse.
        # It outlives any `torch.func` transform that is active.
        with self._torch._C._DisableFuncTorch():
            empty = self._torch.empty(0, dtype=getattr(self._torch, dtype), device=self._device)
        allocate: Allocator = empty.new_empty_strided
        return allocate

    def write(self, tensor: Any, values: Any) -> None:
        if isinstance(values, self._torch.Tensor):
            tensor.copy_(values.detach())
        else:
            tensor.fill_(values)

    def check_destination(self, name: str, tensor: Any) -> None:
        check_needs_no_gradient(name, tensor)

    def mark_written(self, tensor: Any) -> None:
        self._torch.autograd.graph.increment_version(tensor)

    def is_capturing(self) -> bool:
        if self.location.kind != "cuda":
            return False
        with self._torch.cuda.device(self._device):
            return bool(self._torch.cuda.is_current_stream_capturing())


class _Arrays(Framework):
    def __init__(self, location: Location, follow_cupy: set[bool]) -> None:
        self.location = location
        self._cupy, self._some_cupy = all(follow_cupy), any(follow_cupy)
        # Other libraries would reuse an operand's memory with no regard for our stream.
        self.finish = None if self._cupy else functools.partial(arrays.wait, location, 0)

    def stream(self) -> int:
        if self._some_cupy and not self._cupy:
            arrays.wait(self.location, arrays.stream_of(self.location, follows_cupy=True))
        return arrays.stream_of(self.location, self._cupy)

    def write(self, tensor: Any, values: Any) -> None:
        arrays.write(tensor, values)

    def is_capturing(self) -> bool:
        if not self._cupy:
            return False
        stream = sys.modules["cupy"].cuda.get_current_stream(self.location.ordinal)
        return bool(stream.is_capturing())

    def allocator(self, dtype: str) -> Allocator:
        return functools.partial(
            arrays.allocate, dtype=dtype, location=self.location, cupy=self._cupy
        )


def adopt(name: str, value: Any) -> Any:
    """A PyTorch tensor whose memory holds its values, and anything else as an Array."""
    is_written = name in ("out", "out_scales")
    if is_torch_tensor(value):
        return plain_tensor(name, value, is_written=is_written)
    if (jax := sys.modules.get("jax")) and isinstance(value, jax.core.Tracer):
        raise ArgumentError(
            f"{name} is being traced by JAX, and has no memory yet; call the function of the same "
            "name in fp8gemm.integrations.jax"
        )
    if (masked := sys.modules.get("numpy.ma")) and isinstance(value, masked.MaskedArray):
        advice = DESTINATION_ADVICE if is_written else f"{name}.filled(0)"
        raise ArgumentError(f"{name} is a masked array, whose mask a kernel lacks; pass {advice}")
    if not hasattr(value, "__dlpack__"):
        raise ArgumentError(
            f"{name} is of type {type(value).__name__}, but must be a torch.Tensor or a DLPack "
            "array; convert it with torch.as_tensor() or numpy.asarray(), and if it is written, "
            "take the result from that"
        )
    if is_written and isinstance(value, Array) and value._borrowers:
        warnings.warn(
            f"{name} has been shared with another stream, as JAX's from_dlpack does, and may be "
            "overwritten before that has read it; omit out, or first wait for all that reads it",
            stacklevel=1,
        )
    torch = sys.modules.get("torch")
    is_captured = torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    if is_captured and not arrays.is_on_cupys_stream(value):
        raise ArgumentError(
            f"{name} is no torch.Tensor, so the call would run on the default stream, outside the "
            f"CUDA graph that is being captured; take torch.from_dlpack({name}) before the capture"
        )
    try:
        return Array(value)
    except (BufferError, RuntimeError) as error:
        advice = DESTINATION_ADVICE if is_written else "a plain copy on one device"
        raise ArgumentError(
            f"{name} cannot be shared through DLPack ({error}); pass {advice}"
        ) from None


def framework_of(tensors: Mapping[str, Any]) -> Framework:
    """Checks that the adopted tensors of a call belong together."""
    first, home = next(iter(tensors.items()))
    for name, tensor in tensors.items():
        if isinstance(tensor, Array) != isinstance(home, Array):
            native, other = (first, name) if isinstance(tensor, Array) else (name, first)
            raise ArgumentError(
                f"{native} is a torch.Tensor and {other} is not, so they have no stream in "
                f"common; pass torch.from_dlpack({other})"
            )
        if tensor.device != home.device:
            raise ArgumentError(
                f"{name} is on {tensor.device} and {first} is on {home.device}, but a kernel "
                f"reads all its tensors on one device; pass {name}.to({first}.device), and copy it "
                "back if it is a result"
            )
    if not isinstance(home, Array):
        return torch_on(home.device)
    return _Arrays(home.device, {tensor._follows_cupy for tensor in tensors.values()})


torch_on = functools.cache(_Torch)
