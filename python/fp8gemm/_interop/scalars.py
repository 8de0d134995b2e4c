"""Puts a number on the device. Were it compiled in, each value would need its own kernel."""

from __future__ import annotations

import functools
import itertools
import sys
from typing import Any

from fp8gemm._interop import arrays
from fp8gemm._interop.frameworks import Framework, adopt, framework_of, torch_on
from fp8gemm._interop.layout import TMA_ALIGNMENT
from fp8gemm._interop.torch_tensors import is_torch_tensor
from fp8gemm.errors import NoDeviceError

_KEPT_VALUES = 1024
# Values that are aligned alike share a plan.
_STRIDE = TMA_ALIGNMENT // 4


def scalar_beside(a: Any, value: float) -> Any:
    """A 0-D FP32 tensor, of the same library and device as `a`, for use on the current stream."""
    if is_torch_tensor(a):
        return _pool_on(a.device).get(value)
    return new_scalar_beside(a, value)


def new_scalar_beside(a: Any, value: float) -> Any:
    """Likewise, but the caller's own."""
    return _fill_new(framework_of({"a": adopt("a", a)}), value)


def _fill_new(framework: Framework, value: float) -> Any:
    tensor = framework.allocator("float32")((), ())
    framework.write(tensor, value)
    return tensor


class _Pool:
    """Keeps the first values that a device sees, since each fill is a launch.

    A CUDA graph may hold a value's address, so none is ever replaced. The memory is the runtime's,
    as PyTorch's may be from a pool that its owner will empty.
    """

    def __init__(self, device: Any) -> None:
        self._framework = torch_on(device)
        self._kept: dict[tuple[int, str], Any] = {}
        # An event for each fill that may still be to come.
        self._filling: dict[tuple[int, str], Any] = {}
        self._places = itertools.count()

    def get(self, value: float) -> Any:
        # Only the stream that filled it is sure to see a value. Unlike ==, hex tells -0 from 0.
        key = self._framework.stream(), value.hex()
        tensor = self._kept.get(key)
        if tensor is None:
            tensor = self._take_place()
            if tensor is None:
                return _fill_new(self._framework, value)
            self._framework.write(tensor, value)
            if self._framework.location.kind == "cuda":
                self._filling[key] = (
                    sys.modules["torch"].cuda.current_stream(tensor.device).record_event()
                )
            self._kept[key] = tensor
        elif (event := self._filling.get(key)) and not self._framework.is_capturing():
            # The driver may have given the handle to another stream.
            if event.query():
                self._filling.pop(key, None)
            else:
                self._framework.write(tensor, value)
        return tensor

    def _take_place(self) -> Any:
        # A fill that is captured happens only when its graph runs.
        if len(self._kept) >= _KEPT_VALUES or self._framework.is_capturing():
            return None
        if self._memory is None or (place := next(self._places)) >= _KEPT_VALUES:
            return None
        # It may be filled again in any mode.
        with (torch := sys.modules["torch"]).inference_mode(False):
            return torch.from_dlpack(self._memory)[place]

    @functools.cached_property
    def _memory(self) -> arrays.Array | None:
        """None where no kernel can run, though a call can still be explained."""
        location = self._framework.location
        if location.kind not in ("cuda", "cpu"):
            return None
        try:
            return arrays.allocate((_KEPT_VALUES,), (_STRIDE,), "float32", location, cupy=False)
        except NoDeviceError:
            return None


_pool_on = functools.cache(_Pool)
