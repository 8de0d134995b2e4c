"""PyTorch layers whose matmuls, forward and backward, run in FP8. This imports PyTorch."""

# A program that was exported with these layers can be loaded once the ops are registered.
import fp8gemm._torch.custom_ops  # noqa: F401
from fp8gemm.nn._blocks import widen_blocks
from fp8gemm.nn._convert import convert
from fp8gemm.nn._layers import Fp8GroupedLinear, Fp8Linear
from fp8gemm.nn._moe import moe_arguments
from fp8gemm.nn._weight_cache import cached_weights

__all__ = [
    "Fp8GroupedLinear",
    "Fp8Linear",
    "cached_weights",
    "convert",
    "moe_arguments",
    "widen_blocks",
]
