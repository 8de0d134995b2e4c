"""Tells MXFP4 and INT4 from each other, and from the other formats that are stored in integers."""

from __future__ import annotations

import warnings

import torch
from torch import Tensor

from fp8gemm._ir.dtypes import WIDE_FLOAT_TYPES, dtype_name
from fp8gemm._ir.packing import GROUP_SIZE
from fp8gemm._ir.shapes import SCALE_BLOCK_WIDTH, ceil_div
from fp8gemm.errors import ArgumentError, ScalingWarning
from fp8gemm.nn._blocks import E8M0, are_powers_of_two, repeat
from fp8gemm.nn._checkpoint import State, Stored, is_packed, packing_of
from fp8gemm.nn._config import Config


def is_float4(weight: Tensor) -> bool:
    return dtype_name(weight.dtype) == "float4_e2m1fn_x2"


def recognise(
    prefix: str, weight_name: str, scales_name: str, tensors: State, config: Config, k: int | None
) -> Stored:
    weight, scales, name = tensors[weight_name], tensors[scales_name], prefix + weight_name
    if weight_name == "weight" and is_packed(weight) and scales.ndim > weight.ndim:
        packing_of(weight, scales)  # It refuses a later release's.
        return Stored("packed", weight, scales)
    if weight_name == "weight_blocks" and weight.ndim > 2:
        weight = weight.flatten(-2)
    if scales.shape == weight.shape[:-1]:
        scales = scales.unsqueeze(-1)

    stored = None
    if scales.shape[:-1] == weight.shape[:-1] and scales.shape[-1]:
        has_floats = dtype_name(scales.dtype) in WIDE_FLOAT_TYPES
        if scales.dtype in (torch.uint8, E8M0):
            stored = _mxfp4(weight, scales)
        elif has_floats and weight_name == "weight_packed" and weight.dtype == torch.int32:
            _check_width(name, weight, tensors.get("weight_shape"), config, k)
            stored = _int4(name, weight.contiguous().view(torch.uint8), scales, config)
        elif has_floats and (weight.dtype == torch.int8 or is_float4(weight)):
            stored = _from_bytes(name, weight, scales, config, k)
    if stored is None:
        raise ArgumentError(
            f"{name} is {dtype_name(weight.dtype)} of shape {list(weight.shape)}, and "
            f"{prefix}{scales_name} is {dtype_name(scales.dtype)} of shape {list(scales.shape)}, "
            "which is INT8 or another format that the layers lack; if it holds FP8's bytes, pass "
            "weight.view(torch.float8_e4m3fn) or the type that they had, and if it holds integers, "
            "multiply them by their scales and pass the result alone"
        )
    return stored


def _mxfp4(weight: Tensor, exponents: Tensor) -> Stored | None:
    if weight.itemsize != 1 or 2 * weight.shape[-1] != GROUP_SIZE * exponents.shape[-1]:
        return None
    return Stored("mxfp4", weight.view(torch.uint8), exponents.view(torch.uint8))


def _check_width(
    name: str, words: Tensor, shape: Tensor | None, config: Config, k: int | None
) -> None:
    """compressed-tensors packs integers of every width under one name."""
    if shape is not None:
        k = int(shape.flatten()[-1])
    if k is None and config.integer_bits != {4}:
        raise ArgumentError(
            f"{name} could hold integers of any width, and neither a weight_shape nor a "
            "config.json says that it is 4 bits; if it is, construct a layer of its size, and "
            "call load_state_dict"
        )
    if k is not None and ceil_div(k, 8) != words.shape[-1]:
        raise ArgumentError(
            f"{name} holds INT{32 * words.shape[-1] // max(k, 1)} for {k} input features, but "
            "the layers take only INT4; dequantise it, and pass the result alone"
        )
    if k is not None and k % GROUP_SIZE:
        raise _bad_groups(name, k)


def _from_bytes(
    name: str, weight: Tensor, scales: Tensor, config: Config, k: int | None
) -> Stored | None:
    """An int8 beside float scales may be one INT8, one INT4, two INT4 or two E2M1."""
    columns, count = weight.shape[-1], scales.shape[-1]
    if is_float4(weight) or (config.nibbles == "mxfp4" and 2 * columns == GROUP_SIZE * count):
        return _mxfp4(weight, scales.to(E8M0)) if are_powers_of_two(scales) else None
    if k == columns or 4 in config.integer_bits:
        if columns % 2 or weight.min() < -8 or weight.max() > 7:
            return None
        nibbles = (weight + 8).view(torch.uint8)
        return _int4(name, nibbles[..., ::2] | nibbles[..., 1::2] << 4, scales, config)
    if (k == 2 * columns or config.nibbles == "int4") and count == ceil_div(
        2 * columns, SCALE_BLOCK_WIDTH
    ):
        if config.nibbles != "int4":
            warnings.warn(
                f"{name} is read as pairs of INT4 in two's complement, as W4AFP8 stores them, but "
                "could be E2M1 or offset by 8; if it is, dequantise it, and pass the result alone",
                ScalingWarning,
                stacklevel=1,
            )
        return _int4(name, weight.view(torch.uint8) ^ 0x88, scales, config)
    if config.integer_bits:
        return None
    raise ArgumentError(
        f"{name} is int8, which could be INT8 or 4-bit weights, and no config.json says which; put "
        "the checkpoint's own beside it and call from_safetensors, or give a layer's "
        "load_state_dict INT4 with a scale for each 128 or MXFP4 with E8M0 scales, and dequantise "
        "any other first"
    )


def _int4(name: str, data: Tensor, scales: Tensor, config: Config) -> Stored:
    """Longer groups are cut into those of 32 or 128 that the kernels take, with the same scales."""
    k, count = 2 * data.shape[-1], scales.shape[-1]
    groups = {width for rows, width in config.blocks if rows == 1 and ceil_div(k, width) == count}
    if count == 1:
        groups = {ceil_div(k, SCALE_BLOCK_WIDTH) * SCALE_BLOCK_WIDTH}
    elif not groups:
        groups = {x for x in (SCALE_BLOCK_WIDTH, k // count) if x and ceil_div(k, x) == count}
        groups = {x for x in groups if x == SCALE_BLOCK_WIDTH or x * count == k}
    if len(groups) > 1:
        raise ArgumentError(
            f"{name} has {count} scales for {k} input features, which fits groups of "
            f"{' or '.join(map(str, sorted(groups)))}, and no config.json says which; put the "
            "checkpoint's own beside it and call from_safetensors, or repeat the scales to one "
            "for each 32"
        )
    if k % GROUP_SIZE or not groups or (group := groups.pop()) % GROUP_SIZE:
        raise _bad_groups(name, k)
    new = GROUP_SIZE if group % SCALE_BLOCK_WIDTH else SCALE_BLOCK_WIDTH
    return Stored("int4", data, repeat(scales, -1, k, group, new))


def _bad_groups(name: str, k: int) -> ArgumentError:
    return ArgumentError(
        f"{name} is INT4 with {k} input features, but both those and each scale's group must be a "
        f"multiple of {GROUP_SIZE}; dequantise it, and pass the result alone"
    )
