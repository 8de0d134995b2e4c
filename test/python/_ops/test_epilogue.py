"""Fused epilogues, against the same steps taken one by one in FP64."""

import dataclasses
import math
from typing import get_args

import pytest
import torch

import fp8gemm
from common import E4M3, E5M2, GROUPED, GROUPED_ALONG_M, ONE_OF_EACH, same_bits, short_name
from fp8gemm.testing import Case, CheckError, FusedCall, Fusion, run_and_check_fused

SMALL = Case(70, 136, 256)
EVERYTHING = Fusion("shared", "shared", "gelu", row_weights=True, residual=True)
GATED = dataclasses.replace(EVERYTHING, activation="swiglu", clamp=1.5)
SWIGLU = Fusion(activation="swiglu")

STEPS = {
    "alpha": Fusion(alpha=-0.3),
    "alpha_on_device": Fusion(alpha="shared"),
    "bias": Fusion(bias="shared"),
    "row_weights": Fusion(row_weights=True),
    "residual": Fusion(residual=True),
    "clamp": Fusion(activation="swiglu", clamp=1.5),
    "clamp_before_geglu": Fusion(activation="geglu", clamp=1.5),
    "clamp_before_adding_one": Fusion(activation="swiglu_oai", clamp=1.5),
}

# Each has room for 128 columns of a gated FP8 result.
TILE = {"tile_n": 128, "stages": 3, "consumers": 2}
SCHEDULES = {
    "tall": TILE | {"tile_m": 128},
    "short": TILE | {"tile_m": 64, "consumers": 1},
    "swap": TILE | {"tile_m": 24, "swap": True},
    "swap_and_split": TILE | {"tile_m": 16, "swap": True, "split_k": 2},
}
# These are too narrow for FP8.
NARROW_SCHEDULES = {
    "split": {"tile_m": 64, "tile_n": 64, "stages": 3, "split_k": 3},
    "cluster": {"tile_m": 64, "tile_n": 40, "stages": 3, "cluster_n": 2},
    "staged": {"tile_m": 64, "tile_n": 64, "stages": 3, "store_stages": 2},
}


@pytest.mark.parametrize("step", STEPS)
def test_each_step_alone(device, step):
    run_and_check_fused(SMALL.but(out_dtype=torch.float32), STEPS[step], device)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=short_name)
@pytest.mark.parametrize("activation", get_args(fp8gemm.Activation))
def test_activation(device, activation, dtype):
    run_and_check_fused(SMALL.but(out_dtype=dtype), Fusion(activation=activation), device)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=short_name)
@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
def test_activations_at_their_extremes(device, activation, dtype):
    sizes = [0, 1e-30, 20, 100, 1e4, 1e20, 3e38]
    bias = torch.tensor([*sizes, *(-size for size in sizes), math.inf, math.nan], device=device)
    a, b = (torch.zeros(rows, 16, device=device).to(E4M3) for rows in (1, len(bias)))
    one = torch.ones((), device=device)
    result = fp8gemm.matmul(a, one, b, one, bias=bias, activation=activation, out_dtype=dtype)
    torch.testing.assert_close(result[0], bias.relu().to(dtype), equal_nan=True)


@pytest.mark.parametrize("fusion", [EVERYTHING, GATED], ids=["plain", "gated"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, E4M3], ids=short_name)
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_grouping(device, name, dtype, fusion):
    run_and_check_fused(ONE_OF_EACH[name].but(n=288, out_dtype=dtype), fusion, device)


@pytest.mark.parametrize("fusion", [EVERYTHING, GATED], ids=["plain", "gated"])
@pytest.mark.parametrize("name", GROUPED)
def test_inputs_for_each_group(device, name, fusion):
    fusion = dataclasses.replace(fusion, alpha="per_group", bias="per_group")
    run_and_check_fused(GROUPED[name], fusion, device)


@pytest.mark.parametrize("fusion", [EVERYTHING, GATED], ids=["plain", "gated"])
@pytest.mark.parametrize("dtype", [torch.float16, E4M3], ids=short_name)
@pytest.mark.parametrize("name", ["dense", "offsets"])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_schedules(device, schedule, name, dtype, fusion):
    case = ONE_OF_EACH[name].but(n=288, k=384, out_dtype=dtype, schedule=SCHEDULES[schedule])
    run_and_check_fused(case, fusion, device)


