"""The matmuls. `a` and `b` are pairs of data and scales, and the result is written to `d`.

`compiled_dims` and `disable_ue8m0_cast` are accepted, and change nothing.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import torch

import fp8gemm
from fp8gemm._ir.shapes import (
    CONTIGUOUS_ALIGNMENT,
    SCALE_BLOCK_HEIGHT,
    SCALE_BLOCK_WIDTH,
    SCALE_BLOCKS,
    Scaling,
)
from fp8gemm.compat.deep_gemm._settings import settings
from fp8gemm.errors import ArgumentError

__all__ = [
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
    "m_grouped_fp8_fp4_gemm_nn_contiguous",
    "m_grouped_fp8_fp4_gemm_nt_contiguous",
    "m_grouped_fp8_fp4_gemm_nt_masked",
    "m_grouped_fp8_gemm_nn_contiguous",
    "m_grouped_fp8_gemm_nt_contiguous",
    "m_grouped_fp8_gemm_nt_masked",
]

_Operand = tuple[torch.Tensor, torch.Tensor]
_Recipe = Sequence[int] | None
_SCALINGS: dict[object, Scaling] = {block: x for x, block in SCALE_BLOCKS.items() if all(block)}


def fp8_gemm_nt(
    a: _Operand,
    b: _Operand,
    d: torch.Tensor,
    c: torch.Tensor | None = None,
    recipe: _Recipe = None,
    recipe_a: _Recipe = None,
    recipe_b: _Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    alpha: float | None = None,
) -> None:
    """`d = alpha * a @ b.T + c`, where `a` is [M, K] and `b` is [N, K]. `c` may be `d`."""
    fp8gemm.matmul(
        *_unpack(a, b),
        out=d,
        alpha=alpha,
        residual=None if c is d else c,
        accumulate=c is d,
        **_keywords(recipe, recipe_a, recipe_b),
    )


def fp8_gemm_nn(a: _Operand, b: _Operand, *args: Any, **kwargs: Any) -> None:
    """`fp8_gemm_nt`, where `b` is [K, N]."""
    fp8_gemm_nt(a, _transpose("b", b), *args, **kwargs)


def fp8_gemm_tn(a: _Operand, b: _Operand, *args: Any, **kwargs: Any) -> None:
    """`fp8_gemm_nt`, where `a` is [K, M] and `b` is [K, N]."""
    fp8_gemm_nt(_transpose("a", a), _transpose("b", b), *args, **kwargs)


def fp8_gemm_tt(a: _Operand, b: _Operand, *args: Any, **kwargs: Any) -> None:
    """`fp8_gemm_nt`, where `a` is [K, M]."""
    fp8_gemm_nt(_transpose("a", a), b, *args, **kwargs)


def m_grouped_fp8_gemm_nt_contiguous(
    a: _Operand,
    b: _Operand,
    d: torch.Tensor,
    grouped_layout: torch.Tensor | None = None,
    recipe: _Recipe = None,
    recipe_a: _Recipe = None,
    recipe_b: _Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    use_psum_layout: bool = False,
    ensure_zero_padding: bool = True,
    expected_m_for_psum_layout: int | None = None,
    *,
    m_indices: torch.Tensor | None = None,
) -> None:
    """`a` is [M, K] and `b` is [G, N, K].

    `grouped_layout`, once called `m_indices`, holds each row's group or -1. With `use_psum_layout`
    it holds the row at which each group ends.
    """
    groups = m_indices if grouped_layout is None else grouped_layout
    if groups is None:
        raise ArgumentError("grouped_layout is missing; pass each row's group")
    if settings.alignment % CONTIGUOUS_ALIGNMENT and not use_psum_layout:
        raise ArgumentError(
            f"grouped_layout needs groups that start on multiples of {CONTIGUOUS_ALIGNMENT} rows, "
            f"but the alignment is set to {settings.alignment}; pass use_psum_layout=True, or "
            f"call set_mk_alignment_for_contiguous_layout({CONTIGUOUS_ALIGNMENT})"
        )
    fp8gemm.grouped_matmul(
        *_unpack(a, b),
        groups,
        grouping="offsets" if use_psum_layout else "contiguous",
        alignment=settings.alignment if use_psum_layout else 1,
        zero_padding=ensure_zero_padding,
        expected_m=expected_m_for_psum_layout or None,
        out=d,
        **_keywords(recipe, recipe_a, recipe_b),
    )


def m_grouped_fp8_gemm_nn_contiguous(a: _Operand, b: _Operand, *args: Any, **kwargs: Any) -> None:
    """`m_grouped_fp8_gemm_nt_contiguous`, where `b` is [G, K, N]."""
    m_grouped_fp8_gemm_nt_contiguous(a, _transpose("b", b), *args, **kwargs)


def m_grouped_fp8_gemm_nt_masked(
    a: _Operand,
    b: _Operand,
    d: torch.Tensor,
    masked_m: torch.Tensor,
    expected_m: int,
    recipe: _Recipe = None,
    recipe_a: _Recipe = None,
    recipe_b: _Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
) -> None:
    """`a` is [G, max_m, K], `b` is [G, N, K], and `masked_m` holds each group's number of rows."""
    fp8gemm.grouped_matmul(
        *_unpack(a, b),
        masked_m,
        grouping="masked",
        expected_m=expected_m or 1,
        out=d,
        **_keywords(recipe, recipe_a, recipe_b),
    )


