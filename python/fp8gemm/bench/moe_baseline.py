"""An expert layer as a kernel library runs it: DeepGEMM's grouped matmuls, and fused glue."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Literal

import torch

from fp8gemm._ir.shapes import CONTIGUOUS_ALIGNMENT, SCALE_BLOCK_WIDTH, ceil_div, round_up
from fp8gemm.bench import contenders
from fp8gemm.bench.moe_layers import Layer, LayerInputs

# The masked layout has room for every token at every expert, which no engine affords in prefill.
_MAX_MASKED_BYTES = 4e9
# The most ids that the routing kernel holds at once.
_IDS_PER_STEP = 2**15

_Quantized = tuple[torch.Tensor, torch.Tensor]


@dataclasses.dataclass(frozen=True)
class Baseline:
    """Nothing in it waits for the GPU, so every buffer has room for the worst routing.

    The numbers of tokens and of experts must be powers of two.
    """

    layout: Literal["psum", "masked"]
    alignment: int
    dependent_launch: bool

    def __str__(self) -> str:
        alignment = "" if self.layout == "masked" else f" {self.alignment}"
        return self.layout + alignment + ", dependent launch" * self.dependent_launch

    def suits(self, layer: Layer) -> bool:
        rows = layer.experts * round_up(layer.tokens, self.alignment)
        # A row is FP8 on the way in, and BF16 on the way out.
        return self.layout != "masked" or 3 * rows * layer.hidden <= _MAX_MASKED_BYTES

    def __call__(self, inputs: LayerInputs, out: torch.Tensor) -> None:
        peer = contenders.deep_gemm()
        alignment, dependent = peer.get_mk_alignment_for_contiguous_layout(), peer.get_pdl()
        peer.set_mk_alignment_for_contiguous_layout(self.alignment)
        peer.set_pdl(self.dependent_launch)
        try:
            _Pass(self, inputs).run(out)
        finally:
            peer.set_mk_alignment_for_contiguous_layout(alignment)
            peer.set_pdl(dependent)


# The psum form of the contiguous layout stands for the form with an id for each row, which is
# slower, since it visits every block of the worst case.
BASELINES = [
    baseline
    for dependent in (False, True)
    for baseline in (
        Baseline("psum", CONTIGUOUS_ALIGNMENT, dependent),
        Baseline("psum", 64, dependent),
        Baseline("masked", CONTIGUOUS_ALIGNMENT, dependent),
    )
]


class _Pass:
    """One call of a baseline. Each buffer is freed as soon as it has been read."""

    def __init__(self, baseline: Baseline, inputs: LayerInputs) -> None:
        # Triton is slow to import, and only this needs it.
        from fp8gemm.bench import moe_glue

        self._glue, self._baseline, self._inputs = moe_glue, baseline, inputs
        self._tokens, self._top_k = inputs.topk_ids.shape
        self._experts, self._pairs = len(inputs.w1), inputs.topk_ids.numel()
        self._rows = torch.empty_like(inputs.topk_ids, dtype=torch.int32)
        self._launch: dict[str, Any] = dict.fromkeys(
            ("DEPENDENT", "launch_pdl"), baseline.dependent_launch
        )
        alignment = baseline.alignment
        if baseline.layout == "masked":
            self._shape: tuple[int, ...] = (self._experts, round_up(self._tokens, alignment))
        else:
            padded = self._pairs + min(self._experts, self._pairs) * (alignment - 1)
            room = min(padded // alignment, self._experts * ceil_div(self._tokens, alignment))
            self._shape = (room * alignment,)

    def run(self, out: torch.Tensor) -> None:
        *_, w1, w1_scales, w2, w2_scales = self._inputs
        x, groups = self._gather()
        gate_and_up = self._multiply(x, (w1, w1_scales), groups)
        del x
        activated = self._activate(gate_and_up)
        del gate_and_up
        self._combine(self._multiply(activated, (w2, w2_scales), groups), out)

    def _gather(self) -> tuple[_Quantized, torch.Tensor]:
        x, ids = self._inputs.x, self._inputs.topk_ids
        ranks, counts = torch.empty_like(self._rows), self._rows.new_empty(self._experts)
        warps = min(1 << (max(self._pairs // 256, 1).bit_length() - 1), 32)
        slots = 1 << (self._top_k - 1).bit_length()
        sizes = self._tokens, self._top_k, slots
        step = min(self._tokens, _IDS_PER_STEP // slots)
        self._glue.rank_pairs[(self._experts,)](
            ids, ranks, counts, *sizes, step, num_warps=warps, **self._launch
        )

        masked = self._baseline.layout == "masked"
        groups = counts if masked else torch.empty_like(counts)
        gathered, blocks = self._allocate(x.shape[1]), x.shape[1] // SCALE_BLOCK_WIDTH
        step = math.gcd(blocks, 8)
        self._glue.gather_and_quantize[(self._tokens * blocks // step + (not masked),)](
            *(x, ids, ranks, counts, self._rows, groups, *gathered),
            *(*sizes, self._experts, blocks, step, self._shape[-1]),
            *(self._baseline.alignment, masked),
            num_warps=1,
            **self._launch,
        )
        return gathered, groups

    def _multiply(self, a: _Quantized, b: _Quantized, groups: torch.Tensor) -> torch.Tensor:
        peer, expected_m = contenders.deep_gemm(), ceil_div(self._pairs, self._experts)
        d = self._inputs.x.new_empty(*self._shape, b[0].shape[1])
        if self._baseline.layout == "masked":
            peer.m_grouped_fp8_gemm_nt_masked(a, b, d, groups, expected_m)
        else:
            options = {"use_psum_layout": True, "expected_m_for_psum_layout": expected_m}
            peer.m_grouped_fp8_gemm_nt_contiguous(
                a, b, d, groups, ensure_zero_padding=False, **options
            )
        return d

    def _activate(self, gate_and_up: torch.Tensor) -> _Quantized:
        width = gate_and_up.shape[-1] // 2
        activated, blocks = self._allocate(width), width // SCALE_BLOCK_WIDTH
        step = math.gcd(self._pairs * blocks, 16)
        self._glue.swiglu_and_quantize[(self._pairs * blocks // step,)](
            gate_and_up, self._rows, *activated, blocks, step, self._shape[-1], **self._launch
        )
        return activated

    def _combine(self, y: torch.Tensor, out: torch.Tensor) -> None:
        width, weights = out.shape[1], self._inputs.topk_weights
        step = math.gcd(width, 1024)
        self._glue.combine[(out.numel() // step,)](
            y, self._rows, weights, out, self._top_k, width, step, **self._launch
        )

    def _allocate(self, width: int) -> _Quantized:
        """With scales in the layout that DeepGEMM reads in place."""
        x, (*slabs, rows) = self._inputs.x, self._shape
        data = x.new_empty(*slabs, rows, width, dtype=torch.float8_e4m3fn)
        return data, x.new_empty(*slabs, width // SCALE_BLOCK_WIDTH, rows, dtype=torch.float32).mT
