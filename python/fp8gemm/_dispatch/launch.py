"""One launch of a plan, with its C arguments filled in except for the addresses."""

from __future__ import annotations

import dataclasses
import struct
from collections.abc import Callable, Sequence
from typing import Any

from fp8gemm._compile.kernels import Kernel, load_kernel
from fp8gemm._interop.frameworks import Framework
from fp8gemm._interop.layout import Layout
from fp8gemm._ir.dtypes import mlir_type
from fp8gemm._native import capi
from fp8gemm._native.devices import Device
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

    def pack_options(self, stream: int = 0) -> bytes:
        """With no workspace: the device lends the little that any kernel needs."""
        return capi.LAUNCH_OPTIONS.pack(
            stream, 0, 0, self.sm_limit, self.dependent_launch, self.check_groups
        )

    def load(self, device: Device, framework: Framework) -> Step:
        program, count = load_kernel(self.kernel, device), len(self.arguments)
        template = [
            field for argument in self.arguments for field in (0, describe_tensor(argument))
        ]
        places = [(2 * i, x.slot, x.offset) for i, x in enumerate(self.arguments)]
        # Packing bytes is several times quicker than filling ctypes structures.
        pack = struct.Struct(f"P{capi.TENSOR_DESCRIPTION.size}s" * count).pack
        launch = capi.library().fp8gemmProgramLaunch

        def step(tensors: list[Any], addresses: list[int], stream: int) -> None:
            if self.check_groups and framework.is_capturing():
                raise ArgumentError(
                    "check_groups waits for the GPU, which a CUDA graph cannot capture; omit it"
                )
            # Other threads may be launching from the same template.
            fields = template.copy()
            for field, slot, offset in places:
                fields[field] = addresses[slot] + offset
            error = launch(program, pack(*fields), count, self.pack_options(stream))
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
