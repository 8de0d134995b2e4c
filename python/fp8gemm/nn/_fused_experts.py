"""The projections of experts that are stored as one tensor, as transformers has them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from fp8gemm._dispatch.plan import warn_caller
from fp8gemm._ir.shapes import SCALE_BLOCKS, Scaling
from fp8gemm.errors import ArgumentError, ScalingWarning
from fp8gemm.nn._blocks import find_scaling, repeat
from fp8gemm.nn._checkpoint import IS_SORTED, State, Stored, is_fp8
from fp8gemm.nn._config import Config
from fp8gemm.nn._formats import find_scales, recognise
from fp8gemm.nn._joining import deinterleave, join, tallest_block

GATE_UP, DOWN = "gate_up_proj", "down_proj"
# What models call a layer that may join gate and up, and one that joins attention's projections.
_HALVES_NAME = re.compile(
    r"(gate_?(and_)?up|up_gate|w1[23]|fc1|input_linear|\bwi\b|h_to_4h)\w*$", re.IGNORECASE
)
_QKV_NAME = re.compile(r"(qkv|query_key_value)\w*$", re.IGNORECASE)


def recognise_fused(
    name: str, tensors: State, config: Config, k: int | None = None, interleaved: bool | None = None
) -> Stored | None:
    """As `recognise`, of tensors that `fused_fields` has named. Gate rows come before up rows."""
    prefix, is_gated = f"{name}: ", name.rpartition(".")[2] == GATE_UP
    if interleaved is None:
        interleaved = is_gated and _alternates(name, tensors, config)
    if IS_SORTED in tensors and "bias" in tensors and not _alternates(name, tensors, config):
        # Only the weight's rows have been sorted.
        tensors = tensors | {"bias": gate_first(tensors["bias"])}
    if is_gated and not interleaved and (halves := _halves(prefix, tensors, config)):
        return join([x for half in halves if (x := recognise(prefix, half, config, k))])
    stored = recognise(prefix, tensors, config, k)
    return deinterleave(stored) if stored and interleaved else stored


def gate_first(x: Tensor) -> Tensor:
    """From features that alternate between gate and up."""
    return torch.cat([x[..., ::2], x[..., 1::2]], -1)


def _alternates(name: str, tensors: State, config: Config) -> bool:
    """Whether the stored rows alternate between gate and up, as gpt-oss's do."""
    if IS_SORTED in tensors:
        return not (tensors[IS_SORTED].is_meta or tensors[IS_SORTED])
    if "weight_blocks" in tensors:
        return True
    if config.interleaves and "weight" in tensors and is_fp8(tensors["weight"]):
        raise ArgumentError(
            f"{name} is FP8, and its gate and up rows could alternate, as the model's do, or be "
            f"sorted but for the bias, as frozen experts save them; add {name}_{IS_SORTED}, as "
            "torch.tensor(False) for the first and torch.tensor(True) for the second"
        )
    return config.interleaves


def _halves(prefix: str, tensors: State, config: Config) -> list[State]:
    """The gate's tensors and the up's, if the scales show that they were quantised apart."""
    weight, name = tensors.get("weight"), find_scales(prefix, tensors)
    if weight is None or name is None:
        return []
    scales = tensors[name]
    whole, apart = _readings(weight, scales)
    if whole and apart and not config.has_halves:
        raise ArgumentError(
            f"{prefix}{name} fits both {whole} blocks over all {weight.shape[-2]} rows, and "
            f"{apart} blocks over the gate's and the up's apart; repeat the scales to one for each "
            "row, in the way that they were made, and give them to load_state_dict"
        )
    if not apart:
        return []
    split = {"weight": weight.chunk(2, -2), name: scales.chunk(2, -2)}
    if "bias" in tensors:
        split["bias"] = tensors["bias"].chunk(2, -1)
    return [tensors | {field: pair[i] for field, pair in split.items()} for i in range(2)]


def _readings(weight: Tensor, scales: Tensor) -> tuple[Scaling | None, Scaling | None]:
    """The blocks over all rows, and those over each half if they give other values."""
    if not is_fp8(weight) or scales.ndim != weight.ndim:
        return None, None
    *groups, n, k = weight.shape
    if n % 2 or scales.shape[-2] % 2:
        return None, None
    apart = find_scaling((*groups, n // 2, k), scales.chunk(2, -2)[0])
    whole = find_scaling(weight.shape, scales)
    # Where the blocks divide a half, both readings are the same.
    if whole and n // 2 % (SCALE_BLOCKS[whole][0] or n) == 0:
        return whole, None
    return whole, apart


def warn_of_halves(name: str, weight: Tensor, scales: Tensor | None) -> None:
    """Of a weight that joins gate and up."""
    whole, apart = (None, None) if scales is None else _readings(weight, scales)
    if whole and apart:
        _warn_of_parts(name, whole, "gate and up halves")


def _warn_of_parts(name: str, whole: Scaling, parts: str) -> None:
    warn_caller(
        f"the scales of {name} are read as {whole} blocks over all of its rows, but would "
        f"also fit {parts} that were quantised apart; load those by their own names, or repeat "
        "the scales to one for each row, in the way that they were made",
        ScalingWarning,
    )


def warn_if_named_as_joined(name: str, weight: Tensor, scales: Tensor | None) -> None:
    """The shapes alone would cast doubt on too many layers that have one part."""
    name = name.removesuffix(".")
    if _HALVES_NAME.search(name):
        warn_of_halves(name, weight, scales)
    elif _QKV_NAME.search(name) and scales is not None and is_fp8(weight):
        whole = find_scaling(weight.shape, scales)
        # The parts' sizes are unknown. With no short block, each would have been whole too.
        if whole and scales.shape[-2] >= 3 and weight.shape[-2] % (SCALE_BLOCKS[whole][0] or 1):
            _warn_of_parts(name, whole, "query, key and value parts")


def unambiguous_scales(weight: Tensor, scales: Tensor) -> Tensor:
    """Those over all of gate and up, repeated if need be so that they cannot pass for halves'."""
    whole, apart = _readings(weight, scales)
    if not (whole and apart):
        return scales
    n = weight.shape[-2]
    return repeat(scales, -2, n, SCALE_BLOCKS[whole][0], tallest_block([n // 2]))


def check_orientation(name: str, gate_up: Sequence[int], down: Sequence[int]) -> None:
    """Some models store [G, K, N] under the same names. Only the two shapes together show it."""
    if len(gate_up) == len(down) == 3 and tuple(gate_up[1:]) == (down[2], 2 * down[1]):
        raise ArgumentError(
            f"{name} is stored as [G, K, N], to judge by the shapes of {GATE_UP} and {DOWN}, but "
            'a layer takes [G, N, K]; give load_state_dict its .mT as "weight", and that of any '
            'scales as "weight_scale_inv"; where gate and up alternate, as in gpt-oss, put the '
            f"even output features of {GATE_UP} and of its bias before the odd ones"
        )


def warn_if_square(name: str, tensors: State) -> None:
    """Of a projection that comes without the other, whose shape would show its orientation."""
    weight = tensors.get("weight")
    if (
        weight is not None
        and weight.is_floating_point()
        and weight.shape[-2:-1] == weight.shape[-1:]
    ):
        warn_caller(
            f"{name} is read as [G, N, K], but is square, and models such as gpt-oss store "
            "[G, K, N]; if it is that, pass its .mT and that of any scales, to a grouped layer as "
            '"weight" and "weight_scale_inv"',
            ScalingWarning,
        )
