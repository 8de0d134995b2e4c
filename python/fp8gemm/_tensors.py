"""How PyTorch tensors look to a kernel, and the copies that mend those it cannot read."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, NamedTuple

from fp8gemm._problem import round_up
from fp8gemm.errors import RepackWarning

if TYPE_CHECKING:
    import torch

TMA_ALIGNMENT = 16

# Copying less than this costs about as much as a launch, and deserves no warning.
_LARGE_COPY_BYTES = 1 << 20

_MLIR_TYPES = {
    "torch.float8_e4m3fn": "f8E4M3FN",
    "torch.float8_e5m2": "f8E5M2",
    "torch.float8_e8m0fnu": "f8E8M0FNU",
    "torch.bfloat16": "bf16",
    "torch.float16": "f16",
    "torch.float32": "f32",
    "torch.int32": "i32",
}

_warned_operands: set[str] = set()


class Layout(NamedTuple):
    """All that matters of a tensor, except where exactly its data is."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    misalignment: int

    @property
    def is_tma_addressable(self) -> bool:
        """Whether rows are dense and each starts on a 16-byte boundary."""
        if 0 in self.shape:
            return True
        # The stride of a dimension of size 1 is never used.
        rows_are_dense = self.shape[-1] == 1 or self.strides[-1] == 1
        rows_are_aligned = all(
            size == 1 or (stride > 0 and stride * self.dtype.itemsize % TMA_ALIGNMENT == 0)
            for size, stride in zip(self.shape[:-1], self.strides[:-1], strict=True)
        )
        return rows_are_dense and rows_are_aligned and self.misalignment == 0

    @property
    def may_overlap_itself(self) -> bool:
        """False if each dimension steps over all those with a smaller stride."""
        if 0 in self.shape:
            return False
        extent = 1
        for stride, size in sorted(zip(self.strides, self.shape, strict=True)):
            if size > 1 and stride < extent:
                return True
            extent += stride * (size - 1)
        return False


def mlir_type(dtype: torch.dtype) -> str:
    """MLIR's name for a type that the package knows, and otherwise PyTorch's."""
    return _MLIR_TYPES.get(str(dtype), str(dtype))


def repack_operand(operand: torch.Tensor, *, name: str) -> torch.Tensor:
    """A copy of an FP8 operand that TMA can address."""
    if operand.numel() >= _LARGE_COPY_BYTES and name not in _warned_operands:
        _warned_operands.add(name)
        warnings.warn(
            f"{name} ({operand.numel() >> 20} MiB, strides {operand.stride()}) is copied on every "
            "call, because TMA needs unit stride along K and rows that start on 16-byte "
            "boundaries; store it that way, padding the rows and slicing [..., :K] if need be",
            RepackWarning,
            stacklevel=5,
        )
    *outer, k = operand.shape
    return operand.new_empty((*outer, round_up(k, TMA_ALIGNMENT)))[..., :k].copy_(operand)


def convert_scales(scales: torch.Tensor, *, shape: tuple[int, ...]) -> torch.Tensor:
    """FP32 scales of the operand's rank, from scales that may lack trailing dimensions."""
    return scales.float()[(..., *[None] * (len(shape) - scales.ndim))].expand(shape)
