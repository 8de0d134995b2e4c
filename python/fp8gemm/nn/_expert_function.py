"""An expert layer on its tensors: `moe`, or two grouped layers where a gradient is needed."""

from __future__ import annotations

from typing import Any, cast

import torch
from torch import Tensor

import fp8gemm
from fp8gemm.nn._activations import activate
from fp8gemm.nn._autograd import linear
from fp8gemm.nn._fused_experts import gate_first
from fp8gemm.nn._weights import stated_scaling


def expert_layer(*arguments: Any) -> Tensor:
    """As `_differentiable`. An exported graph must still choose between the two ways as it runs."""
    run = torch.ops.fp8gemm.experts if torch.compiler.is_exporting() else _differentiable
    return cast(Tensor, run(*arguments))


def _differentiable(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    w1: Tensor,
    w1_scales: Tensor | None,
    w1_bias: Tensor | None,
    w2: Tensor,
    w2_scales: Tensor | None,
    w2_bias: Tensor | None,
    activation: Any,
    clamp: float | None,
    alternates: bool,
    dtype: torch.dtype,
) -> Tensor:
    """The weights are frozen if they have scales. `alternates` is of w1's gate and up rows."""
    inputs = x, weights, w1_bias, w2_bias
    learns = torch.is_grad_enabled() and any(y is not None and y.requires_grad for y in inputs)
    if w1_scales is not None and w2_scales is not None and not learns:
        options: dict[str, Any] = {"activation": activation, "clamp": clamp, "out_dtype": dtype}
        options |= {"w1_bias": w1_bias, "w2_bias": w2_bias, "dependent_launch": True}
        options["w1_scaling"] = stated_scaling(w1, w1_scales)
        options["w2_scaling"] = stated_scaling(w2, w2_scales)
        return cast(Tensor, fp8gemm.moe(x, ids, weights, w1, w1_scales, w2, w2_scales, **options))

    # `moe` has no gradients. As there, an id of no expert adds nothing: it sorts past `ends`.
    count = len(w1)
    is_expert = (ids >= 0) & (ids < count)
    sorted_ids, order = ids.where(is_expert, count).flatten().sort(stable=True)
    # FP16 could overflow before the routing weights are applied.
    wide = torch.float32 if dtype == torch.float16 else dtype
    groups = torch.arange(count, dtype=ids.dtype, device=ids.device)
    ends = torch.searchsorted(sorted_ids, groups, right=True).int()
    hidden = linear(x[order // ids.shape[1]], w1, w1_scales, w1_bias, ends, wide)
    hidden = activate(gate_first(hidden) if alternates else hidden, activation, clamp)
    terms = linear(hidden, w2, w2_scales, w2_bias, ends, wide)[order.argsort()]
    terms = terms.view(*ids.shape, x.shape[1]).float()
    return (terms * weights.where(is_expert, 0).unsqueeze(2)).sum(1).to(dtype)


_library: Any = torch.library.Library("fp8gemm", "FRAGMENT")  # type: ignore[no-untyped-call]
_library.define(
    "experts(Tensor x, Tensor ids, Tensor weights, Tensor w1, Tensor? w1_scales, Tensor? w1_bias, "
    "Tensor w2, Tensor? w2_scales, Tensor? w2_bias, str activation, float? clamp, bool alternates, "
    "ScalarType dtype) -> Tensor"
)
_library.impl("experts", _differentiable, "CompositeImplicitAutograd")
