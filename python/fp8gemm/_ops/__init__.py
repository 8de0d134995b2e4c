"""The public ops. The modules of this folder check their arguments and plan their launches."""

from __future__ import annotations

import sys
from typing import Any

from fp8gemm._interop.keywords import check_number, check_scale_number
from fp8gemm._interop.layout import Tensor
from fp8gemm._interop.scalars import new_scalar_beside, scalar_beside
from fp8gemm._interop.torch_tensors import is_torch_tensor
from fp8gemm._ir.dtypes import dtype_name
from fp8gemm._ir.epilogue import Activation
from fp8gemm._ir.experts import ExpertPath
from fp8gemm._ir.packing import WeightFormat
from fp8gemm._ir.problem import Schedule, schedule_attribute
from fp8gemm._ir.shapes import MIN_AMAX, Grouping, Scaling
from fp8gemm._ops.matmul_planner import DENSE, GROUPED
from fp8gemm._ops.moe_planner import MOE
from fp8gemm._ops.pack_planner import PACK_WEIGHTS, check_rows_are_held
from fp8gemm._ops.quantize_planner import QUANTIZE, QUANTIZE_BOTH
from fp8gemm._torch.tracing import traceable


@traceable
def matmul(
    a: Tensor,
    a_scales: Tensor,
    b: Tensor,
    b_scales: Tensor,
    *,
    out: Tensor | tuple[Tensor, Tensor] | None = None,
    out_dtype: object = None,
    alpha: float | Tensor | None = None,
    bias: Tensor | None = None,
    activation: Activation | None = None,
    clamp: float | None = None,
    row_weights: Tensor | None = None,
    residual: Tensor | None = None,
    power_of_two: bool = False,
    a_scaling: Scaling | None = None,
    b_scaling: Scaling | None = None,
    accumulate: bool = False,
    fast_accum: bool = False,
    batch_invariant: bool = False,
    schedule: Schedule | None = None,
    max_sms: int | None = None,
    dependent_launch: bool = False,
    dynamic_k: bool = False,
) -> Any:
    """Computes `(a * a_scales) @ (b * b_scales).T` on the current stream.

    With an `a` of [G, M, K] and a `b` of [G, N, K], it is G such products in one launch. The
    scales, `out`, `row_weights` and `residual` then have G in front, and `alpha` and `bias` may.

    Args:
        a: [M, K], in E4M3 or E5M2.
        a_scales: One for each block of `a`, in FP32, BF16, FP16 or E8M0, with any strides.
        b: [N, K], in E4M3 or E5M2; or 4-bit weights from `pack_weights`.
        b_scales: Likewise, for `b`.
        out: [M, N], or (data, 1x128 scales) if it is FP8. It is allocated if omitted.
        out_dtype: BF16 (the default), FP16, FP32, E4M3 or E5M2.
        alpha: Multiplies the product. This and the next five are applied in this order, in FP32.
        bias: [N], added to each row.
        activation: Under a gated one, `b` and `bias` hold the gate's N/2 rows and then as many up
            rows, and the result is [M, N/2]. "swiglu" is `silu(gate) * up`, "geglu" is
            `gelu_tanh(gate) * up`, and "swiglu_oai" is `gate * sigmoid(1.702 * gate) * (up + 1)`.
        clamp: For a gated activation: first limits the gate from above, and up from both sides.
        row_weights: [M], such as routing weights. Each multiplies its row.
        residual: Added to the result, whose shape it has. It may be `out`.
        power_of_two: Rounds the scales of an FP8 result up to powers of two.
        a_scaling: The block that one scale covers. By default the shape of `a_scales` decides.
        b_scaling: Likewise, for `b`.
        accumulate: Adds the result to `out`.
        fast_accum: Sums all of K on the tensor core, which is less accurate.
        batch_invariant: Makes a row's bits independent of M, the other rows and the SM count.
        schedule: Overrides the compiler's choice, as a mapping of fields or as IR text.
        max_sms: Leaves the other SMs free for concurrent work.
        dependent_launch: Lets the kernel start up while the stream's previous one ends.
        dynamic_k: Shares kernels among all K, as a weight gradient's changing token count needs.

    Returns:
        `out`, in PyTorch tensors if the arguments are such, and otherwise in `Array`s.
    """
    options = (
        out_dtype,
        a_scaling,
        b_scaling,
        accumulate,
        fast_accum,
        batch_invariant,
        None if schedule is None else schedule_attribute(schedule),
        max_sms,
        dependent_launch,
        activation,
        clamp,
        power_of_two,
        dynamic_k,
    )
    epilogue = _as_tensor(alpha, a), bias, row_weights, residual
    return DENSE(options, a, a_scales, b, b_scales, *_unpack(out), *epilogue)


