"""Weights as checkpoints store them: `weight`, with `weight_scale_inv` if it is FP8."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from fp8gemm._ir.dtypes import FP8_TYPES, advice_for_scales, dtype_name
from fp8gemm._ir.shapes import SCALE_BLOCK_HEIGHT, WEIGHT_SCALING, scale_shape
from fp8gemm._torch.quantization import reference_quantize
from fp8gemm.errors import ArgumentError

State = dict[str, Tensor]
SCALES = "weight_scale_inv"
FIELDS = ("weight", SCALES, "bias")

_SCALE_NAME = re.compile(r"scale|zero_?point|zeros$|absmax|^SCB$|^weight_offset$")
# Scales that were calibrated for activations or a KV cache. A layer finds its input's own.
# But the weight has been divided by a scale that smooths the input.
_ACTIVATION_NAME = re.compile(
    r"(?!.*(pre_quant|smooth))(input|output|act|activation|[qkv]|kv|prob)_|scale_input$"
)


def is_fp8(weight: Tensor) -> bool:
    """Of any kind, even one that the kernels do not take."""
    return dtype_name(weight.dtype).startswith("float8_")


def quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """With the bits that the kernel gives, but on any device."""
    if weight.ndim == 3:
        # One group at a time bounds the FP32 temporaries.
        groups = [quantize_weight(matrix) for matrix in weight]
        return torch.stack([data for data, _ in groups]), torch.stack([s for _, s in groups])
    data, scales = reference_quantize(weight.detach(), WEIGHT_SCALING)
    return data.contiguous(), scales


def check_scales(prefix: str, weight: Tensor, scales: Tensor | None) -> Tensor:
    if scales is not None and not scales.is_floating_point():
        dtype = dtype_name(scales.dtype)
        raise ArgumentError(
            f"{prefix}{SCALES} is {dtype}, but must hold floats; {advice_for_scales(SCALES, dtype)}"
        )
    shape = scale_shape(weight.shape, WEIGHT_SCALING)
    if scales is None or scales.shape != shape:
        found = "missing" if scales is None else f"of shape {list(scales.shape)}"
        raise ArgumentError(
            f"{prefix}weight is FP8, but {prefix}{SCALES} is {found}; load it together with floats "
            f"of shape {list(shape)}, one for each 128x128 block, or dequantise it first"
        )
    return scales


def scale_names(fields: Iterable[str]) -> list[str]:
    """Those among a layer's tensors that its weight's values depend on, in the usual formats."""
    return [x for x in fields if _SCALE_NAME.search(x) and not _ACTIVATION_NAME.match(x)]


def find_scales(prefix: str, state: State) -> Tensor | None:
    """The scales among a layer's tensors, if any. Refuses those that it could not apply."""
    for name in scale_names(state):
        if name != SCALES:
            raise ArgumentError(
                f"{prefix}{name} belongs to a quantised weight, but a layer reads only {SCALES}; "
                "give it that name if it multiplies each 128x128 block of an FP8 weight, or else "
                "dequantise the weight, fold any smoothing of its input into its columns, and pass "
                "it alone"
            )
    weight, scales = state.get("weight"), state.get(SCALES)
    if weight is None:
        return scales
    if scales is None:
        if weight.dtype in (torch.int8, torch.uint8):
            raise ArgumentError(
                f"{prefix}weight is {dtype_name(weight.dtype)}, so it is quantised, but has no "
                "scales beside it; dequantise it with its scales, and pass the result"
            )
        return None
    if is_fp8(weight):
        return check_scales(prefix, weight, scales)
    # Nothing in the tensors says which of these is so, and a wrong guess is off by the scales.
    if weight.is_floating_point():
        advice = (
            "if it holds FP8 values that were widened, pass weight.to(torch.float8_e4m3fn) or the "
            "type that they had, and if it has been multiplied by the scales, pass it alone"
        )
    else:
        advice = (
            "if it holds FP8's bytes, pass weight.view(torch.float8_e4m3fn) or the type that they "
            "had, and if it holds integers, multiply them by their scales and pass the result alone"
        )
    raise ArgumentError(
        f"{prefix}weight is {dtype_name(weight.dtype)}, but {prefix}{SCALES} goes with an FP8 "
        f"weight; {advice}"
    )


def split_key(key: str) -> tuple[str, str]:
    """The name of a tensor's layer, and its name within it, such as "bias" or "weight.absmax"."""
    layer, _, field = key.rpartition(".")
    parent, _, child = layer.rpartition(".")
    if (child == "weight" or child.endswith(("quantizer", "fake_quant"))) and field not in FIELDS:
        return parent, f"{child}.{field}"
    return layer, field


def checked_state(name: str, tensors: State) -> State:
    """What a layer loads of the tensors that are stored under `name`."""
    prefix = name and f"{name}."
    scales, weight = find_scales(prefix, tensors), tensors["weight"]
    if weight.ndim < 2:
        raise ArgumentError(f"{prefix}weight is not a matrix; name a linear layer")
    if dtype_name(weight.dtype) in FP8_TYPES:
        check_scales(prefix, weight, scales)
    return {field: tensors[field] for field in FIELDS if field in tensors}


def stack(states: Sequence[State]) -> State:
    """The state of a grouped layer, from that of each group."""
    _check_alike(states, -2)
    return {field: torch.stack([state[field] for state in states]) for field in states[0]}


def join(states: Sequence[State]) -> State:
    """The state of one layer that has the output features of each in turn."""
    _check_alike(states, -1)
    if SCALES in states[0] and any(
        state["weight"].shape[-2] % SCALE_BLOCK_HEIGHT for state in states[:-1]
    ):
        raise ArgumentError(
            f"names are of FP8 layers whose output features are no multiple of "
            f"{SCALE_BLOCK_HEIGHT}, so their scales cannot be joined; load them one by one"
        )
    return {
        field: torch.cat([state[field] for state in states], -1 if field == "bias" else -2)
        for field in states[0]
    }


def _check_alike(states: Sequence[State], first_dimension: int) -> None:
    kinds = {(*s, s["weight"].dtype, s["weight"].shape[first_dimension:]) for s in states}
    if len(kinds) != 1:
        raise ArgumentError(
            "the layers differ in size, type or bias, or there are none; pass layers of one kind"
        )
