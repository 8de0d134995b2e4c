"""Calls keep their order and their own tile counters, whatever CUDA state surrounds them."""

import contextlib
import ctypes
import gc
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch

import fp8gemm
from common import same_bits
from fp8gemm.testing import Case, grouped_case, make_inputs, run

pytestmark = pytest.mark.gpu

DENSE = Case(64, 256, 512)
# Few SMs let launches overlap, and a counter that two of them used would make them skip tiles.
DYNAMIC = grouped_case(
    "offsets",
    [700, 0, 333],
    n=1024,
    k=2048,
    schedule={"tile_m": 64, "tile_n": 64, "stages": 3, "dynamic": True},
    max_sms=8,
)
LONG_WAIT_CYCLES = 300_000_000
NON_BLOCKING = 1
PER_THREAD_STREAM = 2


def call_driver(name, *arguments):
    assert getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments) == 0, name


def create(name, *arguments):
    handle = ctypes.c_void_p()
    call_driver(name, ctypes.byref(handle), *arguments)
    return handle


@contextlib.contextmanager
def short_lived_stream():
    """It is destroyed without waiting for its work."""
    handle = create("cuStreamCreate", NON_BLOCKING)
    with torch.cuda.stream(torch.cuda.ExternalStream(handle.value)):
        yield torch.cuda.current_stream()
    call_driver("cuStreamDestroy_v2", handle)


@contextlib.contextmanager
def current(green):
    green.set_context()
    try:
        yield
    finally:
        green.pop_context()


def make_green_context():
    contexts = pytest.importorskip("torch.cuda.green_contexts")
    return contexts.GreenContext.create(num_sms=32, device_id=0)


def prepare(case, device, count):
    """Inputs, the right result, and `count` places for it, with every kernel loaded."""
    inputs = make_inputs(case, "exact", device)
    expected = run(case, inputs)
    outs = expected.new_zeros(count, *expected.shape)
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    return inputs, expected, outs


def close_gate():
    """An event that holds back whatever waits for it, so that all of that starts together."""
    torch.cuda._sleep(LONG_WAIT_CYCLES)
    gate = torch.cuda.Event()
    gate.record()
    return gate


def count_wrong(outs, expected):
    torch.cuda.synchronize()
    return sum(not same_bits(out, expected) for out in outs)


def in_new_process(check, **environment):
    """For state that a process cannot undo. `check` is a function of this file."""
    code = f"import torch, {__name__} as tests; tests.{check.__name__}(torch.device('cuda', 0))"
    folders = [Path(__file__).parent, Path(fp8gemm.__file__).parents[1], *sys.path]
    environment = os.environ | environment | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True, timeout=240)


@pytest.mark.parametrize("case", [DENSE, DYNAMIC], ids=["static", "dynamic"])
def test_the_default_stream_of_a_green_context(device, case):
    inputs, expected, outs = prepare(case, device, 3)
    late = inputs._replace(a_scales=torch.zeros_like(inputs.a_scales))
    result, green = torch.zeros_like(expected), make_green_context()
    for out in outs:
        late.a_scales.zero_()
        result.zero_()
        torch.cuda.synchronize()
        with current(green):
            torch.cuda._sleep(LONG_WAIT_CYCLES)
            late.a_scales.copy_(inputs.a_scales)
            run(case, late, result)
            out.copy_(result)
            torch.cuda.synchronize()
    assert count_wrong(outs, expected) == 0


def test_a_stream_of_a_green_context(device):
    schedule = {"tile_m": 16, "tile_n": 64, "stages": 4, "swap": True, "split_k": 8}
    green = make_green_context()
    for case in (Case(16, 640, 7168, schedule=schedule), DYNAMIC):
        inputs, expected, outs = prepare(case, device, 1)
        with torch.cuda.stream(green.Stream()):
            run(case, inputs, outs[0])
            torch.cuda.current_stream().synchronize()
        assert count_wrong(outs, expected) == 0


def check_another_context(device):
    inputs, expected, outs = prepare(DENSE, device, 2)
    scales = inputs.a_scales.contiguous()
    late = inputs._replace(a_scales=torch.zeros_like(scales))
    run(DENSE, late, outs[0])
    torch.cuda.synchronize()

    def copy(to, source):
        addresses = (ctypes.c_uint64(tensor.data_ptr()) for tensor in (to, source))
        call_driver("cuMemcpyAsync", *addresses, ctypes.c_size_t(source.nbytes), None)

    context = create("cuCtxCreate_v2", 0, 0)
    # libc's usleep holds this context's default stream for 0.3 s.
    call_driver("cuLaunchHostFunc", None, ctypes.CDLL(None).usleep, ctypes.c_void_p(300_000))
    copy(late.a_scales, scales)
    run(DENSE, late, outs[0])
    copy(outs[1], outs[0])
    call_driver("cuStreamSynchronize", None)
    call_driver("cuCtxDestroy_v2", context)
    assert count_wrong(outs, expected) == 0


def test_the_default_stream_of_another_context():
    in_new_process(check_another_context)


def test_a_new_stream_with_the_handle_of_a_busy_one(device):
    inputs, expected, outs = prepare(DYNAMIC, device, 20)
    gate = close_gate()
    for batch in outs.split(5):
        with short_lived_stream() as stream:
            stream.wait_event(gate)
            for out in batch:
                run(DYNAMIC, inputs, out)
    assert count_wrong(outs, expected) == 0


def test_the_default_streams_of_threads(device):
    inputs, expected, outs = prepare(DYNAMIC, device, 20)
    gate = close_gate()

    def work(batch):
        with torch.cuda.stream(torch.cuda.ExternalStream(PER_THREAD_STREAM)):
            torch.cuda.current_stream().wait_event(gate)
            for out in batch:
                run(DYNAMIC, inputs, out)
            torch.cuda.current_stream().synchronize()

    threads = [threading.Thread(target=work, args=[batch]) for batch in outs.split(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert count_wrong(outs, expected) == 0


def check_thousands_of_streams(device):
    inputs, expected, outs = prepare(DYNAMIC, device, 8)
    for _ in range(4200):
        with short_lived_stream() as stream:
            run(DYNAMIC, inputs, outs[0])
            stream.synchronize()
    outs.zero_()
    gate = close_gate()
    for out in outs:
        with short_lived_stream() as stream:
            stream.wait_event(gate)
            run(DYNAMIC, inputs, out)
    assert count_wrong(outs, expected) == 0


def test_more_streams_than_keep_a_counter():
    in_new_process(check_thousands_of_streams)


def test_graphs_take_the_counters_of_destroyed_graphs_only(device):
    inputs, expected, outs = prepare(DYNAMIC, device, 4)
    graphs = {}
    for turn in range(20):
        graph = graphs[turn % 4] = torch.cuda.CUDAGraph()
        gc.collect()
        with torch.cuda.graph(graph):
            run(DYNAMIC, inputs, outs[turn % 4])
    gate = close_gate()
    for graph in graphs.values():
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda.current_stream().wait_event(gate)
            graph.replay()
    assert count_wrong(outs, expected) == 0


def check_graph_allocations(device):
    assert torch.cuda.get_allocator_backend() == "cudaMallocAsync"
    for case in (DENSE, DYNAMIC):
        inputs, expected, _ = prepare(case, device, 0)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            copied = inputs._replace(a_scales=inputs.a_scales.clone())
            result = run(case, copied)
        graph.replay()
        # Once the graph has run, calls outside it can use its memory.
        assert count_wrong([result, run(case, copied)], expected) == 0


def test_capture_with_the_stream_ordered_allocator():
    in_new_process(check_graph_allocations, PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