@traceable
def grouped_matmul(
    a: Tensor,
    a_scales: Tensor,
    b: Tensor,
    b_scales: Tensor,
    groups: Tensor,
    *,
    grouping: Grouping,
    alignment: int | None = 1,
    zero_padding: bool = False,
    expected_m: int | None = None,
    check_groups: bool = False,
    out: Tensor | tuple[Tensor, Tensor] | None = None,
    out_dtype: object = None,
    alpha: float | Tensor | None = None,
    bias: Tensor | None = None,
    activation: Activation | None = None,
    clamp: float | None = None,
    row_weights: Tensor | None = None,
    residual: Tensor | None = None,
    power_of_two: bool = False,
    a_scaling: Scaling | None = None,
    b_scaling: Scaling | None = None,
    accumulate: bool = False,
    fast_accum: bool = False,
    batch_invariant: bool = False,
    schedule: Schedule | None = None,
    max_sms: int | None = None,
    dependent_launch: bool = False,
    keep_tail: bool = False,
) -> Any:
    """Computes one `matmul` for each of G groups, in a single launch.

    ==========  =============  =========  =============  ===============================
    grouping    a              b          out            groups
    ==========  =============  =========  =============  ===============================
    contiguous  [M, K]         [G, N, K]  [M, N]         [M] each row's group, or -1
    masked      [G, max_m, K]  [G, N, K]  [G, max_m, N]  [G] each group's number of rows
    offsets     [M, K]         [G, N, K]  [M, N]         [G] the row at which each ends
    k_grouped   [M, K]         [N, K]     [G, M, N]      [G] each group's columns of K
    k_flat      [M, K]         [N, K]     [G, M, N]      [G] the same
    ==========  =============  =========  =============  ===============================

    Under "k_flat", `a.flatten()` is each group's own [M, k] matrix in turn, and likewise `b`'s.

    Args:
        groups: In int32, on the device. Only the kernel reads it.
        grouping: What `groups` means.
        alignment: For "offsets": each group starts on the next multiple of this.
        zero_padding: Clears the rows of `out` that belong to no group, which otherwise keep
            their values. It is implied if `out` is omitted.
        expected_m: The usual number of rows in a group. It only guides the choice of schedule.
        check_groups: Refuses nonsense in `groups` instead of clamping it. This waits for the GPU.
        keep_tail: For "offsets": stops `zero_padding` where one more group would start.

    The other arguments are those of `matmul`. Here `alpha` may also be [G], and `bias` [G, N].
    """
    options = (
        out_dtype,
        a_scaling,
        b_scaling,
        accumulate,
        fast_accum,
        batch_invariant,
        None if schedule is None else schedule_attribute(schedule),
        max_sms,
        dependent_launch,
        activation,
        clamp,
        power_of_two,
        False,
        grouping,
        alignment,
        zero_padding,
        expected_m,
        check_groups,
        keep_tail,
    )
    epilogue = _as_tensor(alpha, a), bias, row_weights, residual
    return GROUPED(options, a, a_scales, b, b_scales, groups, *_unpack(out), *epilogue)


