"""Block-scaled FP8 matmuls for NVIDIA Hopper, compiled on first use.

Importing this package loads neither PyTorch, the native library nor the CUDA driver.
"""

import sys

from fp8gemm._compile.kernels import Kernel
from fp8gemm._compile.tuning import default_tuning_file
from fp8gemm._dispatch.explain import explain, explain_all
from fp8gemm._dispatch.operation import use_tuning_file
from fp8gemm._dispatch.warmup import warm_up
from fp8gemm._interop.arrays import Array
from fp8gemm._ir.epilogue import Activation
from fp8gemm._ir.packing import WeightFormat
from fp8gemm._ir.problem import Schedule
from fp8gemm._ir.shapes import Grouping, Scaling
from fp8gemm._native.devices import configure_emulator
from fp8gemm._ops import grouped_matmul, matmul, moe, pack_weights, quantize, quantize_both
from fp8gemm._ops.function import CompiledFunction, compile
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
    ScalingWarning,
    TuningError,
)

__all__ = [
    "Activation",
    "ArgumentError",
    "Array",
    "ArtifactError",
    "CacheWarning",
    "CompileError",
    "CompiledFunction",
    "DeviceError",
    "Error",
    "Grouping",
    "Kernel",
    "LibraryError",
    "NoDeviceError",
    "RepackWarning",
    "Scaling",
    "ScalingWarning",
    "Schedule",
    "TuningError",
    "WeightFormat",
    "compile",
    "configure_emulator",
    "default_tuning_file",
    "explain",
    "explain_all",
    "grouped_matmul",
    "matmul",
    "moe",
    "pack_weights",
    "quantize",
    "quantize_both",
    "use_tuning_file",
    "warm_up",
]

# Pickles name the module that defined a class or a function. These are release 0.1's.
for _old, _new in {
    "_array": "_interop.arrays",
    "_call": "_dispatch.operation",
    "_devices": "_native.devices",
    "_epilogue": "_ir.epilogue",
    "_explain": "_dispatch.explain",
    "_kernels": "_compile.kernels",
    "_problem": "_ir.problem",
    "_tensors": "_native.devices",
    "_tuning": "_compile.tuning",
    "_warmup": "_dispatch.warmup",
}.items():
    sys.modules[f"{__name__}.{_old}"] = sys.modules[f"{__name__}.{_new}"]
