"""K groups whose operands are each group's own matrix in turn."""

import pytest
import torch

import fp8gemm
from fp8gemm.testing import Output, grouped_case, make_inputs, run, run_and_check

WEIGHT_GRADIENT = {"b_scaling": "1x128", "out_dtype": torch.float32, "accumulate": True}
TWO = "tile_m = 128, tile_n = 128, stages = 2, consumers = 2"
SCHEDULES = {
    "chosen": None,
    "multicast": f"{TWO}, cluster_n = 2, store_stages = 1",
    "halved": f"{TWO}, halve_tail = true",
    "claimed": "tile_m = 64, tile_n = 32, stages = 4, dynamic = true",
    "split": "tile_m = 64, tile_n = 96, stages = 3, split_k = 2",
    "swapped": "tile_m = 24, tile_n = 64, stages = 3, swap = true, stream_b = true",
}


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_gives_the_bits_of_k_grouped(device, schedule):
    case = grouped_case("k_flat", [384, 0, 128, 256], m=136, n=200, k=896, **WEIGHT_GRADIENT)
    results = []
    for grouping in ("k_flat", "k_grouped"):
        case = case.but(grouping=grouping, schedule=schedule, max_sms=2)
        results.append(run(case, make_inputs(case, "random", device), Output(case, device).tensor))
    assert torch.equal(*results)


def test_each_groups_matrix_follows_the_last(device):
    parts = [torch.randint(-3, 4, (rows, k)).float() for rows in (5, 8) for k in (128, 256)]
    a, b = (
        torch.cat([x.flatten() for x in pair]).view(-1, 384).to(device, torch.float8_e4m3fn)
        for pair in (parts[:2], parts[2:])
    )
    one, sizes = torch.ones((), device=device), torch.tensor([128, 256], device=device).int()
    d = fp8gemm.grouped_matmul(a, one, b, one, sizes, grouping="k_flat", out_dtype=torch.float32)
    assert torch.equal(d.cpu(), torch.stack([parts[0] @ parts[2].T, parts[1] @ parts[3].T]))


@pytest.mark.parametrize("sizes", [[-5, 200, 2**31 - 1], [0, 0], [128] * 40], ids=str)
def test_clamps_sizes_as_k_grouped_does(device, sizes):
    run_and_check(grouped_case("k_flat", sizes, m=9, n=16, k=4352, **WEIGHT_GRADIENT), device)


def test_reads_any_strides_row_after_row(device):
    case = grouped_case("k_flat", [128, 256], m=20, n=24, a_storage="column", b_storage="sliced")
    run_and_check(case, device)


def test_serves_one_m_after_another(device):
    for m in (8, 300, 70):
        run_and_check(grouped_case("k_flat", [128, 128], m=m, n=16), device)


def test_refuses_part_of_a_block(device):
    with pytest.raises(fp8gemm.ArgumentError, match="128"):
        run_and_check(grouped_case("k_flat", [128], m=8, n=8, k=144), device)
