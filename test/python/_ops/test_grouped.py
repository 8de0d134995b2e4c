"""The four groupings: padding, empty groups and nonsense in the metadata."""

import pytest
import torch

import fp8gemm
from common import E5M2, GROUPED, GROUPED_ALONG_M
from fp8gemm.testing import Case, Output, grouped_case, make_inputs, run, run_and_check

INT_MIN, INT_MAX = -(2**31), 2**31 - 1
PAIRED = {"tile_m": 64, "tile_n": 64, "stages": 3, "cluster_n": 2, "store_stages": 2}


@pytest.mark.parametrize("grouping", GROUPED)
def test_padding_keeps_its_value(device, grouping):
    run_and_check(GROUPED[grouping], device)


@pytest.mark.parametrize("grouping", GROUPED_ALONG_M)
def test_zero_padding(device, grouping):
    run_and_check(GROUPED[grouping].but(zero_padding=True), device, data=("exact",))


def test_zero_padding_beside_a_split(device):
    case = GROUPED["contiguous"].but(zero_padding=True, out_dtype=torch.float32)
    schedule = {"tile_m": 64, "tile_n": 256, "stages": 2, "split_k": 4, "store_stages": 3}
    run_and_check(case.but(schedule=schedule), device, data=("exact",))


@pytest.mark.parametrize("grouping", GROUPED)
def test_an_allocated_result_has_zero_padding(device, grouping):
    case = GROUPED[grouping]
    inputs = make_inputs(case, "exact", device)
    output = Output(case.but(zero_padding=grouping != "k_grouped"), device)
    # Fresh memory is often zero already, which would hide rows that were left out.
    torch.use_deterministic_algorithms(True)
    try:
        assert output.tensor.new_empty_strided((4,), (1,)).isnan().all()
        result = run(case, inputs)
    finally:
        torch.use_deterministic_algorithms(False)
    output.tensor.copy_(result)
    output.check(inputs, "exact")


@pytest.mark.parametrize("grouping", GROUPED)
def test_accumulation(device, grouping):
    run_and_check(GROUPED[grouping].but(accumulate=True, out_dtype=torch.float32), device)


@pytest.mark.parametrize("grouping", GROUPED)
@pytest.mark.parametrize("scalings", [("128x128", "row"), ("tensor", "1x128")], ids="-".join)
def test_other_types_and_scalings(device, grouping, scalings):
    case = GROUPED[grouping].but(a_scaling=scalings[0], b_scaling=scalings[1], a_dtype=E5M2)
    case = case.but(out_dtype=torch.float16, scale_storage="misaligned")
    run_and_check(case, device, data=("exact",))


@pytest.mark.parametrize("grouping", GROUPED)
def test_all_groups_empty(device, grouping):
    case = GROUPED[grouping]
    nothing = (-1 if grouping == "contiguous" else 0,) * len(case.metadata)
    run_and_check(case.but(metadata=nothing), device, data=("exact",))


@pytest.mark.parametrize("grouping", GROUPED_ALONG_M)
def test_no_rows(device, grouping):
    case = grouped_case(grouping, [0, 0], n=64, k=128)
    assert run(case, make_inputs(case, "exact", device)).shape == case.out_shape


def test_no_columns(device):
    run_and_check(grouped_case("k_grouped", [0, 0], m=70, n=64), device, data=("exact",))


def test_contiguous_groups_in_any_order_around_a_block_of_padding(device):
    ids = [2] * 128 + [-1] * 128 + [0] * 100 + [-1] * 28 + [2] * 5
    run_and_check(GROUPED["contiguous"].but(m=len(ids), metadata=tuple(ids)), device)


