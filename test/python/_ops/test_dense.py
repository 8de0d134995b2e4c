"""Dense matmuls: sizes, layouts and schedules."""

import pytest
import torch

import fp8gemm
from common import same_bits, short_name
from fp8gemm.testing import Case, Output, make_inputs, run, run_and_check

BASE = Case(150, 136, 384)


@pytest.mark.parametrize("m", [1, 2, 3, 63, 64, 65, 129, 333])
def test_any_m(device, m):
    run_and_check(BASE.but(m=m), device)


@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        (5, 576, 576),
        (3, 2112, 192),
        (70, 128, 64),
        (33, 8, 640),
        (1, 1, 1),
        (77, 129, 131),
        (130, 255, 17),
        (20, 72, 1368),
    ],
)
def test_odd_sizes(device, m, n, k):
    run_and_check(Case(m, n, k, a_storage="dense", b_storage="dense"), device)


@pytest.mark.parametrize(("m", "n"), [(0, 128), (5, 0)])
def test_empty_result(device, m, n):
    a = torch.empty(m, 256, dtype=torch.float8_e4m3fn, device=device)
    b = torch.empty(n, 256, dtype=torch.float8_e4m3fn, device=device)
    assert 0 in (a.data_ptr(), b.data_ptr())
    out = fp8gemm.matmul(a, torch.ones(m, 2, device=device), b, torch.ones(n, 2, device=device))
    assert out.shape == (m, n)


@pytest.mark.parametrize("accumulate", [False, True])
def test_empty_k_contributes_zero(device, accumulate):
    run_and_check(Case(70, 136, 0, accumulate=accumulate), device)


@pytest.mark.parametrize("storage", ["dense", "padded", "column", "sliced", "misaligned", "spread"])
@pytest.mark.parametrize("b_scaling", ["128x128", "1x128"])
def test_scale_layouts(device, storage, b_scaling):
    run_and_check(BASE.but(m=67, scale_storage=storage, b_scaling=b_scaling), device)


def test_broadcast_scales(device):
    inputs, output = make_inputs(BASE, "exact", device), Output(BASE, device)
    inputs = inputs._replace(
        a_scales=inputs.a_scales[:1].expand_as(inputs.a_scales),
        b_scales=inputs.b_scales[:, :1].expand_as(inputs.b_scales),
    )
    run(BASE, inputs, output.tensor)
    output.check(inputs, "exact")


@pytest.mark.parametrize("storage", ["column", "sliced", "misaligned", "spread"])
def test_operand_layouts(device, storage):
    run_and_check(BASE.but(a_storage=storage, b_storage=storage), device, data=("exact",))


@pytest.mark.parametrize("storage", ["column", "sliced", "misaligned", "spread"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=short_name)
def test_output_layouts(device, storage, dtype):
    run_and_check(BASE.but(out_storage=storage, out_dtype=dtype), device, data=("exact",))


@pytest.mark.parametrize("stride", [0, 3, 2**40 + 1])
def test_a_dimension_of_size_one_may_have_any_stride(device, stride):
    case = Case(1, 128, 128)
    inputs, output = make_inputs(case, "exact", device), Output(case, device)

    def restride(tensor):
        strides = [
            stride if n == 1 else s for n, s in zip(tensor.shape, tensor.stride(), strict=True)
        ]
        return tensor.as_strided(tensor.shape, strides)

    fp8gemm.matmul(*map(restride, inputs[:4]), out=restride(output.tensor))
    output.check(inputs, "exact")


@pytest.mark.parametrize("store_stages", [0, 2])
def test_a_16_bit_accumulate_may_store_either_way(device, store_stages):
    schedule = {"tile_m": 64, "tile_n": 64, "stages": 3, "store_stages": store_stages}
    run_and_check(Case(100, 136, 256, schedule=schedule, accumulate=True), device)


@pytest.mark.parametrize("store_stages", [0, 2])
def test_tile_wider_than_n(device, store_stages):
    schedule = {"tile_m": 64, "tile_n": 128, "stages": 3, "store_stages": store_stages}
    run_and_check(Case(100, 40, 256, schedule=schedule), device)


@pytest.mark.parametrize(
    "schedule",
    [
        "tile_m = 256, tile_n = 128, stages = 3, consumers = 2, cluster_n = 2, store_stages = 2",
        "tile_m = 128, tile_n = 256, stages = 3, consumers = 2, cluster_m = 2, unroll = 4",
        "tile_m = 128, tile_n = 192, stages = 3, consumers = 2, store_stages = 2",
        "tile_m = 64, tile_n = 112, stages = 2, band = 2, unroll = 2",
    ],
    ids=["256x128", "128x256", "128x192", "64x112"],
)
def test_large_and_straddling_tiles(device, schedule):
    # There is an odd number of tiles each way, and of K blocks.
    run_and_check(Case(290, 328, 640, schedule=schedule), device, data=("exact",))


@pytest.mark.parametrize(("tile_m", "tile_n"), [(128, 192), (192, 32), (256, 64)])
def test_pieces_with_equal_promotions_keep_their_own_results(device, tile_m, tile_n):
    """With one scale and at most one block of K, ptxas is tempted to merge them."""
    schedule = {"tile_m": tile_m, "tile_n": tile_n, "stages": 2, "split_k": 2}
    case = Case(256, 192, 128, a_scaling="tensor", schedule=schedule)
    run_and_check(case, device, data=("exact",))


def test_allocated_result(device):
    inputs, output = make_inputs(BASE, "random", device), Output(BASE, device)
    assert run(BASE, inputs, output.tensor) is output.tensor
    output.check(inputs, "random")
    allocated = fp8gemm.matmul(*inputs[:4])
    assert allocated.is_contiguous()
    assert same_bits(allocated, output.tensor)
