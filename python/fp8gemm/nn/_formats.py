"""Tells a layer's format from its tensors, or refuses it. docs/checkpoints.md lists the formats."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor

from fp8gemm._dispatch.plan import warn_caller
from fp8gemm._ir.dtypes import advice_for_scales, dtype_name
from fp8gemm._ir.shapes import (
    SCALE_BLOCKS,
    WEIGHT_SCALING,
    ceil_div,
    could_be_transposed_rows,
    is_narrow,
    scale_shape,
)
from fp8gemm.errors import ArgumentError, ScalingWarning
from fp8gemm.nn import _four_bit
from fp8gemm.nn._blocks import E8M0, find_scaling
from fp8gemm.nn._checkpoint import (
    COMFY_FORMAT,
    DEQUANTISE,
    INPUT_SCALE_NAMES,
    SCALE_NAMES,
    SCALES,
    WEIGHT_NAMES,
    State,
    Stored,
    is_fp8,
    scale_names,
)
from fp8gemm.nn._config import Config
from fp8gemm.nn._plausibility import check_is_not_foreign, warn_if_widened

# Tensors that give away a format that we lack, the most telling first.
_FOREIGN = {
    r"^qweight$|^qzeros$": "AWQ or GPTQ",
    r"absmax|^SCB$": "bitsandbytes",
    r"pre_quant|smooth": "AWQ or SmoothQuant",
    r"g_idx$": "with reordered groups",
    r"zero_?point|zeros$|^weight_offset$": "asymmetric",
}


def recognise(prefix: str, tensors: State, config: Config, k: int | None = None) -> Stored | None:
    """None if there is no weight. `k` is the number of input features, if that is known."""
    weight_name = next((name for name in WEIGHT_NAMES if name in tensors), None)
    scales_name = find_scales(prefix, tensors)
    if weight_name is None:
        return None
    weight = tensors[weight_name]
    if weight.ndim < 2:
        raise ArgumentError(f"{prefix}{weight_name} is not a matrix; name a linear layer")
    check_is_not_foreign(prefix + weight_name, weight)
    is_float = weight.is_floating_point() and not _four_bit.is_float4(weight)

    if scales_name is None:
        if not is_float:
            raise ArgumentError(
                f"{prefix}{weight_name} is {dtype_name(weight.dtype)}, so it is quantised, but has "
                "no scales beside it; load it in one call with its scales, or dequantise it first"
            )
        stored = Stored("fp8" if is_fp8(weight) else "plain", weight)
        warn_if_widened(prefix + weight_name, weight)
    elif is_fp8(weight):
        if COMFY_FORMAT in tensors and tensors[scales_name].itemsize == 1:
            raise _unsupported(f"{prefix}{scales_name} is in ComfyUI's swizzled order")
        scales = fp8_scales(prefix + scales_name, weight.shape, tensors[scales_name], config)
        stored = Stored("fp8", weight, scales)
    elif is_float:
        # Nothing in the tensors says which of these is so, and a wrong guess is off by the scales.
        raise ArgumentError(
            f"{prefix}{weight_name} is {dtype_name(weight.dtype)}, but {prefix}{scales_name} "
            "belongs to a quantised weight; if it holds FP8 values that were widened, pass "
            "weight.to(torch.float8_e4m3fn) or the type that they had, and if it has been "
            "multiplied by the scales, pass it alone"
        )
    else:
        stored = _four_bit.recognise(prefix, weight_name, scales_name, tensors, config, k)

    # A scale for E5M2 would saturate E4M3. Without one, the layer finds its own.
    is_calibrated = weight.dtype != torch.float8_e5m2 and not config.ignores_input_scales
    if stored.format != "plain" and is_calibrated:
        stored = stored._replace(input_scale=input_scale(prefix, tensors, stored.shape[:-2]))
    return stored._replace(bias=tensors.get("bias"))


def find_scales(prefix: str, tensors: State) -> str | None:
    """The name of the weight's scales, if any. Refuses whatever else its values depend on."""
    names, weights = scale_names(tensors), tensors.keys() & WEIGHT_NAMES
    has_bytes = any(tensors[x].itemsize == 1 and not is_fp8(tensors[x]) for x in weights)
    for name in names:
        if has_bytes and tensors[name].dtype == torch.float8_e4m3fn:
            raise ArgumentError(
                f"{prefix}{name} is E4M3, so this is NVFP4, whose groups of 16 are too short for "
                "Hopper's FP8 instructions; use an MXFP4, INT4 or FP8 release of the model, or "
                + DEQUANTISE
            )
    # A lone number called "scale" could be anything.
    usable = [x for x in names if x in SCALE_NAMES and (x != "scale" or tensors[x].ndim >= 2)]
    others = [name for name in names if name not in usable[:1]]
    for pattern, kind in _FOREIGN.items():
        for name in (*others, *weights):
            if re.search(pattern, name):
                raise _unsupported(f"{prefix}{name} belongs to a quantised weight ({kind})")
    if others:
        raise _unsupported(f"{prefix}{others[0]} belongs to a quantised weight")
    return usable[0] if usable else None


