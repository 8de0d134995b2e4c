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
    """Keeps the first values that a device sees, for every stream and graph to read.

    A CUDA graph may hold a value's address, so none is ever replaced. The memory is the runtime's,
    as PyTorch's may be from a pool that its owner will empty.
    """

    def __init__(self, device: Any) -> None:
        self._framework = torch_on(device)
        self._kept: dict[str, Any] = {}
        self._places = itertools.count()

    def get(self, value: float) -> Any:
        # Unlike ==, hex tells -0 from 0.
        tensor = self._kept.get(key := value.hex())
        if tensor is not None:
            return tensor
        if (memory := self._memory) is None or (place := next(self._places)) >= _KEPT_VALUES:
            return _fill_new(self._framework, value)
        # It may be used in any mode.
        with (torch := sys.modules["torch"]).inference_mode(False):
            tensor = torch.from_dlpack(memory)[place]
        arrays.write_at_once(memory.device, memory.data_ptr() + place * TMA_ALIGNMENT, value)
        self._kept[key] = tensor
        return tensor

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
