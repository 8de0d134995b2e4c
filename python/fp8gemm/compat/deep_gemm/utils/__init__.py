"""Quantisation in plain PyTorch, and layouts."""

from fp8gemm.compat.deep_gemm.utils import layout, math
from fp8gemm.compat.deep_gemm.utils.layout import *  # noqa: F403
from fp8gemm.compat.deep_gemm.utils.math import *  # noqa: F403

__all__: list[str] = []
__all__ += layout.__all__
__all__ += math.__all__