@traceable
def quantize(
    x: Tensor,
    scaling: Scaling = "1x128",
    *,
    dtype: object = None,
    power_of_two: bool = False,
    transpose: bool = False,
    gather: Tensor | None = None,
    min_amax: float = MIN_AMAX,
    out: Tensor | tuple[Tensor, Tensor] | None = None,
    dependent_launch: bool = False,
    scale_dtype: object = None,
    scale: float | Tensor | None = None,
) -> Any:
    """Converts `x` to FP8, with scales that take each block's largest value to the type's.

    An infinity or a NaN becomes NaN, and has no effect on the rest of its block.

    Args:
        x: [M, K] or [G, M, K], in BF16, FP16 or FP32, with any strides.
        scaling: The block of the result that one scale covers. "tensor" is each matrix.
        dtype: E4M3 (the default) or E5M2.
        power_of_two: Rounds the scales up to powers of two.
        transpose: Quantises `x.mT`, so that a matmul can sum over M.
        gather: [R] in int32. Quantises `x[gather]`, with zeros for an index that is no row of `x`.
        min_amax: The least that a block's largest magnitude counts as.
        out: The data and its scales, or with `scale` the data alone. It is allocated if omitted.
        dependent_launch: Lets the kernel start up while the stream's previous one ends.
        scale_dtype: FP32 (the default), or E8M0, which implies `power_of_two`.
        scale: Scales to use and return, such as a calibrated one. What is too large saturates.

    Returns:
        (data, scales), laid out as `matmul` reads them fastest.
    """
    options = scaling, dtype, power_of_two, transpose, min_amax, dependent_launch, scale_dtype
    if scale is not None and not hasattr(scale, "__dlpack__"):
        # It is returned, so it cannot be one of the constants that calls share.
        scale = new_scalar_beside(x, check_scale_number(scale, scaling))
    return QUANTIZE(options, x, gather, *_unpack(out), scale)


@traceable
def quantize_both(
    x: Tensor,
    scaling: Scaling = "1x128",
    *,
    dtype: object = None,
    power_of_two: bool = False,
    min_amax: float = MIN_AMAX,
    dependent_launch: bool = False,
) -> Any:
    """Quantises `x` and `x.mT` in one pass, as training needs them.

    The arguments are those of `quantize`, with a `scaling` of "1x128" or "128x128".

    Returns:
        The data and the scales of `quantize(x)`, and then those of `quantize(x, transpose=True)`.
    """
    return QUANTIZE_BOTH((scaling, dtype, power_of_two, False, min_amax, dependent_launch, None), x)


@traceable
def pack_weights(
    data: Tensor,
    scales: Tensor,
    format: WeightFormat,
    *,
    signed: bool | None = None,
    check: bool = True,
) -> Any:
    """Rearranges a checkpoint's 4-bit weights for the kernels, with no change to any value.

    Args:
        data: [N, K/2] or [G, N, K/2] in bytes, or [..., K/8] in int32. The first weight is in the
            lowest bits. K is a multiple of 32.
        scales: For "mxfp4", [..., N, K/32] in E8M0 or its bytes. For "int4", floats: one for each
            32 or 128 weights of a row.
        format: "mxfp4" or "int4".
        signed: Whether an INT4 nibble is two's complement, and not the weight plus 8. It must be
            stated if `data` is int8.
        check: Waits for the device, and refuses a row of MXFP4 whose nonzero groups span more than
            26 binades, or that has a NaN scale. Otherwise such a row gives NaN.

    Returns:
        A pair that stands for `b, b_scales`, or for a weight of `moe` and its scales.
    """
    given: Any = data
    if is_torch_tensor(given) and dtype_name(given.dtype) == "float4_e2m1fn_x2":
        given = given.view(sys.modules["torch"].uint8)
    b, b_scales = PACK_WEIGHTS((format, signed), given, scales)
    if (check is None or check) and format == "mxfp4":
        check_rows_are_held(b_scales)
    return b, b_scales


