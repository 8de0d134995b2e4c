"""Block-scaled FP8 matmuls for NVIDIA Hopper, compiled on first use.

Importing this package loads neither PyTorch, the native library nor the CUDA driver.
"""

from fp8gemm._devices import configure_emulator
from fp8gemm._kernels import Kernel
from fp8gemm._ops import explain, grouped_matmul, matmul
from fp8gemm._problem import Grouping, Scaling, Schedule
from fp8gemm.errors import (
    ArgumentError,
    ArtifactError,
    CompileError,
    DeviceError,
    Error,
    LibraryError,
    NoDeviceError,
    RepackWarning,
)

__all__ = [
    "ArgumentError",
    "ArtifactError",
    "CompileError",
    "DeviceError",
    "Error",
    "Grouping",
    "Kernel",
    "LibraryError",
    "NoDeviceError",
    "RepackWarning",
    "Scaling",
    "Schedule",
    "configure_emulator",
    "explain",
    "grouped_matmul",
    "matmul",
]
