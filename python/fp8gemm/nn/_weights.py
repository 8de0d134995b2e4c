"""Converts a weight between the forms that a checkpoint, a layer and a gradient need."""

from __future__ import annotations

import os
import warnings

import torch
from torch import Tensor

import fp8gemm
from fp8gemm._ir.dtypes import dtype_name
from fp8gemm._ir.shapes import SCALE_BLOCKS, WEIGHT_SCALING, Scaling, ceil_div
from fp8gemm._torch.quantization import (
    dequantize,
    dequantize_4bit,
    dequantize_packed,
    reference_quantize,
)
from fp8gemm.errors import ArgumentError
from fp8gemm.nn._blocks import scaling_of
from fp8gemm.nn._checkpoint import Stored, is_packed


# An inference tensor has no version, by which to notice that it was written.
@torch.inference_mode(False)
def quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """With the bits that the kernel gives, but on any device."""
    if weight.ndim == 3:
        # One group at a time bounds the FP32 temporaries.
        groups = [quantize_weight(matrix) for matrix in weight]
        return torch.stack([data for data, _ in groups]), torch.stack([s for _, s in groups])
    data, scales = reference_quantize(weight.detach(), WEIGHT_SCALING)
    # These are views of whole blocks, and safetensors saves only what covers all of its memory.
    dense = torch.contiguous_format
    return data.clone(memory_format=dense), scales.clone(memory_format=dense)


def dequantize_weight(weight: Tensor, scales: Tensor) -> Tensor:
    """A frozen layer's, in FP32."""
    if is_packed(weight):
        return dequantize_packed(weight, scales)
    return dequantize(weight, scales, scaling_of(weight.shape, scales))


def stated_scaling(weight: Tensor, scales: Tensor) -> Scaling | None:
    """What to tell a matmul of a frozen weight, since it infers only the usual blocks."""
    if is_packed(weight):
        return None
    # Dynamo cannot trace `scaling_of` in PyTorch 2.11. A layer's scales have their full shape.
    for scaling in (WEIGHT_SCALING, *SCALE_BLOCKS):
        (height, width), (n, k) = SCALE_BLOCKS[scaling], weight.shape[-2:]
        counts = ceil_div(n, height) if height else 1, ceil_div(k, width) if width else 1
        if tuple(scales.shape[-2:]) == counts:
            return scaling
    return None


def as_master(stored: Stored, dtype: torch.dtype) -> Stored:
    if stored.scales is None:
        return stored
    if stored.format == "mxfp4" or stored.format == "int4":
        values = dequantize_4bit(stored.weight, stored.scales, stored.format)
    else:
        values = dequantize_weight(stored.weight, stored.scales)
    return Stored("plain", values.to(dtype), bias=stored.bias)


def as_frozen(prefix: str, stored: Stored, fp8_type: torch.dtype, device: torch.device) -> Stored:
    """`fp8_type` is kept, as E4M3 is. 4-bit weights are packed on `device`."""
    weight, scales = stored.weight, stored.scales
    if stored.format == "plain":
        return Stored("fp8", *quantize_weight(weight), stored.bias)
    if scales is None or stored.format == "packed":
        return stored
    if stored.format == "mxfp4" or stored.format == "int4":
        if device.type == "cpu" and os.environ.get("FP8GEMM_DEVICE") != "emulator":
            raise ArgumentError(
                f"{prefix}weight is {stored.format.upper()}, which a kernel must pack, but the "
                'layer is on the CPU; give from_safetensors device="cuda", or move the layer there '
                "before loading, or set FP8GEMM_DEVICE=emulator"
            )
        weight, scales = fp8gemm.pack_weights(weight.to(device), scales.to(device), stored.format)
        return stored._replace(format="packed", weight=weight, scales=scales)
    if weight.dtype in (torch.float8_e4m3fn, fp8_type):
        return stored
    values = dequantize_weight(weight, scales)
    weight, scales = quantize_weight(values)
    if not values.is_meta and (error := (dequantize_weight(weight, scales) - values).norm()) > 0:
        warnings.warn(
            f"{prefix}weight is {dtype_name(stored.weight.dtype)}, and rounding it to a frozen "
            f"layer's E4M3 changes it by {error / values.norm():.2g} of its norm",
            stacklevel=1,
        )
    return stored._replace(weight=weight, scales=scales)
