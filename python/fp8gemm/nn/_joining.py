"""Makes one layer of several, and reorders its rows, without changing a weight's value."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from fp8gemm._ir.shapes import SCALE_BLOCKS
from fp8gemm._torch.quantization import unpack_weights
from fp8gemm.errors import ArgumentError
from fp8gemm.nn._blocks import repeat, scaling_of
from fp8gemm.nn._checkpoint import Stored

_HEIGHTS = sorted({height for height, _ in SCALE_BLOCKS.values() if height}, reverse=True)


def stack(groups: Sequence[Stored]) -> Stored:
    """A grouped layer, from each of its groups."""
    _check_alike(
        groups, lambda x: [(y.shape, y.dtype) for y in (x.weight, x.scales) if y is not None]
    )
    fields = [_present(tensors) for tensors in zip(*(x[1:] for x in groups), strict=True)]
    weights, *rest = fields
    return Stored(
        groups[0].format, torch.stack(weights), *(torch.stack(x) if x else None for x in rest)
    )


def join(parts: Sequence[Stored]) -> Stored:
    """One layer that has the output features of each in turn."""
    if len(parts) == 1:
        return parts[0]
    parts = [_unpacked(x) for x in parts]
    _check_alike(parts, lambda x: (x.shape[:-2], x.shape[-1], x.weight.dtype))
    scales = _present([x.scales for x in parts])
    if parts[0].format == "fp8":
        scales = _in_common_blocks([x.shape for x in parts], scales)
    else:
        _check_alike(parts, lambda x: x.scales is None or x.scales.shape[-1])
    if len({x.dtype for x in scales}) > 1:
        scales = [x.float() for x in scales]
    biases, input_scales = (
        _present([x.bias for x in parts]),
        _present([x.input_scale for x in parts]),
    )
    return Stored(
        parts[0].format,
        torch.cat([x.weight for x in parts], -2),
        torch.cat(scales, -2) if scales else None,
        torch.cat(biases, -1) if biases else None,
        # The parts share one input. The largest scale saturates nothing that a part would not.
        torch.stack(input_scales).amax(0) if input_scales else None,
    )


def deinterleave(stored: Stored) -> Stored:
    """The even rows and then the odd ones, which is how a gated activation takes gate and up."""
    stored = _unpacked(stored)
    *_, n, _ = stored.shape
    if n % 2:
        raise ArgumentError(
            f"interleaved is set, but {n} rows are no pairs of gate and up; omit it"
        )
    order = torch.arange(n, device=stored.weight.device).view(-1, 2).T.flatten()
    scales, bias = stored.scales, stored.bias
    if scales is not None and scales.shape[-2] > 1:
        height = SCALE_BLOCKS[scaling_of(stored.shape, scales)][0] if stored.format == "fp8" else 1
        scales = repeat(scales, -2, n, height, 1).index_select(-2, order)
    return stored._replace(
        weight=stored.weight.index_select(-2, order),
        scales=scales,
        bias=None if bias is None else bias.index_select(-1, order),
    )


def tallest_block(lengths: Sequence[int]) -> int:
    """The height of a block of scales that divides them all."""
    return next(x for x in _HEIGHTS if not any(n % x for n in lengths))


def _in_common_blocks(shapes: Sequence[tuple[int, ...]], scales: Sequence[Tensor]) -> list[Tensor]:
    """Repeats each part's scales to the largest block that none of the parts begins inside."""
    blocks = [SCALE_BLOCKS[scaling_of(*pair)] for pair in zip(shapes, scales, strict=True)]
    width = min((width for _, width in blocks if width), default=None)
    lengths = [shape[-2] for shape in shapes[:-1]] + [height for height, _ in blocks if height]
    height = tallest_block(lengths) if width else 1
    return [
        repeat(repeat(part, -2, shape[-2], old[0], height), -1, shape[-1], old[1], width)
        for part, shape, old in zip(scales, shapes, blocks, strict=True)
    ]


def _present(tensors: Sequence[Tensor | None]) -> list[Tensor]:
    return [x for x in tensors if x is not None]


def _check_alike(layers: Sequence[Stored], describe: Callable[[Stored], object]) -> None:
    kinds = [(x.format, x.state().keys(), describe(x)) for x in layers]
    if not kinds or any(kind != kinds[0] for kind in kinds):
        raise ArgumentError(
            "the layers differ in size, type, scales or bias, or there are none; pass layers of "
            "one kind"
        )


def _unpacked(stored: Stored) -> Stored:
    """A layer may have been saved after packing."""
    if stored.format != "packed" or stored.scales is None:
        return stored
    data, scales, format = unpack_weights(stored.weight, stored.scales)
    scales = scales.view(torch.uint8) if format == "mxfp4" else scales
    return stored._replace(format=format, weight=data, scales=scales)
