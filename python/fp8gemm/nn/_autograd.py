"""The three matmuls of a linear layer, dense or grouped. None of this waits for the GPU.

Each operand is quantised along the dimension that its matmul sums over: activations and gradients
in 1x128 blocks, and master weights in 128x128 blocks.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.autograd import forward_ad

import fp8gemm
from fp8gemm._ir.shapes import K_GROUP_ALIGNMENT, SCALE_BLOCKS, WEIGHT_SCALING
from fp8gemm.errors import ArgumentError
from fp8gemm.nn._weight_cache import find_cached
from fp8gemm.nn._weights import dequantize_weight, stated_scaling

_Quantized = tuple[Tensor, Tensor]


def linear(
    x: Tensor,
    weight: Tensor,
    scales: Tensor | None,
    bias: Tensor | None,
    ends: Tensor | None,
    out_dtype: torch.dtype,
    input_scale: Tensor | None = None,
) -> Tensor:
    """`weight` is frozen if it has `scales`, and is [G, N, K] if there are `ends` of groups."""
    # An exported graph would hold the ops of `_Linear.forward`, and no way back through them.
    run = torch.ops.fp8gemm.linear if torch.compiler.is_exporting() else _differentiable
    return cast(Tensor, run(x, weight, scales, bias, ends, out_dtype, input_scale))


def output_type(x: Tensor) -> torch.dtype:
    kind = x.device.type
    autocasts = kind != "meta" and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if autocasts else x.dtype


def _differentiable(
    x: Tensor,
    weight: Tensor,
    scales: Tensor | None,
    bias: Tensor | None,
    ends: Tensor | None,
    out_dtype: torch.dtype,
    input_scale: Tensor | None = None,
) -> Tensor:
    if forward_ad._current_level >= 0:
        _refuse_tangents(x, weight, scales, bias)
    learns = x.requires_grad or weight.requires_grad or (bias is not None and bias.requires_grad)
    if learns and torch.is_grad_enabled():
        if torch._C._are_functorch_transforms_active():
            raise ArgumentError(
                "an FP8 layer cannot be transformed, as under torch.func; call it on the whole "
                "batch, and use backward()"
            )
        if input_scale is not None:
            # An element that saturates has no effect on the output.
            limit = _spread(input_scale, ends, x.shape[0]) * torch.finfo(torch.float8_e4m3fn).max
            x = torch.where(x.float().abs() > limit, x.detach(), x)
        y: Tensor = _Linear.apply(x, weight, scales, bias, ends, out_dtype, input_scale)  # type: ignore[no-untyped-call, unused-ignore]
        return y
    a, b = _quantize_input(x, ends, input_scale), _quantize_weight(weight, scales)
    return _multiply(a, b, ends, bias=bias, out_dtype=out_dtype)


_library: Any = torch.library.Library("fp8gemm", "FRAGMENT")  # type: ignore[no-untyped-call]
_library.define(
    "linear(Tensor x, Tensor weight, Tensor? scales, Tensor? bias, Tensor? ends, "
    "ScalarType out_dtype, Tensor? input_scale=None) -> Tensor"
)
_library.impl("linear", _differentiable, "CompositeImplicitAutograd")


def _refuse_tangents(*tensors: Tensor | None) -> None:
    duals = [forward_ad.unpack_dual(x) for x in tensors if x is not None]  # type: ignore[no-untyped-call]
    if any(dual.tangent is not None for dual in duals):
        raise ArgumentError(
            "a tensor carries a tangent, but an FP8 layer has no forward-mode derivative; "
            "use backward(), or an nn.Linear here"
        )


def _quantize_input(x: Tensor, ends: Tensor | None, input_scale: Tensor | None) -> _Quantized:
    if input_scale is None:
        return cast(_Quantized, fp8gemm.quantize(x, dependent_launch=True))
    scale = _spread(input_scale, ends, x.shape[0])
    return cast(_Quantized, fp8gemm.quantize(x, "tensor" if ends is None else "row", scale=scale))


def _quantize_weight(weight: Tensor, scales: Tensor | None, transpose: bool = False) -> _Quantized:
    if scales is not None:
        return _transposed(weight, scales) if transpose else (weight, scales)
    if both := find_cached(weight):
        return cast(_Quantized, both[2:] if transpose else both[:2])
    return cast(_Quantized, fp8gemm.quantize(weight, WEIGHT_SCALING, transpose=transpose))


def _is_no_larger(weight: Tensor, x: Tensor) -> bool:
    """Without making a traced graph depend on the number of tokens."""
    # It is slow to import.
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return statically_known_true(weight.numel() <= x.numel())


def _spread(input_scale: Tensor, ends: Tensor | None, m: int) -> Tensor:
    """A dense layer's one scale, or [M, 1] with that of each row's group."""
    if ends is None:
        return input_scale.detach()
    rows = torch.arange(m, dtype=torch.int32, device=ends.device)
    groups = torch.searchsorted(_spans(ends, m)[1], rows, right=True).clamp_max(len(ends) - 1)
    return input_scale.detach()[groups].unsqueeze(1)


def _transposed(weight: Tensor, scales: Tensor) -> _Quantized:
    """A frozen weight as the input's gradient needs it, which sums over the output features."""
    scaling = stated_scaling(weight, scales)
    if scaling is not None and SCALE_BLOCKS[scaling][0] != 1:
        return weight.mT.contiguous(), scales.mT
    # A scale for each row would vary within the tensor core's sum. With new scales that are powers
    # of two, a weight whose own are such is not rounded again.
    if weight.ndim == 3:
        # One group at a time bounds the FP32 temporaries.
        groups = [_requantized(weight[g], scales[g]) for g in range(len(weight))]
        return torch.stack([data for data, _ in groups]), torch.stack([s for _, s in groups])
    return _requantized(weight, scales)


