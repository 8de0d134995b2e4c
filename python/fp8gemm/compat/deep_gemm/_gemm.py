"""The matmuls. `a` and `b` are pairs of data and scales, and the result is written to `d`.

`compiled_dims` and `disable_ue8m0_cast` are accepted, and change nothing.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any

import torch

import fp8gemm
from fp8gemm._ir.shapes import (
    CONTIGUOUS_ALIGNMENT,
    K_GROUP_ALIGNMENT,
    MAX_GROUPS,
    SCALE_BLOCK_HEIGHT,
    SCALE_BLOCK_WIDTH,
)
from fp8gemm.compat.deep_gemm._operands import (
    Operand,
    Recipe,
    Scalings,
    check_pair,
    convert,
    scalings_of,
    transpose,
)
from fp8gemm.compat.deep_gemm._settings import settings
from fp8gemm.compat.deep_gemm._warmup import warm_up_for_vllm
from fp8gemm.compat.deep_gemm.epilogue import Alpha, Identity
from fp8gemm.errors import ArgumentError

__all__ = [
    "fp4_gemm_nt",
    "fp8_einsum",
    "fp8_fp4_gemm_nn",
    "fp8_fp4_gemm_nt",
    "fp8_fp4_gemm_tn",
    "fp8_fp4_gemm_tt",
    "fp8_fp4_m_grouped_gemm_nt_masked",
    "fp8_gemm_nn",
    "fp8_gemm_nt",
    "fp8_gemm_tn",
    "fp8_gemm_tt",
    "fp8_m_grouped_gemm_nt_masked",
    "k_grouped_fp8_fp4_gemm_nt_contiguous",
    "k_grouped_fp8_gemm_nt_contiguous",
    "m_grouped_fp4_gemm_nt_contiguous",
    "m_grouped_fp4_gemm_nt_masked",
    "m_grouped_fp8_fp4_gemm_nn_contiguous",
    "m_grouped_fp8_fp4_gemm_nt_contiguous",
    "m_grouped_fp8_fp4_gemm_nt_masked",
    "m_grouped_fp8_gemm_nn_contiguous",
    "m_grouped_fp8_gemm_nt_contiguous",
    "m_grouped_fp8_gemm_nt_masked",
]


def fp8_gemm_nt(
    a: Operand,
    b: Operand,
    d: torch.Tensor,
    c: torch.Tensor | None = None,
    recipe: Recipe = None,
    recipe_a: Recipe = None,
    recipe_b: Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    alpha: float | None = None,
    epilogue: object = None,
) -> None:
    """`d = alpha * a @ b.T + c`, where `a` is [M, K] and `b` is [N, K]. `c` may be `d`."""
    tensors, scalings = convert(a, b, scalings_of(recipe, recipe_a, recipe_b))
    fp8gemm.matmul(
        *tensors,
        out=d,
        residual=None if c is d else c,
        accumulate=c is d,
        **_keywords(scalings, epilogue, alpha),
    )


def fp8_gemm_nn(a: Operand, b: Operand, *args: Any, **kwargs: Any) -> None:
    """`fp8_gemm_nt`, where `b` is [K, N]."""
    fp8_gemm_nt(a, transpose("b", b), *args, **kwargs)


def fp8_gemm_tn(a: Operand, b: Operand, *args: Any, **kwargs: Any) -> None:
    """`fp8_gemm_nt`, where `a` is [K, M] and `b` is [K, N]."""
    fp8_gemm_nt(transpose("a", a), transpose("b", b), *args, **kwargs)


def fp8_gemm_tt(a: Operand, b: Operand, *args: Any, **kwargs: Any) -> None:
    """`fp8_gemm_nt`, where `a` is [K, M]."""
    fp8_gemm_nt(transpose("a", a), b, *args, **kwargs)


def m_grouped_fp8_gemm_nt_contiguous(
    a: Operand,
    b: Operand,
    d: torch.Tensor,
    grouped_layout: torch.Tensor | None = None,
    recipe: Recipe = None,
    recipe_a: Recipe = None,
    recipe_b: Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    use_psum_layout: bool = False,
    ensure_zero_padding: bool = True,
    expected_m_for_psum_layout: int | None = None,
    epilogue: object = None,
    *,
    m_indices: torch.Tensor | None = None,
) -> None:
    """`a` is [M, K] and `b` is [G, N, K].

    `grouped_layout`, once called `m_indices`, holds each row's group or -1. With `use_psum_layout`
    it holds the row at which each group ends, and the rows after the last are left alone.
    """
    groups = m_indices if grouped_layout is None else grouped_layout
    if groups is None:
        raise ArgumentError("grouped_layout is missing; pass each row's group")
    alignment = settings["alignment"]
    if alignment % CONTIGUOUS_ALIGNMENT and not use_psum_layout:
        raise ArgumentError(
            f"grouped_layout needs groups that start on multiples of {CONTIGUOUS_ALIGNMENT} rows, "
            f"but the alignment is set to {alignment}; pass use_psum_layout=True, or "
            f"call set_mk_alignment_for_contiguous_layout({CONTIGUOUS_ALIGNMENT})"
        )
    tensors, scalings = convert(a, b, scalings_of(recipe, recipe_a, recipe_b))
    matmul: functools.partial[Any] = functools.partial(
        fp8gemm.grouped_matmul, *tensors, out=d, **_keywords(scalings, epilogue)
    )
    expected_m = expected_m_for_psum_layout or None
    if not use_psum_layout:
        # DeepGEMM writes the rows of -1 whatever `ensure_zero_padding` says.
        matmul(groups, grouping="contiguous", zero_padding=True, expected_m=expected_m)
        warm_up_for_vllm(matmul, alignment)
        return
    # Engines size `d` for the worst case, so clearing all the rest of it would be slow.
    padding = dict.fromkeys(("zero_padding", "keep_tail"), ensure_zero_padding)
    matmul(groups, grouping="offsets", alignment=alignment, expected_m=expected_m, **padding)


def m_grouped_fp8_gemm_nn_contiguous(a: Operand, b: Operand, *args: Any, **kwargs: Any) -> None:
    """`m_grouped_fp8_gemm_nt_contiguous`, where `b` is [G, K, N]."""
    m_grouped_fp8_gemm_nt_contiguous(a, transpose("b", b), *args, **kwargs)


def m_grouped_fp8_gemm_nt_masked(
    a: Operand,
    b: Operand,
    d: torch.Tensor,
    masked_m: torch.Tensor,
    expected_m: int,
    recipe: Recipe = None,
    recipe_a: Recipe = None,
    recipe_b: Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    epilogue: object = None,
) -> None:
    """`a` is [G, max_m, K], `b` is [G, N, K], and `masked_m` holds each group's number of rows."""
    tensors, scalings = convert(a, b, scalings_of(recipe, recipe_a, recipe_b))
    fp8gemm.grouped_matmul(
        *tensors,
        masked_m,
        grouping="masked",
        expected_m=expected_m or 1,
        out=d,
        **_keywords(scalings, epilogue),
    )