def k_grouped_fp8_gemm_nt_contiguous(
    a: _Operand,
    b: _Operand,
    d: torch.Tensor,
    ks_cpu: Sequence[int],
    grouped_layout: torch.Tensor,
    c: torch.Tensor | None = None,
    recipe: Sequence[int] = (1, 1, SCALE_BLOCK_WIDTH),
    compiled_dims: str = "mn",
    use_psum_layout: bool = False,
) -> None:
    """`d[g] = a_g @ b_g.T + c[g]`, with a launch for each group.

    The data is flat: each group's row-major [M, k] or [N, k] block in turn. Its scales are
    [M, sum(k)/128] and [N, sum(k)/128]. `ks_cpu` alone gives the sizes, so `grouped_layout` and
    `use_psum_layout` change nothing.
    """
    keywords = _keywords(recipe, None, None)
    a_data, a_scales, b_data, b_scales = _unpack(a, b)
    if ks_cpu is None or any(k < 0 or k % SCALE_BLOCK_WIDTH for k in ks_cpu):
        raise ArgumentError(
            f"ks_cpu is {ks_cpu}; pass a multiple of {SCALE_BLOCK_WIDTH} for each group"
        )
    if d.ndim != 3 or len(d) != len(ks_cpu):
        raise ArgumentError(f"d has shape {list(d.shape)}; pass [{len(ks_cpu)}, M, N]")
    if c is not None and c.shape != d.shape:
        raise ArgumentError(f"c has shape {list(c.shape)}; pass {list(d.shape)}, as d has")
    _, m, n = d.shape
    a_groups = _split_k_groups("a", a_data, a_scales, m, ks_cpu)
    b_groups = _split_k_groups("b", b_data, b_scales, n, ks_cpu)
    for group, k in enumerate(ks_cpu):
        if k or c is not d:
            fp8gemm.matmul(
                *a_groups[group],
                *b_groups[group],
                out=d[group],
                residual=None if c is None or c is d else c[group],
                accumulate=c is d,
                dynamic_k=True,
                **keywords,
            )


def fp8_einsum(
    expr: str,
    a: _Operand,
    b: _Operand,
    d: torch.Tensor,
    c: torch.Tensor | None = None,
    recipe: _Recipe = (1, SCALE_BLOCK_HEIGHT, SCALE_BLOCK_WIDTH),
) -> None:
    """`d = einsum(expr, a, b) + c`, where `expr` is a batch of matmuls, such as "bhr,hdr->bhd".

    Scales have their dimensions in the same order as their data.
    """
    a_order, b_order, d_order = _batch_orders(expr)
    tensors = {"d": d, "c": d if c is None else c}
    tensors |= zip(("a[0]", "a[1]", "b[0]", "b[1]"), _unpack(a, b), strict=True)
    for name, tensor in tensors.items():
        if tensor.ndim != 3:
            raise ArgumentError(
                f"{name} has shape {list(tensor.shape)}, but {expr!r} gives it three dimensions; "
                "reshape it"
            )
    fp8gemm.matmul(
        a[0].permute(a_order),
        a[1].permute(a_order),
        b[0].permute(b_order),
        b[1].permute(b_order),
        out=d.permute(d_order),
        residual=None if c is None or c is d else c.permute(d_order),
        accumulate=c is d,
        # As for a weight gradient, which sums over the tokens.
        dynamic_k=a_order[-1] == 0,
        **_keywords(recipe, None, None),
    )