def _requantized(weight: Tensor, scales: Tensor) -> _Quantized:
    values = dequantize_weight(weight, scales)
    return cast(_Quantized, fp8gemm.quantize(values, transpose=True, power_of_two=True))


def _multiply(a: _Quantized, b: _Quantized, ends: Tensor | None, **options: Any) -> Tensor:
    options |= {"b_scaling": stated_scaling(*b), "dependent_launch": True}
    if ends is None:
        return cast(Tensor, fp8gemm.matmul(*a, *b, **options))
    return cast(Tensor, fp8gemm.grouped_matmul(*a, *b, ends, grouping="offsets", **options))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        scales: Tensor | None,
        bias: Tensor | None,
        ends: Tensor | None,
        out_dtype: torch.dtype,
        input_scale: Tensor | None,
    ) -> Tensor:
        rows = sizes = None
        # Of x, only this FP8 copy is kept for the backward pass.
        x_t: Sequence[Tensor | None] = None, None
        if ctx.needs_input_grad[1] and ends is None and input_scale is None:
            both = fp8gemm.quantize_both(x, dependent_launch=True)
            a, x_t = both[:2], both[2:]
        else:
            a = _quantize_input(x, ends, input_scale)
            if ctx.needs_input_grad[1]:
                if ends is not None:
                    rows, sizes = _pad_groups(ends, x.shape[0])
                x_t = fp8gemm.quantize(x, transpose=True, gather=rows)
        # So is one of the weight, if both are no more than nn.Linear would keep.
        weight_t: Sequence[Tensor | None] = None, None
        if all(ctx.needs_input_grad[:2]) and scales is None and _is_no_larger(weight, x):
            kept = find_cached(weight) or fp8gemm.quantize_both(weight, WEIGHT_SCALING)
            b, weight_t = (kept[0], kept[1]), kept[2:]
        else:
            b = _quantize_weight(weight, scales)
        ctx.save_for_backward(weight, scales, ends, rows, sizes, *x_t, *weight_t)
        ctx.x_dtype = x.dtype
        return _multiply(a, b, ends, bias=bias, out_dtype=out_dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise ArgumentError(
                "create_graph is set, but an FP8 layer has no second derivative; "
                "omit it, or use an nn.Linear here"
            )
        if forward_ad._current_level >= 0:
            _refuse_tangents(dy)
        weight, scales, ends, rows, sizes, x_data, x_scales, *weight_t = ctx.saved_tensors
        dx = dw = dbias = both = None
        # Such scales add no rounding of their own, so the gradient of a sum is exact.
        rounding: dict[str, Any] = {"power_of_two": True, "dependent_launch": True}
        if all(ctx.needs_input_grad[:2]) and ends is None:
            both = fp8gemm.quantize_both(dy, **rounding)
        if ctx.needs_input_grad[0]:
            b = weight_t[0], weight_t[1]
            if b[0] is None:
                b = _quantize_weight(weight, scales, transpose=True)
            a = both[:2] if both else fp8gemm.quantize(dy, **rounding)
            dx = _multiply(a, b, ends, out_dtype=ctx.x_dtype)
        if ctx.needs_input_grad[1]:
            a = both[2:] if both else fp8gemm.quantize(dy, transpose=True, gather=rows, **rounding)
            operands = a[0], a[1], x_data, x_scales
            options: dict[str, Any] = {"b_scaling": "1x128", "out_dtype": weight.dtype}
            if ends is None:
                dw = fp8gemm.matmul(*operands, dynamic_k=True, **options)
            else:
                dw = fp8gemm.grouped_matmul(*operands, sizes, grouping="k_grouped", **options)
        if ctx.needs_input_grad[3]:
            dbias = dy.sum(0, dtype=torch.float32) if ends is None else _sum_groups(dy, ends)
        return dx, dw, None, dbias, None, None, None


def _spans(ends: Tensor, m: int) -> tuple[Tensor, Tensor]:
    """The start and end of each group, with nonsense clamped as the kernels clamp it."""
    ends = ends.cummax(0).values.clamp(0, m)
    return torch.nn.functional.pad(ends[:-1], (1, 0)), ends


def _pad_groups(ends: Tensor, m: int) -> tuple[Tensor, Tensor]:
    """Lays the groups out in whole blocks, as a sum over each group's rows needs.

    Returns the source of each row, or -1 for padding, and the padded size of each group.
    """
    starts, ends = _spans(ends, m)
    count = ends.shape[0]
    sizes = ends - starts + (starts - ends) % K_GROUP_ALIGNMENT
    padded_ends = sizes.cumsum(0, dtype=torch.int32)
    # The most blocks that any routing needs.
    blocks = (m + count * (K_GROUP_ALIGNMENT - 1)) // K_GROUP_ALIGNMENT
    places = torch.arange(blocks * K_GROUP_ALIGNMENT, dtype=torch.int32, device=ends.device)
    groups = torch.searchsorted(padded_ends, places, right=True).clamp_max(count - 1)
    sources = places + (starts + sizes - padded_ends)[groups]
    return torch.where(sources < ends[groups], sources, -1), sizes


def _sum_groups(dy: Tensor, ends: Tensor) -> Tensor:
    """In FP32, and not by a scatter, whose atomics would add in a varying order."""
    starts, ends = _spans(ends, dy.shape[0])
    return torch.segment_reduce(dy.float(), "sum", offsets=torch.cat([starts[:1], ends]))
