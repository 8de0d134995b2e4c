"""What the emulator is too slow for, or does not have: real sizes, streams and graphs."""

import pytest
import torch

import fp8gemm
from common import ONE_OF_EACH, same_bits
from fp8gemm.bench.workloads import load_workloads
from fp8gemm.testing import Case, Output, grouped_case, make_inputs, run, run_and_check
from fp8gemm.testing.storage import POISON

pytestmark = pytest.mark.gpu

WEIGHT_GRADIENT = {"b_scaling": "1x128", "out_dtype": torch.float32}


@pytest.mark.parametrize("workload", load_workloads(), ids=lambda workload: workload.name)
def test_workload(device, workload):
    run_and_check(workload.case, device)


def test_sizes_that_break_32_bit_offsets(device):
    """They share one test, so that parallel workers do not hold both in memory at once."""
    weights = grouped_case("offsets", [3, 0, 70, 1] * 64, n=4096, k=7168)
    assert weights.group_count * weights.n * weights.k > 2**32
    rows = Case(524_416, 4096, 4096)
    assert rows.m * rows.k > 2**31
    for case in (weights, rows, rows.but(k=128, out_storage="misaligned")):
        run_and_check(case, device, data=("exact",))
        torch.cuda.empty_cache()


def test_partial_sums_are_read_before_a_peer_overwrites_them(device):
    """Four pieces pass through one slot, while the SM's other CTA keeps shared memory busy."""
    tile = {"tile_m": 128, "tile_n": 96, "stages": 3, "consumers": 2}
    schedule = tile | {"band": 8, "split_k": 3, "ctas_per_sm": 2}
    run_and_check(Case(128, 7168, 16000, schedule=schedule), device)


def test_many_k_groups_with_fewer_tiles_than_sms(device):
    case = grouped_case("k_grouped", [128, 256, 0, 384] * 32, m=2048, n=768, **WEIGHT_GRADIENT)
    run_and_check(case.but(accumulate=True), device)


@pytest.mark.parametrize(
    "case",
    [
        grouped_case("k_grouped", [128, 640, 0, 384, 128] * 2, m=1024, n=768, **WEIGHT_GRADIENT),
        grouped_case("masked", [162, 0, 577, 446, 1, 83], n=2112, k=1024),
        grouped_case("offsets", [162, 0, 2577, 446, 0, 83], n=2112, k=1024),
    ],
    ids=lambda case: case.grouping,
)
def test_two_thousand_repeats_give_the_same_bits(device, case):
    inputs, first = make_inputs(case, "random", device), Output(case, device)
    run(case, inputs, first.tensor)
    first.check(inputs, "random")
    out = torch.empty_like(first.tensor)
    # Counting on the device keeps the launches back to back.
    differing = torch.zeros((), dtype=torch.int64, device=device)
    for _ in range(2000):
        out.view(torch.int16).fill_(-1)
        run(case, inputs, out)
        differing += (out.view(torch.int16) != first.tensor.view(torch.int16)).any()
    assert int(differing) == 0


@pytest.mark.parametrize("grouping", ["contiguous", "masked", "offsets", "k_grouped"])
@pytest.mark.parametrize("dependent_launch", [False, True])
def test_graph_replay_follows_changed_routing(device, grouping, dependent_launch):
    def routed(sizes):
        m = {"masked": 256, "k_grouped": 200}.get(grouping, 768)
        return grouped_case(grouping, sizes, m=m, n=264, k=768, dependent_launch=dependent_launch)

    # With every row live, no input is NaN, so any other routing can use the same ones.
    full = routed([256, 256, 256])
    inputs, output = make_inputs(full, "exact", device), Output(full, device)
    run(full, inputs, output.tensor)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run(full, inputs, output.tensor)

    uneven = [128, 512, 0] if grouping == "k_grouped" else [1, 255, 70]
    for sizes in ([0, 128, 256], uneven, [0, 0, 0], [256, 256, 256]):
        output.case = routed(sizes)
        inputs.groups.copy_(torch.tensor(output.case.metadata))
        output.tensor.view(torch.uint8).fill_(POISON)
        graph.replay()
        output.check(inputs, "exact")


def test_capture_of_a_first_call_that_repacks_and_allocates(device):
    case = Case(100, 200, 1368, a_storage="dense", b_storage="dense")
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run(case, inputs)
    graph.replay()
    output.tensor.copy_(result)
    output.check(inputs, "exact")


def test_check_groups_is_refused_under_capture(device):
    case = ONE_OF_EACH["masked"]
    inputs, out = make_inputs(case, "exact", device), Output(case, device).tensor
    run(case, inputs, out, check_groups=True)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        run(case, inputs, out)
        with pytest.raises(fp8gemm.ArgumentError, match="check_groups waits for the GPU"):
            run(case, inputs, out, check_groups=True)


def test_the_current_stream_is_used(device):
    case = ONE_OF_EACH["dense"]
    inputs = make_inputs(case, "exact", device)
    expected = run(case, inputs)
    late = inputs._replace(a_scales=torch.zeros_like(inputs.a_scales))
    out = torch.empty_like(expected)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # On any other stream, the kernel would overtake this wait and read zeros.
        torch.cuda._sleep(100_000_000)
        late.a_scales.copy_(inputs.a_scales)
        run(case, late, out)
    torch.cuda.synchronize()
    assert same_bits(out, expected)


def test_metadata_left_on_the_host(device):
    case = ONE_OF_EACH["offsets"]
    inputs = make_inputs(case, "exact", device)
    with pytest.raises(fp8gemm.ArgumentError, match="groups is on cpu and a is on cuda:0"):
        run(case, inputs._replace(groups=inputs.groups.cpu()))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_in_one_process(device):
    case, other = ONE_OF_EACH["dense"], torch.device("cuda", 1)
    for location in (device, other, device):
        run_and_check(case, location)
    inputs = make_inputs(case, "exact", device)
    with pytest.raises(fp8gemm.ArgumentError, match="b is on cuda:1 and a is on cuda:0"):
        run(case, inputs._replace(b=inputs.b.to(other)))


def test_streams_and_graphs_do_not_share_a_tile_counter(device):
    """Few SMs each let the launches overlap, and a shared counter would make them skip tiles."""
    schedule = {"tile_m": 64, "tile_n": 64, "stages": 3, "dynamic": True}
    case = grouped_case("offsets", [700, 0, 333], n=1024, k=2048, schedule=schedule, max_sms=8)
    inputs = make_inputs(case, "exact", device)
    outputs, streams = zip(
        *((Output(case, device), torch.cuda.Stream()) for _ in range(4)), strict=True
    )
    graphs = [torch.cuda.CUDAGraph() for _ in range(2)]
    for graph, output in zip(graphs, outputs, strict=False):
        with torch.cuda.graph(graph, stream=streams[3]):
            run(case, inputs, output.tensor)

    for _ in range(5):
        for index, (output, stream) in enumerate(zip(outputs, streams, strict=True)):
            with torch.cuda.stream(stream):
                output.tensor.view(torch.uint8).fill_(POISON)
                graphs[index].replay() if index < 2 else run(case, inputs, output.tensor)
        torch.cuda.synchronize()
        for output in outputs:
            output.check(inputs, "exact")
