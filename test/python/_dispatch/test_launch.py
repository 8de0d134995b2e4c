"""What must not change a result: repeats, other rows, the SM count, threads and launch order."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import fp8gemm
from common import E4M3, GROUPED, ONE_OF_EACH, same_bits
from fp8gemm.testing import Case, Inputs, Output, grouped_case, make_inputs, run, run_and_check


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_repeats_give_the_same_bits(device, name):
    # FP32 shows differences in the order of a sum, which BF16 would mostly round away.
    case = ONE_OF_EACH[name].but(out_dtype=torch.float32, accumulate=True)
    inputs = make_inputs(case, "random", device)
    results = []
    for seed in range(3):
        fp8gemm.configure_emulator(sm_count=4, seed=seed)
        results.append(run(case, inputs, Output(case, device).tensor))
    assert all(same_bits(result, results[0]) for result in results[1:])


def test_batch_invariant_rows_do_not_depend_on_m_or_the_sm_count(device):
    case = Case(300, 72, 1024, out_dtype=torch.float32, batch_invariant=True)
    inputs = make_inputs(case, "random", device)
    whole = run(case, inputs)
    for rows, max_sms in [(slice(7, 8), None), (slice(100, 116), 1), (slice(170, 300), 3)]:
        part = inputs._replace(a=inputs.a[rows], a_scales=inputs.a_scales[rows])
        assert same_bits(run(case, part, max_sms=max_sms), whole[rows])


def test_batch_invariant_rows_do_not_depend_on_their_group(device):
    case = grouped_case("offsets", [3, 150], n=72, k=1024, out_dtype=torch.float32)
    case = case.but(batch_invariant=True)
    inputs = make_inputs(case, "random", device)
    a, a_scales, b, b_scales, _ = inputs
    grouped = run(case, inputs)
    for group, rows, _ in case.pieces():
        alone = Inputs(a[rows], a_scales[rows], b[group], b_scales[group], None)
        assert same_bits(run(case, alone), grouped[rows])


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize("max_sms", [1, 3, 1000])
def test_sm_limit(device, name, max_sms):
    run_and_check(ONE_OF_EACH[name].but(max_sms=max_sms), device, data=("exact",))


@pytest.mark.parametrize("split_k", [1, 3])
def test_only_the_split_of_k_changes_bits(device, split_k):
    case = Case(70, 200, 896, out_dtype=torch.float32)
    inputs = make_inputs(case, "random", device)
    plain = {"tile_m": 64, "tile_n": 64, "stages": 3, "split_k": split_k}
    expected = run(case, inputs, schedule=plain)
    for fields, max_sms in [
        ({}, 3),
        ({"tile_m": 128, "tile_n": 48, "consumers": 2}, 7),
        ({"tile_m": 24, "swap": True}, 4),
        ({"tile_m": 8, "swap": True, "ctas_per_sm": 2}, None),
    ]:
        assert same_bits(run(case, inputs, schedule=plain | fields, max_sms=max_sms), expected)
    assert not same_bits(run(case, inputs, schedule=plain | {"split_k": 2}), expected)


def test_sm_limit_that_splits_a_cluster(device):
    schedule = {"tile_m": 64, "tile_n": 64, "stages": 3, "cluster_n": 2}
    run_and_check(Case(200, 200, 256, schedule=schedule, max_sms=3), device, data=("exact",))


def test_threads_share_a_call(device):
    case = Case(90, 88, 256)
    inputs = [make_inputs(case, "exact", device, seed) for seed in range(6)]
    outputs = [Output(case, device) for _ in inputs]
    with ThreadPoolExecutor(len(inputs)) as pool:
        list(pool.map(lambda i, output: run(case, i, output.tensor), inputs, outputs))
    for these, output in zip(inputs, outputs, strict=True):
        output.check(these, "exact")


@pytest.mark.parametrize("grouping", ["masked", "offsets", "k_grouped"])
def test_dependent_launch_reads_what_the_previous_kernel_wrote(device, grouping):
    case = GROUPED[grouping].but(dependent_launch=True)
    inputs = make_inputs(case, "exact", device)

    # PyTorch's kernels never let a successor start early, so a long matmul of ours writes the
    # metadata: it counts ones, and the FP32 number count * 2**-149 has the bits of the count.
    k = 1 << 17 if device.type == "cuda" else 512
    ones = torch.ones(1, k, device=device).to(E4M3)
    tallies = (torch.arange(k, device=device) < inputs.groups[:, None]).float().to(E4M3)
    a_scale, b_scale = (torch.full((1, 1), 2.0**power, device=device) for power in (-75, -74))
    counts = torch.empty(1, case.group_count, device=device)
    waiting = inputs._replace(groups=counts.view(torch.int32)[0])

    # Only once both kernels are loaded do the launches follow closely enough to overlap.
    for _ in range(10 if device.type == "cuda" else 1):
        output = Output(case, device)
        counts.zero_()
        fp8gemm.matmul(ones, a_scale, tallies, b_scale, out=counts, dependent_launch=True)
        run(case, waiting, output.tensor)
        assert torch.equal(waiting.groups, inputs.groups)
        output.check(inputs, "exact")


@pytest.mark.sanitizer
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_tensors_with_no_slack_around_them(device, name):
    """Guard bands would hide a stray read from compute-sanitizer, so these have none."""
    case = ONE_OF_EACH[name].but(zero_padding=name not in ("dense", "batched", "k_grouped"))
    inputs, output = make_inputs(case, "random", device), Output(case, device)
    tight = [t if t is None else t.clone(memory_format=torch.contiguous_format) for t in inputs]
    output.tensor.copy_(run(case, Inputs(*tight)))
    output.check(inputs, "random")
