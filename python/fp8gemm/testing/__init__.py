"""Test problems, their FP64 results and the numerical checks, for the tests and the benchmark.

Unlike the rest of the package, this imports PyTorch.
"""

from fp8gemm._torch.quantization import dequantize, reference_quantize
from fp8gemm.testing.cases import Case, Piece, grouped_case
from fp8gemm.testing.checks import CheckError, Output, run_and_check
from fp8gemm.testing.experts import reference_moe
from fp8gemm.testing.fusion import FusedCall, Fusion, run_and_check_fused
from fp8gemm.testing.inputs import Data, Inputs, make_inputs
from fp8gemm.testing.running import kernel_of, precompile, run

__all__ = [
    "Case",
    "CheckError",
    "Data",
    "FusedCall",
    "Fusion",
    "Inputs",
    "Output",
    "Piece",
    "dequantize",
    "grouped_case",
    "kernel_of",
    "make_inputs",
    "precompile",
    "reference_moe",
    "reference_quantize",
    "run",
    "run_and_check",
    "run_and_check_fused",
]