@pytest.mark.parametrize("fusion", [EVERYTHING, GATED], ids=["plain", "gated"])
@pytest.mark.parametrize("schedule", NARROW_SCHEDULES)
def test_narrow_schedules(device, schedule, fusion):
    case = ONE_OF_EACH["masked"].but(n=288, k=384, schedule=NARROW_SCHEDULES[schedule])
    run_and_check_fused(case, fusion, device)


@pytest.mark.parametrize("dtype", [torch.bfloat16, E4M3], ids=short_name)
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(1, 2, 16), (3, 258, 200), (65, 10, 130), (5, 64, 0), (0, 64, 128), (4, 0, 16)],
)
def test_odd_sizes(device, m, n, k, dtype):
    for fusion in (EVERYTHING, GATED):
        run_and_check_fused(Case(m, n, k, out_dtype=dtype), fusion, device)


@pytest.mark.parametrize("scaling", ["1x128", "row", "tensor"])
def test_gating_under_other_scalings(device, scaling):
    run_and_check_fused(SMALL.but(a_scaling=scaling, b_scaling=scaling), SWIGLU, device)


@pytest.mark.parametrize(
    ("dtype", "storage"),
    [(torch.bfloat16, "misaligned"), (torch.float16, "column"), (torch.float32, "spread")],
    ids=short_name,
)
def test_inputs_of_any_type_and_layout(device, dtype, storage):
    run_and_check_fused(SMALL, dataclasses.replace(GATED, dtype=dtype, storage=storage), device)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=short_name)
def test_accumulation_comes_last(device, dtype):
    run_and_check_fused(SMALL.but(out_dtype=dtype, accumulate=True), EVERYTHING, device)


@pytest.mark.parametrize("schedule", SCHEDULES | NARROW_SCHEDULES)
def test_the_residual_may_be_the_destination(device, schedule):
    case = SMALL.but(k=384, schedule=(SCHEDULES | NARROW_SCHEDULES)[schedule])
    call = FusedCall(case, Fusion(residual=True, dtype=torch.bfloat16), device)
    call.run(residual=call.output.tensor.copy_(call.keywords["residual"]))
    call.check()


@pytest.mark.parametrize("power_of_two", [False, True])
@pytest.mark.parametrize(
    ("dtype", "storage", "scales"), [(E4M3, "padded", "column"), (E5M2, "misaligned", "dense")]
)
def test_fp8_output_alone(device, dtype, storage, scales, power_of_two):
    fusion = Fusion(power_of_two=power_of_two, out_scale_storage=scales)
    run_and_check_fused(Case(70, 272, 256, out_dtype=dtype, out_storage=storage), fusion, device)


def test_fp8_output_of_zeros(device):
    run_and_check_fused(SMALL.but(out_dtype=E4M3), Fusion(alpha=0.0), device)


@pytest.mark.parametrize("dtype", [torch.bfloat16, E4M3], ids=short_name)
@pytest.mark.parametrize("name", GROUPED_ALONG_M)
def test_padding_is_zero_whatever_the_bias(device, name, dtype):
    case = GROUPED[name].but(n=288, out_dtype=dtype, zero_padding=True)
    run_and_check_fused(case, GATED, device)


def test_an_allocated_fp8_result_suits_the_next_matmul(device):
    call = FusedCall(Case(70, 400, 256, out_dtype=E4M3), SWIGLU, device)
    data, scales = call.run(out=None)
    assert (data.shape, data.stride()) == ((70, 200), (208, 1))
    assert (scales.shape, scales.stride()) == ((70, 2), (1, 72))
    call.output.tensor.copy_(data)
    call.scales.tensor.copy_(scales)
    call.check()


def test_values_of_alpha_share_a_kernel(device, compilations):
    for alpha in (0.5, 3, -1e-3):
        run_and_check_fused(Case(9, 24, 48), Fusion(alpha=alpha), device)
    assert compilations == ["TABLE", "ARTIFACT"]


def test_batch_invariant_rows_do_not_depend_on_m(device):
    call = FusedCall(Case(200, 272, 512, batch_invariant=True), SWIGLU, device)
    whole, (a, a_scales, *_) = call.run(), call.inputs
    call.inputs = call.inputs._replace(a=a[7:9], a_scales=a_scales[7:9])
    assert same_bits(call.run(out=None), whole[7:9])


@pytest.mark.parametrize(
    "mistake",
    [{"clamp": 1.6}, {"alpha": None}, {"residual": None}, {"power_of_two": True}],
    ids=lambda mistake: next(iter(mistake)),
)
def test_the_check_notices(device, mistake):
    call = FusedCall(SMALL.but(out_dtype=E4M3), GATED, device)
    call.run(**mistake)
    with pytest.raises(CheckError):
        call.check()
