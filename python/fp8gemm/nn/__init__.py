"""PyTorch layers whose matmuls, forward and backward, run in FP8. This imports PyTorch."""

# A program that was exported with these layers can be loaded once the ops are registered.
import fp8gemm._torch.custom_ops  # noqa: F401
from fp8gemm.nn._convert import convert
from fp8gemm.nn._layers import Fp8GroupedLinear, Fp8Linear

__all__ = ["Fp8GroupedLinear", "Fp8Linear", "convert"]
