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

    def pack_options(self, stream: int = 0, workspace: int = 0, workspace_size: int = 0) -> bytes:
        return _capi.LAUNCH_OPTIONS.pack(
            stream,
            workspace,
            workspace_size,
            self.sm_limit,
            self.dependent_launch,
            self.check_groups,
        )

    def workspace_size(self, device: Device) -> tuple[int, int]:
        """The bytes that the caller must supply, and how many of them must be zero."""
        tensors = b"".join(struct.pack("P", 0) + describe_tensor(x) for x in self.arguments)
        sizes = ctypes.c_size_t(), ctypes.c_size_t()
        _capi.check(
            _capi.library().fp8gemmProgramGetWorkspaceSize(
                load_kernel(self.kernel, device),
                tensors,
                len(self.arguments),
                self.pack_options(),
                *sizes,
            )
        )
        return sizes[0].value, sizes[1].value

    def load(self, device: Device, framework: Framework) -> Step:
        program, count = load_kernel(self.kernel, device), len(self.arguments)
        template = [
            field for argument in self.arguments for field in (0, describe_tensor(argument))
        ]
        places = [(2 * i, x.slot, x.offset) for i, x in enumerate(self.arguments)]
        # Packing bytes is several times quicker than filling ctypes structures.
        pack = struct.Struct(f"P{_capi.TENSOR_DESCRIPTION.size}s" * count).pack
        launch = _capi.library().fp8gemmProgramLaunch
        size, zeroed_size = self.workspace_size(device)

        def step(tensors: list[Any], addresses: list[int], stream: int) -> None:
            if self.check_groups and framework.is_capturing():
                raise ArgumentError(
                    "check_groups waits for the GPU, which a CUDA graph cannot capture; omit it"
                )
            # Other threads may be launching from the same template.
            fields = template.copy()
            for field, slot, offset in places:
                fields[field] = addresses[slot] + offset
            address = 0
            if size:
                # The framework reuses it only in stream order, and keeps it for a graph's life.
                workspace = framework.allocator("uint8")((size,), (1,))
                address = workspace.data_ptr()
                if zeroed_size:
                    framework.write(workspace, 0)
            error = launch(program, pack(*fields), count, self.pack_options(stream, address, size))
            if error:
                _capi.check(error)

        return step


def describe_tensor(tensor: Layout) -> bytes:
    """An Fp8gemmTensor after its address."""
    rank = len(tensor.shape)
    unused = (0,) * (_capi.MAX_RANK - rank)
    element = _capi.ELEMENT_TYPES[mlir_type(tensor.dtype)]
    return _capi.TENSOR_DESCRIPTION.pack(
        element, rank, *tensor.shape, *unused, *tensor.strides, *unused
    )
