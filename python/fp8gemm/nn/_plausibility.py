"""Tells from a weight's values or shape that another loader has parted it from its scales."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import Parameter

from fp8gemm._dispatch.plan import warn_caller
from fp8gemm._ir.shapes import SCALE_BLOCKS
from fp8gemm.errors import ArgumentError, ScalingWarning
from fp8gemm.nn._blocks import find_scaling
from fp8gemm.nn._checkpoint import SCALES, is_fp8
from fp8gemm.nn._unscaled import UnscaledWeight, unguarded

# E4M3's bits for 2. A quantiser takes a weight's largest value to 224 or more.
_BITS_OF_TWO = 0x40


def are_readable(*tensors: Tensor) -> bool:
    """Whether a check may look at their values."""
    is_traced = torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active()
    return not is_traced and all(
        type(x) in (Tensor, Parameter, UnscaledWeight)
        and not x.is_meta
        and not (x.is_cuda and torch.cuda.is_current_stream_capturing())
        for x in tensors
    )


def check_is_not_foreign(name: str, weight: Tensor) -> None:
    if type(weight).dequantize is not Tensor.dequantize:
        raise ArgumentError(
            f"{name} is of type {type(weight).__name__}, which another library has quantised; "
            "pass its dequantize(), times any scale that smooths its input, such as act_pre_scale, "
            "or leave this layer as it is"
        )


def warn_if_unscaled(master: Tensor) -> None:
    """A model may have been cast to FP8, or be built from the weights of frozen layers."""
    if is_fp8(master) and not master.is_meta:
        warn_caller(
            f"a layer's weight is FP8 but has no {SCALES}, so its values are taken as they are; "
            "if they come from a frozen layer, use that layer's dequantized_weight()",
            ScalingWarning,
        )


def warn_if_widened(name: str, weight: Tensor) -> None:
    """Other loaders widen FP8 values and drop their scales. No real weight looks like that."""
    if is_fp8(weight) or not are_readable(weight):
        return
    sample = weight.detach()[(slice(1),) * (weight.ndim - 2)][..., :16, :128].float().cpu()
    is_rounded = torch.equal(sample, sample.to(torch.float8_e4m3fn).float())
    # A pruned weight is mostly zeros.
    sizes = sample[sample != 0].abs()
    if is_rounded and len(set(sample.flatten().tolist())) > 32 and sizes.median() >= 1:
        warn_caller(
            f"{name} looks like FP8 values that have lost their scales, as they do in an "
            "nn.Linear; give this layer's load_state_dict the FP8 weight together with its scales",
            ScalingWarning,
        )


def warn_if_cast(weight: Tensor, scales: Tensor) -> None:
    """A plain weight that was cast to FP8 is tiny, and so are the scales of the one it replaced."""
    if (
        weight.dtype != torch.float8_e4m3fn
        or not are_readable(weight, scales)
        or not weight.numel()
    ):
        return
    largest = int(unguarded(weight).view(torch.int8).amax())
    if 0 < largest < _BITS_OF_TWO and scales.float().amax() < 1 / 64:
        warn_caller(
            "a frozen layer's weight looks like a plain one that was cast to FP8, beside the "
            "scales of another; give load_state_dict the BF16 or FP32 weight, or load it before "
            "freezing",
            ScalingWarning,
        )


def warn_if_cut_inside_a_block(weight: Tensor, scales: Tensor) -> None:
    """Of some of a layer's rows. Whoever shards each parameter alike cuts the scales elsewhere."""
    scaling = find_scaling(weight.shape, scales)
    if scaling and weight.shape[-2] % (SCALE_BLOCKS[scaling][0] or 1):
        warn_caller(
            f"a frozen layer has been cut to {weight.shape[-2]} rows, which end inside a block of "
            f"{scaling}, so its scales may belong to other rows; shard it with PyTorch's "
            "ColwiseParallel, or cut dequantized_weight() and load that into a new layer",
            ScalingWarning,
        )
