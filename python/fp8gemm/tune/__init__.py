"""Measures schedules on the GPU, and stores the winners for the compiler. See docs/tuning.md.

Unlike the rest of the package, this imports PyTorch.
"""

from fp8gemm.testing import Case, grouped_case
from fp8gemm.tune._races import ExpertCase
from fp8gemm.tune._search import Winner, tune

__all__ = ["Case", "ExpertCase", "Winner", "grouped_case", "tune"]