def k_grouped_fp8_gemm_nt_contiguous(
    a: Operand,
    b: Operand,
    d: torch.Tensor,
    ks_cpu: Sequence[int] | None,
    grouped_layout: torch.Tensor | None,
    c: torch.Tensor | None = None,
    recipe: Sequence[int] = (1, 1, SCALE_BLOCK_WIDTH),
    compiled_dims: str = "mn",
    use_psum_layout: bool = False,
    *,
    epilogue: object = None,
) -> None:
    """`d[g] = a_g @ b_g.T + c[g]`, with each group's size read from `grouped_layout`.

    The data is flat: each group's row-major [M, k] or [N, k] block in turn. Its scales are
    floats, [M, sum(k)/128] and [N, sum(k)/128] for the default recipe. With `use_psum_layout`,
    `grouped_layout` holds where each group ends.
    """
    keywords = _keywords(scalings_of(recipe), epilogue)
    width = recipe[-1] if recipe else SCALE_BLOCK_WIDTH
    if d.ndim == 3 and len(d) > MAX_GROUPS:
        # That takes several launches, between which the host must cut the operands.
        grouped_layout = None
    elif use_psum_layout and grouped_layout is not None and not ks_cpu:
        # The host need not know how the groups share K.
        if settings["alignment"] % K_GROUP_ALIGNMENT:
            raise ArgumentError(
                f"the alignment is set to {settings['alignment']}, but K groups must start on "
                f"multiples of {K_GROUP_ALIGNMENT}; set that alignment, and pad the groups to it"
            )
        check_pair("a", a)
        ks_cpu = [a[1].shape[-1] * width] + [0] * (len(d) - 1)
    if ks_cpu is None or any(k < 0 or k % K_GROUP_ALIGNMENT for k in ks_cpu):
        raise ArgumentError(
            f"ks_cpu is {ks_cpu}; pass a multiple of {K_GROUP_ALIGNMENT} for each group"
        )
    if d.ndim != 3 or len(d) != len(ks_cpu):
        raise ArgumentError(f"d has shape {list(d.shape)}; pass [{len(ks_cpu)}, M, N]")
    if c is not None and c.shape != d.shape:
        raise ArgumentError(f"c has shape {list(c.shape)}; pass {list(d.shape)}, as d has")
    _, m, n = d.shape
    matrices = _as_matrix("a", a, m, sum(ks_cpu), width), _as_matrix("b", b, n, sum(ks_cpu), width)
    sizes = torch.as_tensor(ks_cpu if grouped_layout is None else grouped_layout, dtype=torch.int32)
    if sizes.shape != (len(d),):
        raise ArgumentError(f"grouped_layout has shape {list(sizes.shape)}; pass [{len(d)}]")
    if use_psum_layout and grouped_layout is not None:
        ends = sizes + -sizes % settings["alignment"]
        sizes = ends.diff(prepend=ends.new_zeros(1))
    for first in range(0, len(d), MAX_GROUPS):
        groups = slice(first, first + MAX_GROUPS)
        begin, k = sum(ks_cpu[:first]), sum(ks_cpu[groups])
        fp8gemm.grouped_matmul(
            *_narrow_flat(*matrices[0], begin, k, width),
            *_narrow_flat(*matrices[1], begin, k, width),
            sizes[groups].to(d.device),
            grouping="k_flat",
            out=d[groups],
            residual=None if c is None or c is d else c[groups],
            accumulate=c is d,
            **keywords,
        )


