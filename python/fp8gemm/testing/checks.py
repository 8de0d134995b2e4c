"""The numerical checks of docs/numerics.md, against FP64 on the dequantised inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator

import torch

from fp8gemm._problem import SCALE_BLOCKS, Scaling
from fp8gemm.testing.cases import Case, Piece
from fp8gemm.testing.inputs import Data, Inputs, make_inputs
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


class Output:
    """A poisoned destination between guard bands, which remembers what it held."""

    def __init__(self, case: Case, device: torch.device) -> None:
        self.case = case
        self.tensor = poisoned(case.out_shape, case.out_dtype, case.out_storage, device)
        if case.accumulate:
            # A period of 17 tells neighbouring rows, columns and tiles apart.
            ramp = torch.arange(self.tensor.numel(), device=device).view(case.out_shape)
            self.tensor.copy_(ramp.remainder_(17).sub_(8))
        self._before = clone_with_surroundings(self.tensor)

    def check(self, inputs: Inputs, data: Data, *, padding: bool = True) -> float:
        """Raises CheckError unless the result is right and nothing else was written.

        With `padding` false, rows that belong to no group may hold anything.

        Returns:
            The relative norm of the error.
        """
        error = self._check_values(inputs, data)
        self.check_surroundings(padding=padding)
        return error

    def check_surroundings(self, *, padding: bool = True) -> None:
        expected = clone_with_surroundings(self._before)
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

    def _check_values(self, inputs: Inputs, data: Data) -> float:
        case = self.case
        squares = torch.zeros(2, dtype=torch.float64, device=self.tensor.device)
        outputs = 0
        for piece in _bands(case):
            a = _dequantize(inputs.a, inputs.a_scales, case.a_scaling, piece)
            b_piece = piece._replace(rows=slice(0, case.n))
            b = _dequantize(inputs.b, inputs.b_scales, case.b_scaling, b_piece)
            expected = a @ b.T
            if case.accumulate:
                expected += piece.of_output(self._before)
            actual = piece.of_output(self.tensor).double()

            if data == "exact":
                right = actual == expected.to(case.out_dtype)
            else:
                info = torch.finfo(case.out_dtype)
                rounding = expected.abs().clamp_min(info.smallest_normal) * (info.eps / 2)
                right = (actual - expected).abs() <= a.abs() @ b.abs().T * _ELEMENT_BOUND + rounding
            if not right.all():
                raise CheckError(_describe_mismatch(piece, ~right, actual, expected, data))
            squares += torch.stack([(actual - expected).square().sum(), expected.square().sum()])
            outputs += actual.numel() if a.numel() else 0

        error_norm, norm = map(math.sqrt, squares.tolist())
        error, bound = error_norm / norm if norm else 0.0, NORM_BOUNDS[case.out_dtype]
        # Without promotion the error grows with K, so only the bit-level model can judge it.
        is_bounded = data == "random" and not case.fast_accum and outputs >= _MIN_NORM_OUTPUTS
        if is_bounded and error > bound:
            raise CheckError(f"the error's relative norm is {error:.2e}, above {bound:.1e}")
        return error


def run_and_check(
    case: Case, device: torch.device, *, seed: int = 0, data: tuple[Data, ...] = ("exact", "random")
) -> None:
    """Runs `case` on each kind of data. Raises CheckError if a result is wrong."""
    for kind in data:
        inputs, output = make_inputs(case, kind, device, seed), Output(case, device)
        run(case, inputs, output.tensor)
        output.check(inputs, kind)


def _bands(case: Case) -> Iterator[Piece]:
    for piece in case.pieces():
        for start in range(piece.rows.start, piece.rows.stop, _BAND_ROWS):
            yield piece._replace(rows=slice(start, min(start + _BAND_ROWS, piece.rows.stop)))


def _dequantize(
    operand: torch.Tensor, scales: torch.Tensor, scaling: Scaling, piece: Piece
) -> torch.Tensor:
    rows, columns = (
        torch.arange(span.start, span.stop, device=operand.device) // (block or max(span.stop, 1))
        for span, block in zip((piece.rows, piece.columns), SCALE_BLOCKS[scaling], strict=True)
    )
    values = piece.matrix(operand)[piece.rows, piece.columns].double()
    return values * piece.matrix(scales).float()[rows][:, columns]


def _describe_mismatch(
    piece: Piece, wrong: torch.Tensor, actual: torch.Tensor, expected: torch.Tensor, data: Data
) -> str:
    rows, columns = wrong.nonzero().T
    first = int(rows[0]), int(columns[0])
    top = piece.rows.start
    return (
        f"on {data} data, {len(rows)} of {wrong.numel()} elements of group {piece.group} are "
        f"wrong, in rows {top + first[0]} to {top + int(rows[-1])} and columns "
        f"{int(columns.min())} to {int(columns.max())}; [{top + first[0]}, {first[1]}] is "
        f"{float(actual[first])}, not {float(expected[first])}"
    )
