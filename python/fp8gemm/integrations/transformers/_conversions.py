"""Refuses a checkpoint whose scales transformers has missed, cast or misplaced while loading it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from fp8gemm._dispatch.plan import warn_caller
from fp8gemm._ir.dtypes import dtype_name
from fp8gemm.errors import ArgumentError, ScalingWarning
from fp8gemm.nn._blocks import E8M0, are_powers_of_two
from fp8gemm.nn._checkpoint import is_fp8
from fp8gemm.nn._fused_experts import GATE_UP


def checked_cast(name: str, stored: Any, dtype: torch.dtype) -> torch.dtype:
    """The type to load stored floats in, for a parameter of `dtype`. They may still be on disk."""
    if dtype == E8M0:
        return dtype if are_powers_of_two(stored[...]) else torch.float32
    shape = stored.shape if isinstance(stored, Tensor) else stored.get_shape()
    sample = stored[:0] if shape else stored[...]
    own: torch.dtype = sample.dtype
    if own == dtype or (own, dtype) == (E8M0, torch.uint8):
        return own
    if dtype in (torch.float8_e4m3fn, torch.uint8):
        kind = "bytes" if dtype == torch.uint8 else "E4M3"
        raise ArgumentError(
            f"{name} is {dtype_name(own)}, and transformers would cast it to {kind}; store the "
            "layer in the types that quantization_config implies, or dequantised, with neither "
            "scales nor a quantization_config"
        )
    if is_fp8(sample) and own != E8M0 and dtype.itemsize > 1:
        warn_caller(
            f"{name} is FP8, but transformers widens it and drops any scales; if it has some, "
            "quantization_config must not leave its layer out",
            ScalingWarning,
        )
    return dtype


def check_scales_loaded(model: Any) -> None:
    """transformers reports a missing tensor, and goes on with whatever its memory held."""
    for name, x in model.named_parameters():
        is_scales = (
            re.search(r"(weight|proj|input|activation)_scale(s|_inv)?$", name) and not x.is_meta
        )
        if is_scales and not getattr(x, "_is_hf_initialized", False):
            raise ArgumentError(
                f"the checkpoint has no {name} that fits; if it has them under another name, "
                "rename them, and otherwise have quantization_config leave that layer out, or "
                "state dynamic activations"
            )


def check_rearranged_weights(model: Any) -> None:
    """transformers cuts or reorders a weight's rows of scales just as it does the weight's own."""
    parameters = dict(model.named_parameters())
    for converter, operations in _conversions(model):
        reorders = re.search("Interleave|Permute", operations)
        if not (reorders or re.search("Chunk|Split", operations)):
            continue
        for name, weight in parameters.items():
            scales = parameters.get(f"{name}_scale_inv", parameters.get(f"{name}_scale"))
            if scales is None or not any(re.search(x, name) for x in converter.target_patterns):
                continue
            if _has_blocks(weight, scales) and (reorders or not _ends_with_a_block(weight, scales)):
                raise ArgumentError(
                    f"transformers {'reorders' if reorders else 'cuts'} the rows of {name} within "
                    "their blocks, and so misplaces its scales; store it with scales for each row, "
                    "or dequantised"
                )


def joins_gate_and_up(model: Any) -> bool:
    """Whether the checkpoint stores experts' gate and up weights apart, each with its blocks."""
    return any(
        "Concatenate" in operations and any(GATE_UP in x for x in converter.target_patterns)
        for converter, operations in _conversions(model)
    )


def _conversions(model: Any) -> Iterator[tuple[Any, str]]:
    """Those that loading has used, each with the names of its operations."""
    for converter in getattr(model, "_weight_conversions", None) or ():
        yield converter, " ".join(type(x).__name__ for x in getattr(converter, "operations", ()))


def _has_blocks(weight: Tensor, scales: Tensor) -> bool:
    """Whether some of its rows share scales, and others do not."""
    is_matrix = is_fp8(weight) and weight.ndim == scales.ndim >= 2
    return is_matrix and scales.shape[-2] < weight.shape[-2] and scales.shape[-2:] != (1, 1)


def _ends_with_a_block(weight: Tensor, scales: Tensor) -> bool:
    height, rest = divmod(weight.shape[-2], scales.shape[-2])
    return not rest and height.bit_count() == 1
