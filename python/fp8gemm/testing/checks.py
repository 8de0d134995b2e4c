"""The numerical checks of docs/numerics.md, against FP64 on the dequantised inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from fp8gemm._ir.shapes import SCALE_BLOCKS, Scaling
from fp8gemm._torch.quantization import dequantize_packed
from fp8gemm.testing.cases import Case, Piece
from fp8gemm.testing.inputs import Data, Inputs, make_inputs, unflatten_groups
from fp8gemm.testing.running import run
from fp8gemm.testing.storage import all_bytes, clone_with_surroundings, poisoned

# FP16's bound is an eighth of BF16's, for its three more bits, with FP32's added in quadrature.
NORM_BOUNDS = {torch.bfloat16: 2e-3, torch.float16: 3.2e-4, torch.float32: 2e-4}
# The norm of fewer errors than this is too noisy to bound so tightly.
_MIN_NORM_OUTPUTS = 1024
_ELEMENT_BOUND = 2.0**-8
# Tall problems are checked in bands of rows, to bound the FP64 temporaries.
_BAND_ROWS = 1 << 13


class CheckError(AssertionError):
    """A result is wrong."""


class Band(NamedTuple):
    """Some rows of the right result."""

    piece: Piece
    expected: torch.Tensor
    # How far off each element may be. None demands `expected`, rounded.
    tolerance: torch.Tensor | None

    def find_wrong(self, actual: torch.Tensor) -> torch.Tensor:
        if self.tolerance is None:
            return actual != self.expected.to(actual.dtype)
        # A NaN is not within any tolerance.
        return ~((actual - self.expected).abs() <= self.tolerance)


class Output:
    """A poisoned destination between guard bands, which remembers what it held."""

    def __init__(self, case: Case, device: torch.device) -> None:
        self.case = case
        self.tensor = poisoned(case.out_shape, case.out_dtype, case.out_storage, device)
        if case.accumulate:
            # A period of 17 tells neighbouring rows, columns and tiles apart.
            ramp = torch.arange(self.tensor.numel(), device=device).view(case.out_shape)
            self.tensor.copy_(ramp.remainder_(17).sub_(8))
        self.before = clone_with_surroundings(self.tensor)

    def check(
        self,
        inputs: Inputs,
        data: Data,
        *,
        padding: bool = True,
        reference: Sequence[Band] | None = None,
    ) -> float:
        """Raises CheckError unless the result is right and nothing else was written.

        Args:
            padding: If false, rows that belong to no group may hold anything.
            reference: All of `compute_reference`, where outputs of one case share it.

        Returns:
            The relative norm of the error.
        """
        totals = torch.zeros(3, dtype=torch.float64, device=self.tensor.device)
        for band in reference or self.compute_reference(inputs, data):
            actual = band.piece.of_output(self.tensor)
            norms = map(torch.linalg.vector_norm, (actual - band.expected, band.expected))
            totals += torch.stack([band.find_wrong(actual).any(), *norms]).square()
        # This is the only wait for the GPU, however many groups there are.
        wrong_bands, error_norm, norm = map(math.sqrt, totals.tolist())
        if wrong_bands:
            for band in reference or self.compute_reference(inputs, data):
                check_elements(band, band.piece.of_output(self.tensor), data)

        error = error_norm / norm if norm else 0.0
        if data == "random":
            _check_norm(self.case, error)
        self.check_surroundings(padding=padding)
        return error

    def compute_reference(self, inputs: Inputs, data: Data) -> Iterator[Band]:
        case, info = self.case, torch.finfo(self.case.out_dtype)
        if case.grouping == "k_flat":
            a, b = (unflatten_groups(case, x) for x in (inputs.a, inputs.b))
            inputs = inputs._replace(a=a, b=b)
        for whole in case.pieces():
            b_piece = whole._replace(rows=slice(0, case.n))
            if case.b_format:
                scales = whole.matrix(inputs.b_scales[..., 0])[..., None]
                b = dequantize_packed(whole.matrix(inputs.b), scales).double()
            else:
                b = _dequantize(inputs.b, inputs.b_scales, case.b_scaling, b_piece)
            for start in range(whole.rows.start, whole.rows.stop, _BAND_ROWS):
                piece = whole._replace(rows=slice(start, min(start + _BAND_ROWS, whole.rows.stop)))
                a = _dequantize(inputs.a, inputs.a_scales, case.a_scaling, piece)
                expected, tolerance = a @ b.T, None
                if case.accumulate:
                    expected += piece.of_output(self.before)
                if data == "random":
                    rounding = expected.abs().clamp_min(info.smallest_normal) * (info.eps / 2)
                    tolerance = rounding.addmm_(a.abs(), b.abs().T, alpha=_ELEMENT_BOUND)
                yield Band(piece, expected, tolerance)

    def check_surroundings(self, *, padding: bool = True) -> None:
        expected = clone_with_surroundings(self.before)
        if not padding:
            expected.copy_(self.tensor)
        elif self.case.zero_padding:
            expected.zero_()
        for piece in self.case.pieces():
            piece.of_output(expected).copy_(piece.of_output(self.tensor))
        differs = all_bytes(expected) != all_bytes(self.tensor)
        if differs.any():
            first = int(differs.view(torch.uint8).argmax()) // self.tensor.itemsize
            raise CheckError(
                "padding or a guard band is wrong, first at offset "
                f"{first - self.tensor.storage_offset()} of an output with strides "
                f"{self.tensor.stride()}"
            )


def run_and_check(
    case: Case, device: torch.device, *, seed: int = 0, data: tuple[Data, ...] = ("exact", "random")
) -> None:
    """Runs `case` on each kind of data. Raises CheckError if a result is wrong."""
    for kind in data:
        inputs, output = make_inputs(case, kind, device, seed), Output(case, device)
        run(case, inputs, output.tensor)
        output.check(inputs, kind)


def _dequantize(
    operand: torch.Tensor, scales: torch.Tensor, scaling: Scaling, piece: Piece
) -> torch.Tensor:
    rows, columns = (
        torch.arange(span.start, span.stop, device=operand.device) // (block or max(span.stop, 1))
        for span, block in zip((piece.rows, piece.columns), SCALE_BLOCKS[scaling], strict=True)
    )
    values = piece.matrix(operand)[piece.rows, piece.columns].double()
    return values * piece.matrix(scales).float()[rows][:, columns]


def check_elements(band: Band, actual: torch.Tensor, data: Data) -> None:
    wrong = band.find_wrong(actual)
    if not wrong.any():
        return
    rows, columns = wrong.nonzero().T
    first = int(rows[0]), int(columns[0])
    top = band.piece.rows.start
    raise CheckError(
        f"on {data} data, {len(rows)} of {wrong.numel()} elements of group {band.piece.group} are "
        f"wrong, in rows {top + first[0]} to {top + int(rows[-1])} and columns "
        f"{int(columns.min())} to {int(columns.max())}; [{top + first[0]}, {first[1]}] is "
        f"{float(actual[first])}, not {float(band.expected[first])}"
    )


def _check_norm(case: Case, error: float) -> None:
    summed = (rows for _, rows, columns in case.pieces() if columns.start < columns.stop)
    outputs = case.n * sum(rows.stop - rows.start for rows in summed)
    bound = NORM_BOUNDS[case.out_dtype]
    # Without promotion the error grows with K, so only the bit-level model can judge it.
    if not case.fast_accum and outputs >= _MIN_NORM_OUTPUTS and error > bound:
        raise CheckError(f"the error's relative norm is {error:.2e}, above {bound:.1e}")
