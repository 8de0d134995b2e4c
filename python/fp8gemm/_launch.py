"""One launch of a plan, with its C arguments filled in except for the addresses."""

from __future__ import annotations

import ctypes
import dataclasses
import struct
from collections.abc import Callable, Sequence
from typing import Any

from fp8gemm import _capi
from fp8gemm._devices import Device
from fp8gemm._dtypes import mlir_type
from fp8gemm._frameworks import Framework
from fp8gemm._kernels import Kernel, load_kernel
from fp8gemm._tensors import Layout
from fp8gemm.errors import ArgumentError

# It takes a call's tensors, their addresses and the stream.
Step = Callable[[list[Any], list[int], int], None]


@dataclasses.dataclass(frozen=True)
class Launch:
    source: Kernel | Callable[[], Kernel]
    arguments: Sequence[Layout]
    sm_limit: int
    dependent_launch: bool
    check_groups: bool

    @property
    def kernel(self) -> Kernel:
        return self.source() if callable(self.source) else self.source

    def load(self, device: Device, framework: Framework) -> Step:
        program, count = load_kernel(self.kernel, device), len(self.arguments)
        template = [field for argument in self.arguments for field in (0, _describe(argument))]
        places = [(2 * i, x.slot, x.offset) for i, x in enumerate(self.arguments)]
        # Packing bytes is several times quicker than filling ctypes structures.
        pack = struct.Struct(f"P{_capi.TENSOR_DESCRIPTION.size}s" * count).pack
        pack_options = _capi.LAUNCH_OPTIONS.pack
        sm_limit, dependent, check_groups = self.sm_limit, self.dependent_launch, self.check_groups
        launch = _capi.library().fp8gemmProgramLaunch

        size, zeroed_size = ctypes.c_size_t(), ctypes.c_size_t()
        options = pack_options(0, 0, 0, sm_limit, dependent, check_groups)
        _capi.check(
            _capi.library().fp8gemmProgramGetWorkspaceSize(
                program, pack(*template), count, options, size, zeroed_size
            )
        )
        workspace_size = size.value
        allocate = framework.allocator((workspace_size,), (1,), "uint8")

        def step(tensors: list[Any], addresses: list[int], stream: int) -> None:
            if check_groups and framework.is_capturing():
                raise ArgumentError(
                    "check_groups waits for the GPU, which a CUDA graph cannot capture; omit it"
                )
            # Other threads may be launching from the same template.
            fields = template.copy()
            for field, slot, offset in places:
                fields[field] = addresses[slot] + offset
            address = 0
            if workspace_size:
                # The framework reuses it only in stream order, and keeps it for a graph's life.
                workspace = allocate()
                address = workspace.data_ptr()
                if zeroed_size:
                    framework.write(workspace, 0)
            options = pack_options(
                stream, address, workspace_size, sm_limit, dependent, check_groups
            )
            error = launch(program, pack(*fields), count, options)
            if error:
                _capi.check(error)

        return step


def _describe(tensor: Layout) -> bytes:
    rank = len(tensor.shape)
    unused = (0,) * (_capi.MAX_RANK - rank)
    element = _capi.ELEMENT_TYPES[mlir_type(tensor.dtype)]
    return _capi.TENSOR_DESCRIPTION.pack(
        element, rank, *tensor.shape, *unused, *tensor.strides, *unused
    )
