"""Checks fused epilogues against the same steps taken one by one in FP64."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Literal

import torch
from torch.nn import functional

from fp8gemm._ir.epilogue import GATED_ACTIVATIONS, Activation
from fp8gemm._ir.shapes import OUTPUT_SCALE_WIDTH, ceil_div
from fp8gemm.testing.activations import activate, size_after
from fp8gemm.testing.cases import Case, Piece
from fp8gemm.testing.checks import Band, CheckError, Output, check_elements
from fp8gemm.testing.inputs import Inputs, make_inputs
from fp8gemm.testing.running import run
from fp8gemm.testing.storage import Storage, poisoned

# Both are relative to the sizes of the terms: a few roundings to FP32, and the hardware's tanh.
_FP32_ERROR, _TANH_ERROR = 2.0**-20, 2.0**-11


@dataclasses.dataclass(frozen=True)
class Fusion:
    """The steps of an epilogue. The case's `n` counts the rows of B, gated or not."""

    alpha: float | Literal["shared", "per_group"] | None = None
    bias: Literal["shared", "per_group"] | None = None
    activation: Activation | None = None
    clamp: float | None = None
    row_weights: bool = False
    residual: bool = False
    power_of_two: bool = False
    dtype: torch.dtype = torch.float32
    storage: Storage = "dense"
    out_scale_storage: Storage = "column"


class FusedCall:
    """A call on exact data, so that any error is the epilogue's."""

    def __init__(self, case: Case, fusion: Fusion, device: torch.device, seed: int = 0) -> None:
        self.case, self.fusion = case, fusion
        self.inputs: Inputs = make_inputs(case, "exact", device, seed)
        # Accumulators of a few units reach the curved part of an activation.
        gain = 2.0 ** -round(math.log2(8 * math.sqrt(max(case.k, 1))))
        self.inputs.a_scales.copy_(self.inputs.a_scales.float() * gain)

        narrow = case.but(n=case.n // 2) if fusion.activation in GATED_ACTIVATIONS else case
        self.output = Output(narrow, device)
        self.scales = None
        if case.out_dtype.itemsize == 1:
            blocks, storage = ceil_div(narrow.n, OUTPUT_SCALE_WIDTH), fusion.out_scale_storage
            self.scales = Output(
                narrow.but(n=blocks, out_dtype=torch.float32, out_storage=storage), device
            )
        self.keywords = self._make_keywords(narrow, device, seed)

    def run(self, **extra: Any) -> Any:
        out = (self.output.tensor, self.scales.tensor) if self.scales else self.output.tensor
        keywords: dict[str, Any] = {"out": out, **self.keywords, **extra}
        return run(self.case, self.inputs, **keywords)

    def check(self) -> None:
        """Raises CheckError unless the result is right and nothing else was written."""
        plain = Output(self.case.but(accumulate=False), torch.device("meta"))
        for piece, accumulator, _ in plain.compute_reference(self.inputs, "exact"):
            expected, error = self._apply_steps(piece, accumulator)
            actual = piece.of_output(self.output.tensor).double()
            scales = torch.ones_like(actual)
            if self.scales:
                block_scales = piece.of_output(self.scales.tensor).double()
                self._check_scales(block_scales, expected, error)
                scales = block_scales.repeat_interleave(OUTPUT_SCALE_WIDTH, 1)[:, : actual.shape[1]]
            info = torch.finfo(self.case.out_dtype)
            rounded = (expected.abs() + error).clamp_min(info.smallest_normal * scales)
            band = Band(piece, expected, error + rounded * (info.eps / 2))
            check_elements(band, actual * scales, "exact")
        self.output.check_surroundings()
        if self.scales:
            self.scales.check_surroundings()

    def _make_keywords(self, narrow: Case, device: torch.device, seed: int) -> dict[str, Any]:
        fusion, groups = self.fusion, (self.case.group_count,)
        generator = torch.Generator().manual_seed(seed)

        def draw(shape: tuple[int, ...], *, live_rows_only: bool = False) -> torch.Tensor:
            padded = (1,) * (2 - len(shape)) + shape
            tensor = poisoned(padded, fusion.dtype, fusion.storage, device)
            tensor = tensor[(0,) * (len(padded) - len(shape))]
            values = torch.randn(shape, generator=generator).to(device)
            if live_rows_only:
                dead = torch.ones(narrow.out_shape[:-1], dtype=torch.bool, device=device)
                for piece in narrow.pieces():
                    piece.of_output(dead[..., None]).fill_(False)
                values[dead] = math.nan
            return tensor.copy_(values)

        keywords: dict[str, Any] = {
            name: getattr(fusion, name) for name in ("alpha", "activation", "clamp", "power_of_two")
        }
        if isinstance(fusion.alpha, str):
            keywords["alpha"] = draw(groups if fusion.alpha == "per_group" else ())
        if fusion.bias:
            keywords["bias"] = draw((*(groups if fusion.bias == "per_group" else ()), self.case.n))
        if fusion.row_weights:
            keywords["row_weights"] = draw(narrow.out_shape[:-1], live_rows_only=True)
        if fusion.residual:
            keywords["residual"] = draw(narrow.out_shape, live_rows_only=True)
        return keywords

    def _apply_steps(self, piece: Piece, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The right values, and how far off each may be before it is rounded."""
        fusion, keywords = self.fusion, self.keywords
        if fusion.alpha is not None:
            alpha = keywords["alpha"]
            x = x * (alpha[piece.group] if fusion.alpha == "per_group" else alpha)
        size = x.abs()
        if fusion.bias:
            bias = keywords["bias"][piece.group if fusion.bias == "per_group" else ...]
            x, size = x + bias, size + bias.abs()

        if fusion.activation:
            x = activate(x, fusion.activation, fusion.clamp)
            size = size_after(size, fusion.activation)
        if fusion.row_weights:
            weights = piece.of_output(keywords["row_weights"][..., None])
            x, size = x * weights, size * weights.abs()

        exact = fusion.activation in (None, "relu", "relu2") or self.case.out_dtype == torch.float32
        error = size * (_FP32_ERROR if exact else _TANH_ERROR)
        for term in (keywords.get("residual"), self.case.accumulate and self.output.before):
            if isinstance(term, torch.Tensor):
                values = piece.of_output(term).double()
                x, error = x + values, error + values.abs() * _FP32_ERROR
        return x, error

    def _check_scales(
        self, scales: torch.Tensor, values: torch.Tensor, error: torch.Tensor
    ) -> None:
        def scale_for(sizes: torch.Tensor) -> torch.Tensor:
            blocks = functional.pad(sizes, (0, -sizes.shape[1] % OUTPUT_SCALE_WIDTH)).view(
                *scales.shape, OUTPUT_SCALE_WIDTH
            )
            return blocks.amax(2) / torch.finfo(self.case.out_dtype).max

        least, most = scale_for(values.abs() - error), scale_for(values.abs() + error)
        right = (scales > 0) & (scales >= least)
        if self.fusion.power_of_two:
            right &= scales.frexp().mantissa == 0.5
            most *= 2
        # A block of zeros gets some tiny scale.
        right &= scales <= most.clamp_min(1e-12)
        if not right.all():
            where = tuple((~right).nonzero()[0].tolist())
            raise CheckError(
                f"scale {list(where)} is {float(scales[where])}, not from {float(least[where])} "
                f"to {float(most[where])}"
            )


def run_and_check_fused(case: Case, fusion: Fusion, device: torch.device, seed: int = 0) -> None:
    call = FusedCall(case, fusion, device, seed)
    call.run()
    call.check()
