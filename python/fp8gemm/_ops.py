"""The public functions."""

from __future__ import annotations

import contextvars
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, get_args

from fp8gemm._arguments import Options, check_choice
from fp8gemm._call import Call, forget_choices, prepare
from fp8gemm._kernels import Kernel
from fp8gemm._problem import Grouping, Scaling, Schedule, schedule_attribute
from fp8gemm._selection import set_tuning_file
from fp8gemm.errors import ArgumentError

if TYPE_CHECKING:
    import torch

_Parameters = ParamSpec("_Parameters")
_GROUPINGS = get_args(Grouping)


def matmul(
    a: torch.Tensor,
    a_scales: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    *,
    out: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    a_scaling: Scaling | None = None,
    b_scaling: Scaling | None = None,
    accumulate: bool = False,
    fast_accum: bool = False,
    batch_invariant: bool = False,
    schedule: Schedule | None = None,
    max_sms: int | None = None,
    dependent_launch: bool = False,
) -> torch.Tensor:
    """Computes `(a * a_scales) @ (b * b_scales).T` on the current stream.

    Args:
        a: [M, K], in E4M3 or E5M2.
        a_scales: One for each block of `a`, in FP32, BF16, FP16 or E8M0, with any strides.
        b: [N, K], in E4M3 or E5M2.
        b_scales: Likewise, for `b`.
        out: [M, N]. It is allocated if omitted.
        out_dtype: BF16 (the default), FP16 or FP32.
        a_scaling: The block that shares a scale. By default the shape of `a_scales` decides.
        b_scaling: Likewise, for `b`.
        accumulate: Adds the result to `out`.
        fast_accum: Sums all of K on the tensor core, which is less accurate.
        batch_invariant: Makes a row's bits independent of M, the other rows and the SM count.
        schedule: Overrides the compiler's choice, as a mapping of fields or as IR text.
        max_sms: Leaves the other SMs free for concurrent work.
        dependent_launch: Lets the kernel start up while the stream's previous one ends.

    Returns:
        `out`.
    """
    options = Options(
        out_dtype,
        a_scaling,
        b_scaling,
        accumulate,
        fast_accum,
        batch_invariant,
        None if schedule is None else schedule_attribute(schedule),
        max_sms,
        dependent_launch,
    )
    return _dispatch([a, a_scales, b, b_scales], out, options)


def grouped_matmul(
    a: torch.Tensor,
    a_scales: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    groups: torch.Tensor,
    *,
    grouping: Grouping,
    alignment: int = 1,
    zero_padding: bool = False,
    expected_m: int | None = None,
    check_groups: bool = False,
    out: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    a_scaling: Scaling | None = None,
    b_scaling: Scaling | None = None,
    accumulate: bool = False,
    fast_accum: bool = False,
    batch_invariant: bool = False,
    schedule: Schedule | None = None,
    max_sms: int | None = None,
    dependent_launch: bool = False,
) -> torch.Tensor:
    """Computes one `matmul` for each of G groups, in a single launch.

    ==========  =============  =========  =============  ===============================
    grouping    a              b          out            groups
    ==========  =============  =========  =============  ===============================
    contiguous  [M, K]         [G, N, K]  [M, N]         [M] each row's group, or -1
    masked      [G, max_m, K]  [G, N, K]  [G, max_m, N]  [G] each group's number of rows
    offsets     [M, K]         [G, N, K]  [M, N]         [G] the row at which each ends
    k_grouped   [M, K]         [N, K]     [G, M, N]      [G] each group's share of K
    ==========  =============  =========  =============  ===============================

    Args:
        groups: In int32, on the device. Only the kernel reads it.
        grouping: What `groups` means.
        alignment: For "offsets": each group starts on the next multiple of this.
        zero_padding: Clears the rows of `out` that belong to no group, which otherwise keep
            their values. It is implied if `out` is omitted.
        expected_m: The usual number of rows in a group. It only guides the choice of schedule.
        check_groups: Refuses nonsense in `groups` instead of clamping it. This waits for the GPU.

    The other arguments are those of `matmul`.
    """
    check_choice("grouping", grouping, _GROUPINGS)
    options = Options(
        out_dtype,
        a_scaling,
        b_scaling,
        accumulate,
        fast_accum,
        batch_invariant,
        None if schedule is None else schedule_attribute(schedule),
        max_sms,
        dependent_launch,
        grouping,
        alignment,
        zero_padding,
        expected_m,
        check_groups,
    )
    return _dispatch([a, a_scales, b, b_scales, groups], out, options)


def use_tuning_file(path: str | os.PathLike[str] | None) -> None:
    """Has later calls take tuned schedules from `path`, or from no file if it is None.

    Until this is called, `default_tuning_file()` is used if it exists.
    """
    set_tuning_file(None if path is None else Path(path))
    forget_choices()


_explaining = contextvars.ContextVar("explaining", default=False)


class _CallFound(BaseException):
    """Carries the call out of the function that `find_call` runs."""

    def __init__(self, call: Call) -> None:
        self.call = call


def explain(
    function: Callable[_Parameters, object],
    /,
    *args: _Parameters.args,
    **kwargs: _Parameters.kwargs,
) -> Kernel:
    """The kernel that `function(*args, **kwargs)` would launch, with its IR, PTX and schedule.

    `function` is `matmul`, `grouped_matmul`, or anything that calls one; it is stopped at that
    call. Nothing is launched, so the tensors may be on any device, "meta" included.
    """
    return find_call(lambda: function(*args, **kwargs)).kernel


def find_call(function: Callable[[], object]) -> Call:
    token = _explaining.set(True)
    try:
        function()
    except _CallFound as found:
        return found.call
    finally:
        _explaining.reset(token)
    raise ArgumentError("function made no matmul; pass fp8gemm.matmul or fp8gemm.grouped_matmul")


def _dispatch(
    tensors: list[torch.Tensor], out: torch.Tensor | None, options: Options
) -> torch.Tensor:
    if out is not None:
        tensors.append(out)
    call = prepare(tensors, options)
    if _explaining.get():
        raise _CallFound(call)
    return call.run(tensors)
