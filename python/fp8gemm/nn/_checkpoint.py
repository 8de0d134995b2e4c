"""Weights as checkpoints store them: `weight`, with `weight_scale_inv` if it is FP8."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from torch import Tensor

from fp8gemm._ir.dtypes import FP8_TYPES, dtype_name
from fp8gemm._ir.shapes import SCALE_BLOCK_HEIGHT, WEIGHT_SCALING, scale_shape
from fp8gemm._torch.quantization import reference_quantize
from fp8gemm.errors import ArgumentError

State = dict[str, Tensor]
SCALES = "weight_scale_inv"
_FIELDS = ("weight", SCALES, "bias")


def is_fp8(weight: Tensor) -> bool:
    return dtype_name(weight.dtype) in FP8_TYPES


def quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """With the bits that the kernel gives, but on any device."""
    if weight.ndim == 3:
        # One group at a time bounds the FP32 temporaries.
        groups = [quantize_weight(matrix) for matrix in weight]
        return torch.stack([data for data, _ in groups]), torch.stack([s for _, s in groups])
    data, scales = reference_quantize(weight.detach(), WEIGHT_SCALING)
    return data.contiguous(), scales


def check_scales(name: str, weight: Tensor, scales: Tensor | None) -> Tensor:
    shape = scale_shape(weight.shape, WEIGHT_SCALING)
    if scales is None or scales.shape != shape or not scales.is_floating_point():
        found = "missing" if scales is None else f"{scales.dtype} of shape {list(scales.shape)}"
        raise ArgumentError(
            f"{name}weight is FP8, but {name}{SCALES} is {found}; load it together with floats "
            f"of shape {list(shape)}, one for each 128x128 block"
        )
    return scales


def read_layers(path: str | os.PathLike[str], layers: Sequence[Sequence[str]]) -> list[State]:
    """For each sequence of names, the state of those layers with their output features joined.

    `path` is a safetensors file, or a folder of them. Only the named tensors are read.
    """
    wanted = {_key(name, field) for names in layers for name in names for field in _FIELDS}
    tensors = _read_tensors(Path(path), wanted)

    def state_of(name: str) -> State:
        if _key(name, "weight") not in tensors:
            raise ArgumentError(f"{path} has no {_key(name, 'weight')}; pass the name of a layer")
        state = {f: tensors[_key(name, f)] for f in _FIELDS if _key(name, f) in tensors}
        if state["weight"].ndim < 2:
            raise ArgumentError(f"{_key(name, 'weight')} is not a matrix; name a linear layer")
        if is_fp8(state["weight"]):
            check_scales(_key(name, ""), state["weight"], state.get(SCALES))
        return state

    return [_join([state_of(name) for name in names]) for names in layers]


def stack(states: Sequence[State]) -> State:
    """The state of a grouped layer, from that of each group."""
    _check_alike(states, -2)
    return {field: torch.stack([state[field] for state in states]) for field in states[0]}


def _join(states: Sequence[State]) -> State:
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


def _key(name: str, field: str) -> str:
    return f"{name}.{field}" if name else field


def _read_tensors(path: Path, wanted: Collection[str]) -> State:
    try:
        from safetensors import SafetensorError, safe_open
    except ImportError:
        raise ImportError("reading a checkpoint needs `pip install safetensors`") from None
    tensors: State = {}
    for file in sorted(path.glob("*.safetensors")) if path.is_dir() else [path]:
        try:
            with safe_open(file, "pt") as shard:
                tensors |= {key: shard.get_tensor(key) for key in shard.keys() if key in wanted}  # noqa: SIM118
        except SafetensorError as error:
            raise ArgumentError(f"{file} is damaged ({error}); pass a safetensors file") from None
    return tensors
