"""Keeping one product ahead of the promotion changes no bit."""

import pytest
import torch

from fp8gemm.testing import Case, Output, grouped_case, kernel_of, make_inputs, run

# Eleven blocks of K, the last one short: whole bodies of the loop, and a remainder.
DENSE = Case(130, 200, 1344)
CASES = {
    "dense": (DENSE, "tile_m = 64, tile_n = 64, unroll = 4"),
    "once round the ring": (DENSE, "tile_m = 64, tile_n = 128, unroll = 5"),
    "two pieces": (DENSE, "tile_m = 256, tile_n = 32, consumers = 2, unroll = 1"),
    "swapped": (DENSE.but(m=20), "tile_m = 24, tile_n = 64, swap = true, unroll = 8"),
    "split": (DENSE, "tile_m = 64, tile_n = 48, split_k = 3, unroll = 3"),
    "multicast": (DENSE, "tile_m = 64, tile_n = 64, cluster_m = 2, unroll = 2"),
    "a scale for each column": (
        DENSE.but(b_scaling="1x128"),
        "tile_m = 64, tile_n = 64, unroll = 4",
    ),
    "empty pieces": (
        grouped_case("offsets", [70, 0, 5, 129], n=64, k=1344),
        "tile_m = 128, tile_n = 64, consumers = 2, dynamic = true, unroll = 4",
    ),
    "groups along K": (
        grouped_case("k_grouped", [640, 0, 128], m=64, n=64, b_scaling="1x128"),
        "tile_m = 64, tile_n = 64, unroll = 2",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_bits_are_those_of_one_product_at_a_time(name, device):
    case, schedule = CASES[name]
    inputs, results = make_inputs(case, "random", device), []
    for stages, is_pipelined in ((4, False), (5, True)):
        scheduled = case.but(schedule=f"{schedule}, stages = {stages}")
        assert ("wait_group.sync.aligned 1" in kernel_of(scheduled).ptx) == is_pipelined
        output = Output(case, device)
        run(scheduled, inputs, output.tensor)
        output.check(inputs, "random")
        results.append(output.tensor)
    torch.testing.assert_close(*results, rtol=0, atol=0, equal_nan=True)
