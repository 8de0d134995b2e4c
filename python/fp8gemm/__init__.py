"""Block-scaled FP8 matmuls for NVIDIA Hopper, compiled on first use.

Importing this package loads neither PyTorch, the native library nor the CUDA driver.
"""

from fp8gemm._array import Array
from fp8gemm._call import use_tuning_file
from fp8gemm._devices import configure_emulator
from fp8gemm._epilogue import Activation
from fp8gemm._explain import explain, explain_all
from fp8gemm._kernels import Kernel
from fp8gemm._ops import grouped_matmul, matmul, moe, quantize
from fp8gemm._problem import Grouping, Scaling, Schedule
from fp8gemm._tuning import default_tuning_file
from fp8gemm._warmup import warm_up
from fp8gemm.errors import (
    ArgumentError,
    ArtifactError,
    CacheWarning,
    CompileError,
    DeviceError,
    Error,
    LibraryError,
    NoDeviceError,
    RepackWarning,
    TuningError,
)

__all__ = [
    "Activation",
    "ArgumentError",
    "Array",
    "ArtifactError",
    "CacheWarning",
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
    "TuningError",
    "configure_emulator",
    "default_tuning_file",
    "explain",
    "explain_all",
    "grouped_matmul",
    "matmul",
    "moe",
    "quantize",
    "use_tuning_file",
    "warm_up",
]
