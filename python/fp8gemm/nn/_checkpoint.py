"""What a checkpoint holds of a layer, and the names that it goes by."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from fp8gemm._ir.dtypes import dtype_name
from fp8gemm._ir.packing import Packing, read_packing

State = dict[str, Tensor]
SCALES = "weight_scale_inv"
INPUT_SCALE = "input_scale"
# A layer's own parameters.
FIELDS = ("weight", SCALES, "bias", INPUT_SCALE)

# What the formats call them. "qweight" is known only to be refused by name.
WEIGHT_NAMES = ("weight", "weight_packed", "weight_blocks", "qweight")
SCALE_NAMES = (SCALES, "weight_scale", "weight_scales", "scale")
INPUT_SCALE_NAMES = (INPUT_SCALE, "activation_scale")
# ComfyUI describes a layer's format in this tensor.
COMFY_FORMAT = "comfy_quant"
# Whether the gate's rows come first, in a model that interleaves them with the up's.
IS_SORTED = "is_sorted"
KNOWN_NAMES = (
    *WEIGHT_NAMES,
    *SCALE_NAMES,
    *INPUT_SCALE_NAMES,
    "weight_shape",
    "bias",
    COMFY_FORMAT,
    IS_SORTED,
)

# How any quantised weight becomes one that a layer takes.
DEQUANTISE = (
    "dequantise the weight, fold any smoothing of its input into its columns, and pass it alone"
)

_SCALE_NAME = re.compile(
    r"scale|scaling_factor|zero_?point|zeros$|absmax|g_idx$|^SCB$|^weight_offset$"
)
# Scales that were calibrated for activations or a KV cache, which the weight does not depend on.
# But it has been divided by a scale that smooths the input.
_ACTIVATION_NAME = re.compile(
    r"(?!.*(pre_quant|smooth))(input|output|act|activation|[qkv]|kv|prob)_|scale_input$"
)


class Stored(NamedTuple):
    """A layer's tensors, with each format in one form, whatever its names and types were.

    FP8 scales have their scaling's full shape. The two 4-bit formats are [..., N, K/2] bytes, with
    INT4 offset by 8. "packed" is either of them after `pack_weights`.
    """

    format: Literal["plain", "fp8", "mxfp4", "int4", "packed"]
    weight: Tensor
    scales: Tensor | None = None
    bias: Tensor | None = None
    # One for each matrix.
    input_scale: Tensor | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """[..., N, K], however many weights an element holds."""
        *rows, columns = self.weight.shape
        return (*rows, columns * {"mxfp4": 2, "int4": 2, "packed": 8}.get(self.format, 1))

    def to(self, device: torch.device) -> Stored:
        rest = (
            x if x is None else x.to(device) for x in (self.scales, self.bias, self.input_scale)
        )
        return Stored(self.format, self.weight.to(device), *rest)

    def state(self) -> State:
        # PyTorch cannot shard a parameter that has no dimensions.
        input_scale = None if self.input_scale is None else self.input_scale.flatten()
        tensors = zip(FIELDS, (self.weight, self.scales, self.bias, input_scale), strict=True)
        return {field: x for field, x in tensors if x is not None}


def is_fp8(weight: Tensor) -> bool:
    """Of any kind, even one that the kernels do not take."""
    return dtype_name(weight.dtype).startswith("float8_")


def is_packed(weight: Tensor) -> bool:
    """Whether a frozen layer's weight came from `pack_weights`."""
    return weight.dtype == torch.int32


def packing_of(weight: Tensor, scales: Tensor) -> Packing | None:
    return read_packing(
        tuple(weight.shape), dtype_name(weight.dtype), tuple(scales.shape), dtype_name(scales.dtype)
    )


def scale_names(fields: Iterable[str]) -> list[str]:
    """Those among a layer's tensors that its weight's values depend on, in the usual formats."""
    return [x for x in fields if _SCALE_NAME.search(x) and not _ACTIVATION_NAME.match(x)]


def split_key(key: str) -> tuple[str, str]:
    """The name of a tensor's layer, and its name within it, such as "bias" or "weight.absmax"."""
    layer, _, field = key.rpartition(".")
    parent, _, child = layer.rpartition(".")
    is_part = child == "weight" or child.endswith(("quantizer", "fake_quant"))
    if is_part and field not in ("weight", SCALES, "bias"):
        return parent, f"{child}.{field}"
    return layer, field


def fused_fields(stem: str, names: Iterable[str]) -> dict[str, str]:
    """By what a layer would call it, the name of each tensor of a projection of fused experts.

    They have no module of their own, so "down_proj_scale_inv" is the scales of "down_proj".
    """
    fields = {}
    for name in names:
        if name == stem:
            fields["weight"] = name
        elif name.startswith(f"{stem}."):
            fields[name.removeprefix(f"{stem}.")] = name
        elif name.startswith(f"{stem}_"):
            rest = name.removeprefix(f"{stem}_")
            is_of_weight = rest.startswith(("scale", "blocks", "packed"))
            fields[f"weight_{rest}" if is_of_weight else rest] = name
    return fields
