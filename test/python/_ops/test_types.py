"""Every operand type, scaling, scale type and output type, and accumulation."""

import itertools

import pytest
import torch

import fp8gemm
from common import E4M3, E5M2, same_bits, short_name
from fp8gemm.testing import Case, Output, grouped_case, make_inputs, run, run_and_check
from wgmma_model import chained_dot

BASE = Case(150, 136, 384)
PAIRINGS = list(itertools.product([E4M3, E5M2], repeat=2))
SCALINGS = ["1x128", "128x128", "row", "tensor"]


@pytest.mark.parametrize(("a_dtype", "b_dtype"), PAIRINGS, ids=short_name)
def test_operand_types(device, a_dtype, b_dtype):
    run_and_check(BASE.but(a_dtype=a_dtype, b_dtype=b_dtype, out_dtype=torch.float32), device)


@pytest.mark.parametrize("a_scaling", SCALINGS)
@pytest.mark.parametrize("b_scaling", SCALINGS)
def test_scalings(device, a_scaling, b_scaling):
    run_and_check(BASE.but(a_scaling=a_scaling, b_scaling=b_scaling), device)


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=short_name)
def test_output_types(device, dtype, accumulate):
    run_and_check(BASE.but(out_dtype=dtype, accumulate=accumulate), device)


def test_accumulation_into_an_unaligned_output(device):
    case = BASE.but(out_dtype=torch.float32, accumulate=True, out_storage="misaligned")
    run_and_check(case, device)


@pytest.mark.parametrize("scalings", [("1x128", "128x128"), ("row", "tensor")], ids="-".join)
def test_long_sums_are_promoted(device, scalings):
    # Without promotion, the error at this K is several times FP32's bound.
    case = Case(32, 32, 8192, a_scaling=scalings[0], b_scaling=scalings[1])
    run_and_check(case.but(out_dtype=torch.float32), device)


@pytest.mark.parametrize(
    "dtype", [torch.bfloat16, torch.float16, torch.float8_e8m0fnu], ids=short_name
)
def test_scale_types(device, dtype):
    inputs, output = make_inputs(BASE, "exact", device), Output(BASE, device)
    narrow = inputs._replace(a_scales=inputs.a_scales.to(dtype), b_scales=inputs.b_scales.to(dtype))
    run(BASE, narrow, output.tensor)
    output.check(inputs, "exact")


def test_scales_may_omit_dimensions_of_size_one(device):
    case = BASE.but(a_scaling="row", b_scaling="tensor")
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    a, a_scales, b, b_scales, _ = inputs
    fp8gemm.matmul(a, a_scales[:, 0], b, b_scales[0, 0], out=output.tensor)
    output.check(inputs, "exact")


def test_grouped_scales_may_be_one_per_group_or_one_for_all(device):
    case = grouped_case("masked", [9, 20], n=64, k=256, a_scaling="tensor", b_scaling="tensor")
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    inputs.a_scales.fill_(0.5)
    short = inputs._replace(a_scales=inputs.a_scales[0, 0], b_scales=inputs.b_scales[:, 0, 0])
    run(case, short, output.tensor, a_scaling=None, b_scaling=None)
    output.check(inputs, "exact")


@pytest.mark.parametrize(("a_dtype", "b_dtype"), PAIRINGS, ids=short_name)
def test_fast_accum_follows_the_bit_level_model(device, a_dtype, b_dtype):
    case = Case(70, 72, 1000, a_dtype=a_dtype, b_dtype=b_dtype, out_dtype=torch.float32)
    case = case.but(a_scaling="row", b_scaling="tensor" if a_dtype == b_dtype else "row")
    # Powers of two scale exactly, so the order in which they are applied does not matter.
    powers = make_inputs(case, "exact", device)
    inputs = make_inputs(case, "random", device)
    inputs = inputs._replace(a_scales=powers.a_scales, b_scales=powers.b_scales)

    model = chained_dot(inputs.a, inputs.b).to(device) * inputs.a_scales * inputs.b_scales.T
    assert torch.equal(run(case, inputs, fast_accum=True), model)


def test_promotion_follows_the_bit_level_model(device):
    case = Case(70, 72, 256, a_scaling="tensor", b_scaling="tensor", out_dtype=torch.float32)
    inputs = make_inputs(case, "random", device)
    inputs.a_scales.fill_(1)
    inputs.b_scales.fill_(1)
    first, second = map(chained_dot, inputs.a.split(128, 1), inputs.b.split(128, 1))
    assert same_bits(run(case, inputs).cpu(), first + second)
