"""`matmul` on stacks of matrices. ONE_OF_EACH and the property test have such cases too."""

import pytest
import torch

import fp8gemm
from common import same_bits
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._ir.shapes import MAX_GROUPS
from fp8gemm.testing import Case, kernel_of, make_inputs, run, run_and_check

BATCH = Case(200, 136, 256, "batched", 3)
SCHEDULES = {
    "cluster_m": {"tile_m": 64, "tile_n": 64, "cluster_m": 2, "store_stages": 1, "band": 2},
    "cluster_n": {"tile_m": 128, "tile_n": 64, "cluster_n": 2},
    "split_k": {"tile_m": 64, "tile_n": 64, "split_k": 2},
    "swap": {"tile_m": 48, "tile_n": 64, "swap": True},
    "halves": {"tile_m": 128, "tile_n": 64, "halve_tail": True, "store_stages": 1, "dynamic": True},
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_no_tile_reaches_into_the_next_matrix(device, name):
    case = BATCH.but(m=150, schedule={"stages": 2, **SCHEDULES[name]}, max_sms=4)
    run_and_check(case, device, data=("exact",))


def test_heads_are_multiplied_where_they_lie(device):
    case = BATCH.but(a_storage="interleaved", b_storage="interleaved", out_storage="interleaved")
    run_and_check(case, device)
    assert "unaligned_output" not in kernel_of(case).ir

    inputs = make_inputs(case, "exact", device)
    (plan,) = find_plans(lambda: run(case, inputs))
    assert list(plan.launches[0].arguments[:4]) == list(plan.inputs)


def test_each_matrix_has_the_bits_of_its_own_matmul(device):
    case = BATCH.but(m=9, batch_invariant=True)
    a, a_scales, b, b_scales, _ = inputs = make_inputs(case, "random", device)
    for actual, *operands in zip(run(case, inputs), a, a_scales, b, b_scales, strict=True):
        assert same_bits(actual, fp8gemm.matmul(*operands, batch_invariant=True))


def test_more_matrices_than_a_grouped_matmul_takes(device):
    schedule = {"tile_m": 64, "tile_n": 8, "stages": 2}
    case = Case(1, 8, 16, "batched", MAX_GROUPS + 3, schedule=schedule)
    run_and_check(case, device, data=("exact",))


def test_no_matrices(device):
    case = BATCH.but(group_count=0)
    bias = torch.empty(0, case.n, device=device)
    assert run(case, make_inputs(case, "exact", device), bias=bias).shape == (0, case.m, case.n)
