"""Which of an engine's weights the kernels take, and how they are brought into shape."""

from __future__ import annotations

import torch

from fp8gemm._interop.layout import TMA_ALIGNMENT
from fp8gemm._ir.shapes import MAX_GROUPS, SCALE_BLOCKS, Scaling
from fp8gemm._ops.moe_arguments import MAX_CHOICES

INT4_GROUPS = (32, 128)
# The factor inside the sigmoid of "swiglu_oai".
OAI_ALPHA = 1.702
NO_DEVICE = "the device is not a Hopper GPU"
# The engines' own kernels disagree on the order of such rows in other formats.
INTERLEAVED = "gate and up rows may be interleaved, in another format than gpt-oss's"
OTHER_INTEGERS = "fp8gemm takes only symmetric INT4, in unpermuted groups of 32 or 128"


def block_scaling(rows: int, columns: int) -> Scaling | None:
    return next((name for name, block in SCALE_BLOCKS.items() if block == (rows, columns)), None)


def reason_against_depths(*depths: int) -> str | None:
    """Rows of FP8 that TMA cannot address would be copied on every call."""
    odd = [k for k in depths if k % TMA_ALIGNMENT]
    return f"K = {odd[0]} is no multiple of {TMA_ALIGNMENT}" if odd else None


def reason_against_routing(local_experts: int, choices: int) -> str | None:
    if local_experts > MAX_GROUPS or choices > MAX_CHOICES:
        return f"fp8gemm takes {MAX_GROUPS} experts, and {MAX_CHOICES} for a token"
    return None


def gate_rows_first(interleaved: torch.Tensor) -> torch.Tensor:
    """Sorts the rows of each expert, whose gate and up rows take turns, as gpt-oss's do."""
    return torch.cat([interleaved[:, 0::2], interleaved[:, 1::2]], 1)


def as_exponents(scales: torch.Tensor) -> torch.Tensor:
    """Both engines hold E8M0 scales as bytes."""
    return scales.view(torch.float8_e8m0fnu) if scales.dtype == torch.uint8 else scales


def expert_scales(scales: torch.Tensor) -> torch.Tensor:
    """Both engines hold a scale for each matrix as [G]."""
    return scales.view(-1, 1, 1) if scales.ndim == 1 else as_exponents(scales)