@pytest.mark.parametrize("max_m", [1, 8, 16, 32])
def test_masked_tile_taller_than_a_group(device, max_m):
    case = grouped_case("masked", [max_m, 0, max_m // 2, max_m], n=136, k=256)
    run_and_check(case, device, data=("exact",))


@pytest.mark.parametrize("alignment", [16, 128])
@pytest.mark.parametrize("zero_padding", [False, True])
def test_aligned_offsets(device, alignment, zero_padding):
    case = grouped_case("offsets", [67, 0, 128, 3], n=72, k=256, m=420, alignment=alignment)
    run_and_check(case.but(zero_padding=zero_padding), device, data=("exact",))


@pytest.mark.parametrize("grouping", GROUPED_ALONG_M)
def test_very_uneven_groups(device, grouping):
    case = grouped_case(grouping, [162, 0, 2577, 446, 0, 83], n=32, k=128)
    run_and_check(case, device, data=("exact",))


@pytest.mark.parametrize("grouping", GROUPED)
def test_odd_number_of_tiles_under_a_cluster(device, grouping):
    run_and_check(GROUPED[grouping].but(schedule=PAIRED), device, data=("exact",))


def test_k_groups_with_fewer_tiles_than_sms(device):
    case = grouped_case("k_grouped", [128] * 12, m=64, n=64, b_scaling="1x128")
    run_and_check(case.but(out_dtype=torch.float32, accumulate=True), device)


@pytest.mark.parametrize("grouping", GROUPED)
def test_the_most_groups(device, grouping):
    unit = 128 if grouping == "k_grouped" else 5
    sizes = [unit if group in (0, 31, 32, 500, 1023) else 0 for group in range(1024)]
    shared = {"m": 8} if grouping == "k_grouped" else {"k": 32}
    case = grouped_case(
        grouping, sizes, n=8, schedule="tile_m = 64, tile_n = 8, stages = 2", **shared
    )
    run_and_check(case, device, data=("exact",))


@pytest.mark.parametrize("grouping", GROUPED)
def test_strided_metadata(device, grouping):
    case = GROUPED[grouping]
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    interleaved = torch.stack([torch.ones_like(inputs.groups), inputs.groups], 1)
    run(case, inputs._replace(groups=interleaved[:, 1]), output.tensor)
    output.check(inputs, "exact")


def _contiguous(*runs: tuple[int, int]) -> Case:
    ids = tuple(group for group, length in runs for _ in range(length))
    return GROUPED["contiguous"].but(m=len(ids), metadata=ids)


NONSENSE = {
    "id-out-of-range": _contiguous((3, 128), (INT_MAX, 128), (1, 128), (INT_MIN, 16)),
    "id-changes-in-a-block": _contiguous((0, 70), (1, 20), (0, 38), (-1, 1), (2, 127), (1, 144)),
    "count-too-large": GROUPED["masked"].but(metadata=(151, INT_MAX, 3)),
    "count-negative": GROUPED["masked"].but(metadata=(-1, 70, INT_MIN)),
    "offsets-decrease": GROUPED["offsets"].but(metadata=(100, 30, 170)),
    "offsets-out-of-range": GROUPED["offsets"].but(metadata=(INT_MIN, 231, INT_MAX)),
    "k-not-a-multiple": GROUPED["k_grouped"].but(metadata=(200, 127, 129)),
    "k-negative": GROUPED["k_grouped"].but(metadata=(-128, 256, INT_MIN)),
    "k-too-large": GROUPED["k_grouped"].but(metadata=(128, INT_MAX, INT_MAX)),
}


@pytest.mark.parametrize("name", NONSENSE)
def test_nonsense_metadata_is_clamped(device, name):
    run_and_check(NONSENSE[name], device, data=("exact",))


@pytest.mark.parametrize("name", NONSENSE)
def test_check_groups_refuses_nonsense(device, name):
    case = NONSENSE[name]
    with pytest.raises(fp8gemm.ArgumentError, match="groups"):
        run(
            case, make_inputs(case, "exact", device), Output(case, device).tensor, check_groups=True
        )


@pytest.mark.parametrize("grouping", GROUPED)
def test_check_groups_accepts_sense(device, grouping):
    case = GROUPED[grouping]
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    run(case, inputs, output.tensor, check_groups=True)
    output.check(inputs, "exact")


def test_keep_tail(device):
    case = grouped_case("offsets", [5, 0, 70], n=64, k=128, m=200, alignment=16)
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    output.before[5:16] = output.before[86:96] = 0
    run(case, inputs, output.tensor, zero_padding=True, keep_tail=True)
    output.check(inputs, "exact")
    with pytest.raises(fp8gemm.ArgumentError, match="keep_tail limits zero_padding in a given out"):
        run(case, inputs, zero_padding=True, keep_tail=True)