def _unsupported(cause: str) -> ArgumentError:
    return ArgumentError(f"{cause}, in a format that the layers lack; {DEQUANTISE}")


def fp8_scales(name: str, shape: Sequence[int], scales: Tensor, config: Config) -> Tensor:
    """In their full shape, and in FP32 unless the kernels read them as they are."""
    if scales.dtype == torch.uint8:
        scales = scales.view(E8M0)
    if not scales.is_floating_point():
        dtype = dtype_name(scales.dtype)
        raise ArgumentError(
            f"{name} is {dtype}, but must hold floats; {advice_for_scales('scales', dtype)}"
        )
    if scales.ndim == len(shape) + 2 and scales.shape[-3] == scales.shape[-1] == 1:
        # ModelOpt keeps a dimension for the rows and the columns within a block.
        scales = scales.squeeze((-3, -1))
    scaling = find_scaling(shape, scales)
    if scaling is None:
        raise ArgumentError(
            f"{name} is of shape {list(scales.shape)}, which does not fit an FP8 weight of shape "
            f"{list(shape)}; pass floats of shape {list(scale_shape(tuple(shape), WEIGHT_SCALING))}"
            f" for 128x128 blocks, or one for each {', '.join(SCALE_BLOCKS)}, or dequantise it"
        )
    full = scale_shape(tuple(shape), scaling)
    _check_stated_blocks(name, shape[-2:], full[-2:], SCALE_BLOCKS[scaling], config)
    # This name does not imply blocks, as the others do.
    is_doubtful = name.endswith("weight_scale") and not config.blocks
    if is_doubtful and could_be_transposed_rows(shape, scales.shape):
        warn_caller(
            f"{name} is read as {scaling} blocks, but would also fit one scale for each row; "
            f"for the first, call it {SCALES}, and for the second, transpose it",
            ScalingWarning,
        )
    if scales.shape != full:
        whole = scales.numel() == math.prod(full)
        scales = scales.reshape(full) if whole else scales.reshape(()).expand(full).contiguous()
    return scales if scales.dtype == E8M0 and is_narrow(scaling) else scales.float()


def _check_stated_blocks(
    name: str,
    sizes: Sequence[int],
    counts: Sequence[int],
    block: Sequence[int | None],
    config: Config,
) -> None:
    """Two blocks of 96, for one, have as many scales as a block of 128 and a short one."""
    fitting = [x for x in config.blocks if list(map(ceil_div, sizes, x)) == list(counts)]
    if fitting and not any(
        all(count == 1 or x == y for count, x, y in zip(counts, stated, block, strict=True))
        for stated in fitting
    ):
        rows, columns = fitting[0]
        raise _unsupported(f"config.json says that {name} is for blocks of {rows}x{columns}")
    # Fused experts may have blocks for the gate's rows and for the up's apart.
    in_halves = [(2 * ceil_div(sizes[0], 2 * x), ceil_div(sizes[1], y)) for x, y in config.blocks]
    if config.blocks and not fitting and None not in block and tuple(counts) not in in_halves:
        rows, columns = min(config.blocks)
        warnings.warn(
            f"{name} is read as blocks of {block[0]}x{block[1]}, but config.json says "
            f"{rows}x{columns}; if the weight was cut from a larger one, cut its scales too",
            ScalingWarning,
            stacklevel=1,
        )


def input_scale(prefix: str, tensors: State, groups: Sequence[int]) -> Tensor | None:
    """The static scale of each matrix's input, if there is one."""
    name = next((name for name in INPUT_SCALE_NAMES if name in tensors), None)
    if name is None:
        return None
    scale, count = tensors[name], math.prod(groups)
    fits = scale.is_floating_point() and scale.numel() in (1, count)
    if not fits or not (scale.is_meta or (scale.float().isfinite() & (scale.float() > 0)).all()):
        raise ArgumentError(
            f"{prefix}{name} must be a positive float for each matrix, but is not; give "
            "load_state_dict the other tensors, and the layer scales its input as it runs"
        )
    return scale.float().flatten().expand(count).reshape(tuple(groups)).contiguous()


def require_scales(prefix: str, stored: Stored) -> Stored:
    if stored.format == "fp8" and stored.scales is None:
        raise ArgumentError(
            f"{prefix}weight is FP8, but {prefix}{SCALES} is missing; load it together with its "
            "scales, or dequantise it first"
        )
    return stored