def _narrow_flat(
    data: torch.Tensor, scales: torch.Tensor, begin: int, k: int, width: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The groups of a flat operand that hold `k` of its columns from `begin`."""
    rows = len(data)
    part = data.flatten().narrow(0, rows * begin, rows * k)
    return part.view(rows, k), scales.narrow(1, begin // width, k // width)


def fp8_einsum(
    expr: str,
    a: Operand,
    b: Operand,
    d: torch.Tensor,
    c: torch.Tensor | None = None,
    recipe: Recipe = (1, SCALE_BLOCK_HEIGHT, SCALE_BLOCK_WIDTH),
    epilogue: object = None,
    use_128x4_sfd_layout: bool = False,
) -> None:
    """`d = einsum(expr, a, b) + c`, where `expr` is a batch of matmuls, such as "bhr,hdr->bhd".

    Scales have their dimensions in the same order as their data.
    """
    a_order, b_order, d_order = _batch_orders(expr)
    if use_128x4_sfd_layout or isinstance(d, (tuple, list)):
        raise ArgumentError(
            "d is to have scales, but only fp8gemm.matmul writes FP8; pass one BF16 or FP32 tensor"
        )
    check_pair("a", a)
    check_pair("b", b)
    names = "d", "c", "a[0]", "a[1]", "b[0]", "b[1]"
    for name, tensor in zip(names, (d, d if c is None else c, *a, *b), strict=True):
        if tensor.ndim != 3:
            raise ArgumentError(
                f"{name} has shape {list(tensor.shape)}, but {expr!r} gives it three dimensions; "
                "reshape it"
            )
    tensors, scalings = convert(
        (a[0].permute(a_order), a[1].permute(a_order)),
        (b[0].permute(b_order), b[1].permute(b_order)),
        scalings_of(recipe),
    )
    fp8gemm.matmul(
        *tensors,
        out=d.permute(d_order),
        residual=None if c is None or c is d else c.permute(d_order),
        accumulate=c is d,
        # As for a weight gradient, which sums over the tokens.
        dynamic_k=a_order[-1] == 0,
        **_keywords(scalings, epilogue),
    )


fp8_m_grouped_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked

# DeepGEMM's names for the same functions since it took up FP4.
fp4_gemm_nt = fp8_fp4_gemm_nt = fp8_gemm_nt
fp8_fp4_gemm_nn = fp8_gemm_nn
fp8_fp4_gemm_tn = fp8_gemm_tn
fp8_fp4_gemm_tt = fp8_gemm_tt
m_grouped_fp8_fp4_gemm_nt_contiguous = m_grouped_fp8_gemm_nt_contiguous
m_grouped_fp4_gemm_nt_contiguous = m_grouped_fp8_gemm_nt_contiguous
m_grouped_fp4_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked
m_grouped_fp8_fp4_gemm_nn_contiguous = m_grouped_fp8_gemm_nn_contiguous
m_grouped_fp8_fp4_gemm_nt_masked = fp8_fp4_m_grouped_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked
k_grouped_fp8_fp4_gemm_nt_contiguous = k_grouped_fp8_gemm_nt_contiguous


def _batch_orders(expr: str) -> list[tuple[int, ...]]:
    """The permutations that take a, b and d to [G, M, K], [G, N, K] and [G, M, N]."""
    if terms := re.fullmatch(r"(\w{3}),(\w{3})->(\w{3})", expr.replace(" ", "")):
        a, b, d = terms.groups()
        # Each index is known by whether a, b and d have it.
        indices = {(x in a, x in b, x in d): x for x in a + b + d}
        roles = (True, True, True), (True, False, True), (False, True, True), (True, True, False)
        if indices.keys() == set(roles):
            g, m, n, k = (indices[role] for role in roles)
            orders = (a, g + m + k), (b, g + n + k), (d, g + m + n)
            return [tuple(term.index(x) for x in order) for term, order in orders]
    raise ArgumentError(
        f"expr is {expr!r}, which is no batch of matmuls; pass one such as 'bhr,hdr->bhd'"
    )


def _keywords(scalings: Scalings, epilogue: object, alpha: float | None = None) -> dict[str, Any]:
    """What every matmul takes from its recipe, its epilogue and the settings."""
    if isinstance(epilogue, Alpha):
        if alpha is not None:
            raise ArgumentError("epilogue repeats alpha; pass one or the other")
        alpha = epilogue.alpha
    elif not (epilogue is None or isinstance(epilogue, Identity)):
        raise ArgumentError(
            f"epilogue is of type {type(epilogue).__name__}; pass an Identity or an Alpha of "
            f"{Alpha.__module__}, or call fp8gemm.matmul, which has more"
        )
    return {
        "a_scaling": scalings[0],
        "b_scaling": scalings[1],
        "alpha": alpha,
        "batch_invariant": settings["batch_invariant"],
        "max_sms": settings["max_sms"] or None,
        "dependent_launch": settings["dependent_launch"],
    }


def _as_matrix(name: str, operand: Operand, rows: int, total: int, width: int) -> Operand:
    """Flat data, in the shape that "k_flat" takes."""
    check_pair(name, operand)
    data, scales = operand
    if data.numel() != rows * total or scales.shape[1:] != (total // width,):
        raise ArgumentError(
            f"{name} has {data.numel()} elements and scales of shape {list(scales.shape)}, which "
            f"do not fit d and ks_cpu; pass {rows} x {total} elements, and {total // width} "
            "columns of scales"
        )
    return data.reshape(rows, total), scales
