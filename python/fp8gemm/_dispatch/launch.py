"""One launch of a plan, with its C arguments filled in except for the addresses."""

from __future__ import annotations

import dataclasses
import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fp8gemm._compile.kernels import Kernel, load_kernel
from fp8gemm._interop.frameworks import Framework
from fp8gemm._interop.layout import Layout
from fp8gemm._ir.dtypes import mlir_type
from fp8gemm._native import capi
from fp8gemm._native.devices import Device
from fp8gemm.errors import ArgumentError

# It takes a call's tensors, their addresses and the stream.
Step = Callable[[list[Any], list[int], int], None]


class Workspace(NamedTuple):
    size: int
    allocate: Callable[[], Any] | None


@dataclasses.dataclass(frozen=True)
class Launch:
    source: Kernel | Callable[[], Kernel]
    arguments: Sequence[Layout]
    sm_limit: int
    dependent_launch: bool
    check_groups: bool
    needs_workspace: bool

    @property
    def kernel(self) -> Kernel:
        return self.source() if callable(self.source) else self.source

    def pack_options(self, stream: int = 0, workspace: int = 0, size: int = 0) -> bytes:
        return capi.LAUNCH_OPTIONS.pack(
            stream, workspace, size, self.sm_limit, self.dependent_launch, self.check_groups
        )

    def workspace(self, device: Device, framework: Framework) -> Workspace:
        """Only intermediates need one: the device lends a matmul its tile counter."""
        if not self.needs_workspace:
            return Workspace(0, None)
        tensors = b"".join(struct.pack("P", 0) + describe_tensor(x) for x in self.arguments)
        program = load_kernel(self.kernel, device)
        size = capi.workspace_size(program, tensors, len(self.arguments), self.pack_options())
        return Workspace(size, functools.partial(framework.allocator("uint8"), (size,), (1,)))

    def load(self, device: Device, framework: Framework) -> Step:
        program, count = load_kernel(self.kernel, device), len(self.arguments)
        template = [
            field for argument in self.arguments for field in (0, describe_tensor(argument))
        ]
        places = [(2 * i, x.slot, x.offset) for i, x in enumerate(self.arguments)]
        # Packing bytes is several times quicker than filling ctypes structures.
        pack = struct.Struct(f"P{capi.TENSOR_DESCRIPTION.size}s" * count).pack
        launch = capi.library().fp8gemmProgramLaunch
        size, allocate = self.workspace(device, framework)

        def step(tensors: list[Any], addresses: list[int], stream: int) -> None:
            if self.check_groups and framework.is_capturing():
                raise ArgumentError(
                    "check_groups waits for the GPU, which a CUDA graph cannot capture; omit it"
                )
            # Other threads may be launching from the same template.
            fields = template.copy()
            for field, slot, offset in places:
                fields[field] = addresses[slot] + offset
            workspace = 0
            if allocate:
                # It lives until the call returns, which for some libraries is after a wait.
                tensors.append(allocate())
                addresses.append(workspace := tensors[-1].data_ptr())
            error = launch(
                program, pack(*fields), count, self.pack_options(stream, workspace, size)
            )
            if error:
                capi.check(error)

        return step


def describe_tensor(tensor: Layout) -> bytes:
    """An Fp8gemmTensor after its address."""
    rank = len(tensor.shape)
    unused = (0,) * (capi.MAX_RANK - rank)
    element = capi.ELEMENT_TYPES[mlir_type(tensor.dtype)]
    return capi.TENSOR_DESCRIPTION.pack(
        element, rank, *tensor.shape, *unused, *tensor.strides, *unused
    )
