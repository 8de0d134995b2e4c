"""An expert layer strung together from `quantize` and `grouped_matmul`, to compare bits with."""

import torch

import fp8gemm
from common import E4M3
from fp8gemm.testing import dequantize, reference_quantize
from fp8gemm.testing.experts import local_ids


def fused_multiply_add(x, y, z):
    """In FP32. FP64 holds the product, and rounding its sum to odd avoids a second rounding."""
    product, z = x.double() * y.double(), z.double()
    total = product + z
    moved = total - product
    lost = (product - (total - moved)) + (z - moved)
    is_even = total.view(torch.int64) % 2 == 0
    inexact = (lost != 0) & total.isfinite()
    return torch.where(is_even & inexact, total.nextafter(lost * torch.inf), total).float()


class Parts:
    """Takes the arguments of `moe`. With `weights_on_input`, the weights must be powers of two."""

    def __init__(self, x, topk_ids, topk_weights, w1, w1_scales, w2, w2_scales, **options):
        first, expert_map = options.get("first_expert", 0), options.get("expert_map")
        ids = local_ids(topk_ids, len(w1), first, expert_map)
        self.is_local, self.addend = ids >= 0, options.get("addend")
        self.weights = topk_weights.float()
        keys = ids.flatten().where(self.is_local.flatten(), len(w1))
        order, ends = keys.argsort(stable=True), keys.bincount(minlength=len(w1)).cumsum(0)

        data, scales = x if isinstance(x, tuple) else reference_quantize(x)
        tokens = order // ids.shape[1]
        scales = scales.float().expand(len(data), -1)[tokens]
        if options.get("weights_on_input"):
            scales = scales * self.weights.flatten()[order, None]
            self.weights = torch.ones_like(self.weights)
        # One schedule for all sizes spares the selector.
        schedule = {"tile_m": 16, "tile_n": 128, "stages": 2, "consumers": 2, "swap": True}
        grouped = {"groups": ends[: len(w1)].int(), "grouping": "offsets", "schedule": schedule}
        self.hidden = fp8gemm.grouped_matmul(
            *(data.view(torch.uint8)[tokens].view(data.dtype), scales, w1, w1_scales),
            **grouped,
            activation=options.get("activation", "swiglu"),
            bias=options.get("w1_bias"),
            clamp=options.get("clamp"),
            a_scaling="1x64" if scales.shape[1] == -(-data.shape[1] // 64) > 1 else None,
            b_scaling=options.get("w1_scaling"),
            out_dtype=E4M3,
        )
        bias = options.get("w2_bias")
        rows = fp8gemm.grouped_matmul(
            *(*self.hidden, w2, w2_scales),
            **grouped,
            bias=bias,
            b_scaling=options.get("w2_scaling"),
            out_dtype=torch.float32,
        )
        # [T, k, H], with zeros for a choice that is not local.
        self.terms = rows[order.argsort()].view(*ids.shape, -1)
        self._order, self._ids = order, ids

    def combine(self, dtype, *, round_terms):
        """The promised chain of multiply-adds."""
        terms = self.terms.bfloat16() if round_terms else self.terms
        total = torch.zeros_like(self.terms[:, 0])
        for j in range(terms.shape[1]):
            more = fused_multiply_add(self.weights[:, j, None], terms[:, j], total)
            total = more.where(self.is_local[:, j, None], total)
        return (total if self.addend is None else total + self.addend.float()).to(dtype)

    def bounds(self, w2, w2_bias, dtype, *, round_terms):
        """The result in FP64, and how far another order of the FP32 additions can take it.

        `w2` is dequantised. The hidden values must not depend on that order.
        """
        blocks = -(-w2.shape[2] // 128)
        hidden = dequantize(*self.hidden, "1x128")[self._order.argsort()]
        hidden = hidden.view(*self._ids.shape, -1).double().abs()
        sizes = torch.zeros_like(self.terms, dtype=torch.float64)
        for expert in self._ids[self.is_local].unique().tolist():
            chosen = self._ids == expert
            bias = 0 if w2_bias is None else w2_bias.expand(len(w2), -1)[expert].abs()
            sizes[chosen] = hidden[chosen] @ w2[expert].double().abs().T + bias

        # Each addition rounds once, both here and in the layer.
        error = sizes * (2 * (blocks + 2) + self._ids.shape[1] + 1) * 2.0**-24
        if round_terms:
            error += (self.terms.abs() + error) * 2.0**-8
        weights = self.weights.double().where(self.is_local, 0)[..., None]
        expected, error = (weights * self.terms).sum(1), (weights.abs() * error).sum(1)
        if self.addend is not None:
            expected, error = expected + self.addend, error + self.addend.double().abs() * 2.0**-23
        info = torch.finfo(dtype)
        return expected, error + (expected.abs() + error).clamp_min(info.tiny) * info.eps / 2
