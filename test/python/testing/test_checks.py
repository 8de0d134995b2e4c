"""The checks must notice faults, or every other test is empty. PyTorch stands in for a kernel."""

import pytest
import torch

from common import GROUPED
from fp8gemm.testing import Case, CheckError, Output, grouped_case, make_inputs
from fp8gemm.testing.storage import all_bytes

CPU = torch.device("cpu")
CASE = grouped_case("offsets", [40, 0, 30], m=80, n=136, k=300, out_storage="sliced")


def right_answer(case, data):
    inputs, output = make_inputs(case, data, CPU), Output(case, CPU)
    a = inputs.a.double() * inputs.a_scales.repeat_interleave(128, 1)[:, : case.k]
    b_scales = inputs.b_scales.repeat_interleave(128, 1).repeat_interleave(128, 2)
    b = inputs.b.double() * b_scales[:, : case.n, : case.k]
    output.tensor[:40], output.tensor[40:70] = a[:40] @ b[0].T, a[40:70] @ b[2].T
    assert output.check(inputs, data) < 2e-3
    return inputs, output


@pytest.mark.parametrize(("data", "error"), [("exact", 2**-7), ("random", 0.5)])
def test_one_wrong_element(data, error):
    inputs, output = right_answer(CASE, data)
    output.tensor[45, 7] += error * output.tensor[45].abs().max()
    with pytest.raises(CheckError, match=r"1 of 4080 elements of group 2 .* \[45, 7\] is"):
        output.check(inputs, data)


@pytest.mark.parametrize("data", ["exact", "random"])
def test_nothing_written(data):
    with pytest.raises(CheckError, match="is nan"):
        Output(CASE, CPU).check(make_inputs(CASE, data, CPU), data)


@pytest.mark.parametrize(
    ("dtype", "bias"), [(torch.bfloat16, 2**-7), (torch.float16, 2**-10), (torch.float32, 3e-4)]
)
def test_a_small_error_everywhere(dtype, bias):
    inputs, output = right_answer(CASE.but(out_dtype=dtype), "random")
    output.tensor[:70] *= 1 + bias
    with pytest.raises(CheckError, match="relative norm"):
        output.check(inputs, "random")


@pytest.mark.parametrize(
    "offset", [-1, 136, 75 * 160, 81 * 160], ids=["before", "gap", "padding", "after"]
)
def test_a_stray_write(offset):
    inputs, output = right_answer(CASE, "exact")
    all_bytes(output.tensor).view(CASE.out_dtype)[output.tensor.storage_offset() + offset] = 0
    with pytest.raises(CheckError, match=f"first at offset {offset} of"):
        output.check(inputs, "exact")


def test_padding_that_was_not_cleared():
    inputs, output = right_answer(CASE, "exact")
    output.case = CASE.but(zero_padding=True)
    with pytest.raises(CheckError, match="padding or a guard band is wrong"):
        output.check(inputs, "exact")


def test_unused_inputs_are_nan():
    a, a_scales, b, b_scales, _ = make_inputs(CASE, "random", CPU)
    for tensor in (a, a_scales):
        assert tensor.float().isnan().all(1).tolist() == [False] * 70 + [True] * 10
    for tensor in (b, b_scales):
        assert tensor.float().isnan().flatten(1).all(1).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("case", "spans"),
    [
        (Case(200, 8, 8, "contiguous", 2, (1,) * 130 + (0,) * 70), [(1, 0, 130)]),
        (GROUPED["masked"].but(metadata=(-1, 999, 3)), [(1, 0, 150), (2, 0, 3)]),
        (GROUPED["offsets"].but(metadata=(100, 30, 999)), [(0, 0, 100), (2, 100, 230)]),
        (GROUPED["offsets"].but(metadata=(5, 9, 140), alignment=128), [(0, 0, 5), (2, 128, 140)]),
        (
            GROUPED["k_grouped"].but(metadata=(200, -128, 999)),
            [(0, 0, 128), (1, 128, 128), (2, 128, 384)],
        ),
    ],
)
def test_the_reference_clamps_metadata(case, spans):
    axis = 2 if case.grouping == "k_grouped" else 1
    assert [(piece.group, piece[axis].start, piece[axis].stop) for piece in case.pieces()] == spans