@traceable
def moe(
    x: Tensor | tuple[Tensor, Tensor],
    topk_ids: Tensor,
    topk_weights: Tensor,
    w1: Tensor,
    w1_scales: Tensor,
    w2: Tensor,
    w2_scales: Tensor,
    *,
    first_expert: int = 0,
    clamp: float | None = None,
    out: Tensor | None = None,
    expected_m: int | None = None,
    batch_invariant: bool = False,
    max_sms: int | None = None,
    dependent_launch: bool = False,
    w1_scaling: Scaling | None = None,
    activation: Activation = "swiglu",
    w1_bias: Tensor | None = None,
    w2_bias: Tensor | None = None,
    expert_map: Tensor | None = None,
    weights_on_input: bool = False,
    addend: Tensor | None = None,
    out_dtype: object = None,
    path: ExpertPath | None = None,
    w1_schedule: Schedule | None = None,
    w2_schedule: Schedule | None = None,
    w2_scaling: Scaling | None = None,
) -> Any:
    """A layer of experts: each token's weighted sum of those that it has chosen.

    It is one compiled function. The host never reads the routing, so a CUDA graph can replay with
    another.

    Args:
        x: [T, H], in BF16, FP16 or FP32; or (data, scales) in FP8, with scales for each 1x128,
            1x64 or 1x32 block, each row or the tensor.
        topk_ids: [T, k], of any integer type. An id that is not one of the G experts' adds nothing.
        topk_weights: [T, k], in BF16, FP16 or FP32.
        w1: In FP8, or from `pack_weights`. It is [G, 2I, H] if the activation is gated, with each
            expert's gate rows and then its up rows, and otherwise [G, I, H].
        w1_scales: As for `matmul`'s `b`.
        w2: [G, H, I], likewise.
        w2_scales: Likewise.
        first_expert: The id of `w1[0]`, where other experts live elsewhere.
        clamp: Limits the gate from above, and up from both sides.
        out: [T, H]. It may be `x` or `addend`, and is allocated if omitted.
        expected_m: The usual number of rows for an expert, if most ids are not local.
        batch_invariant: Makes a token's bits independent of the other tokens and the SM count.
        max_sms: Limits the two matmuls, as in `matmul`.
        dependent_launch: Lets the first kernel start up while the stream's previous one ends.
        w1_scaling: As `b_scaling` is for `matmul`.
        activation: Any of `matmul`'s.
        w1_bias: A value for each row of `w1`, which is added before the activation.
        w2_bias: [G, H], added to an expert's output before its routing weight is applied.
        expert_map: For each id, its index in `w1`, or -1 if that expert lives elsewhere.
        weights_on_input: Applies each routing weight to the expert's input, and not to its output.
        addend: [T, H], such as a shared expert's output. It is added before the result is rounded.
        out_dtype: BF16, FP16 or FP32. The default is the type of `x`, or BF16 if that is FP8.
        path: Overrides the compiler's choice of whether to sort the tokens.
        w1_schedule: With a `path`, overrides the schedule of the first matmul.
        w2_schedule: Likewise, for the second.
        w2_scaling: As `w1_scaling`, for `w2`.
    """
    # A new keyword goes last above, since exported graphs pass them by position.
    options = (
        first_expert,
        clamp,
        expected_m,
        batch_invariant,
        max_sms,
        dependent_launch,
        w1_scaling,
        activation,
        weights_on_input,
        out_dtype,
        path,
        None if w1_schedule is None else schedule_attribute(w1_schedule),
        None if w2_schedule is None else schedule_attribute(w2_schedule),
        w2_scaling,
    )
    data, scales = _unpack(x)
    optional = scales, w1_bias, w2_bias, expert_map, addend, out
    return MOE(options, data, topk_ids, topk_weights, w1, w1_scales, w2, w2_scales, *optional)


def _unpack(pair: Any) -> tuple[object, object]:
    """A tensor's data, and its scales if it has any."""
    is_pair = isinstance(pair, (tuple, list)) and len(pair) == 2
    return (pair[0], pair[1]) if is_pair else (pair, None)


def _as_tensor(alpha: object, a: Tensor) -> object:
    """None where it changes nothing."""
    if alpha is None or hasattr(alpha, "__dlpack__"):
        return alpha
    number = check_number("alpha", alpha, "a finite float, or a tensor on the device")
    return None if number == 1 else scalar_beside(a, number)