fp8_m_grouped_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked

# DeepGEMM's names for the same functions since it took up FP4, which Hopper does not have.
fp8_fp4_gemm_nt = fp8_gemm_nt
fp8_fp4_gemm_nn = fp8_gemm_nn
fp8_fp4_gemm_tn = fp8_gemm_tn
fp8_fp4_gemm_tt = fp8_gemm_tt
m_grouped_fp8_fp4_gemm_nt_contiguous = m_grouped_fp8_gemm_nt_contiguous
m_grouped_fp8_fp4_gemm_nn_contiguous = m_grouped_fp8_gemm_nn_contiguous
m_grouped_fp8_fp4_gemm_nt_masked = fp8_fp4_m_grouped_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked
k_grouped_fp8_fp4_gemm_nt_contiguous = k_grouped_fp8_gemm_nt_contiguous


def _check_pair(name: str, operand: _Operand) -> None:
    # A tensor of two rows would unpack too.
    if not isinstance(operand, (tuple, list)) or len(operand) != 2:
        raise ArgumentError(f"{name} is not a pair; pass (data, scales)")


def _unpack(
    a: _Operand, b: _Operand
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    _check_pair("a", a)
    _check_pair("b", b)
    return *a, *b


def _transpose(name: str, operand: _Operand) -> _Operand:
    _check_pair(name, operand)
    return operand[0].mT, operand[1].mT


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


def _keywords(recipe: _Recipe, recipe_a: _Recipe, recipe_b: _Recipe) -> dict[str, Any]:
    """What every matmul takes from its recipe and from the settings."""
    a_scaling, b_scaling = _scalings(recipe, recipe_a, recipe_b)
    return {
        "a_scaling": a_scaling,
        "b_scaling": b_scaling,
        "batch_invariant": settings.batch_invariant,
        "max_sms": settings.max_sms,
        "dependent_launch": settings.dependent_launch,
    }


def _scalings(
    recipe: _Recipe, recipe_a: _Recipe, recipe_b: _Recipe
) -> tuple[Scaling | None, Scaling | None]:
    """None leaves it to the shape of the scales, which tries the default recipe first."""
    if recipe is None:
        return _scaling("recipe_a", recipe_a), _scaling("recipe_b", recipe_b)
    if recipe_a is not None or recipe_b is not None:
        raise ArgumentError("recipe repeats recipe_a or recipe_b; pass one kind or the other")
    return _scaling("recipe", (*recipe[:1], *recipe[2:])), _scaling("recipe", recipe[1:])


def _scaling(name: str, block: _Recipe) -> Scaling | None:
    if block is None:
        return None
    if tuple(block) not in _SCALINGS:
        raise ArgumentError(
            f"{name} asks for scale blocks of {tuple(block)}, but they must be (1, 128) or "
            "(128, 128); quantise with those"
        )
    return _SCALINGS[tuple(block)]


def _split_k_groups(
    name: str, data: torch.Tensor, scales: torch.Tensor, rows: int, ks: Sequence[int]
) -> list[_Operand]:
    """Views of each group's data and scales."""
    total, width = sum(ks), SCALE_BLOCK_WIDTH
    if data.numel() != rows * total or scales.shape[1:] != (total // width,):
        raise ArgumentError(
            f"{name} has {data.numel()} elements and scales of shape {list(scales.shape)}, which "
            f"do not fit d and ks_cpu; pass {rows} x {total} elements, and {total // width} "
            "columns of scales"
        )
    blocks = torch.split(data.reshape(-1), [rows * k for k in ks])
    columns = torch.split(scales, [k // width for k in ks], 1)
    return [(block.view(rows, k), s) for block, s, k in zip(blocks, columns, ks, strict=True)]
