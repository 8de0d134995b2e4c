"""A number as `alpha`, which is kept on the device."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import fp8gemm
from common import ONE_OF_EACH
from fp8gemm._interop import scalars
from fp8gemm.testing import make_inputs, run


@pytest.fixture
def multiply(device, monkeypatch):
    """Gives 16 times alpha. No value has been kept yet."""
    monkeypatch.setattr(scalars, "_pool_on", functools.cache(scalars._Pool))
    ones = torch.ones(1, 16, device=device).to(torch.float8_e4m3fn)
    scale = torch.ones((), device=device)
    return lambda alpha, out=None: fp8gemm.matmul(ones, scale, ones, scale, alpha=alpha, out=out)


def test_values_beyond_those_that_are_kept(device, multiply, monkeypatch):
    monkeypatch.setattr(scalars, "_KEPT_VALUES", 3)
    for alpha in [2, 0.5, -3.0, np.float32(7), 0.25] * 2:
        assert multiply(alpha).item() == 16 * alpha
    beside = functools.partial(scalars.scalar_beside, torch.empty(0, device=device))
    assert beside(0.5) is beside(0.5)
    assert beside(0.25) is not beside(0.25)


def test_zero_keeps_its_sign(multiply):
    assert [multiply(alpha).signbit().item() for alpha in (0.0, -0.0)] == [False, True]


def test_inference_mode_leaves_no_trace(multiply):
    with torch.inference_mode():
        assert multiply(2).item() == 32
    assert [multiply(alpha).item() for alpha in (2, 3)] == [32, 48]


@pytest.mark.emulator
def test_other_arrays(device):
    ones = fp8gemm.Array(np.full((1, 16), 0x38, np.uint8), "float8_e4m3fn")
    scale = np.ones((), np.float32)
    for alpha in (2, 0):
        assert fp8gemm.matmul(ones, scale, ones, scale, alpha=alpha).numpy() == 16 * alpha


@pytest.mark.parametrize("where", ["meta", "no Hopper"])
def test_a_call_is_explained_where_it_could_not_run(multiply, monkeypatch, where):
    def refuse(*_, **__):
        raise fp8gemm.NoDeviceError

    monkeypatch.setattr(scalars.arrays, "allocate", refuse)
    with torch.device("meta" if where == "meta" else "cpu"):
        a, scale = torch.empty(1, 16, dtype=torch.float8_e4m3fn), torch.empty(())
    assert "%alpha" in fp8gemm.explain(fp8gemm.matmul, a, scale, a, scale, alpha=2).ir


@pytest.mark.gpu
def test_a_value_that_a_graph_saw_first(multiply):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        multiply(2)
        with torch.cuda.graph(graph, stream=stream):
            captured = multiply(2), multiply(3)
        assert multiply(3).item() == 48
        graph.replay()
        assert [result.item() for result in captured] == [32, 48]


@pytest.mark.gpu
def test_a_new_value_waits_for_no_stream_and_a_graph_sees_it_on_any(multiply):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        multiply(2)
        torch.cuda.synchronize()
        torch.cuda._sleep(2_000_000_000)
        multiply(3)
        assert not stream.query()
        graph.capture_begin()
        captured = multiply(3)
        graph.capture_end()
    graph.replay()
    assert captured.item() == 48
    torch.cuda.synchronize()


@pytest.mark.gpu
def test_a_value_does_not_disturb_another_threads_capture(device, multiply):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def on_its_stream(alpha):
        with torch.cuda.stream(stream):
            return multiply(alpha, out=out)

    out = multiply(1)
    torch.cuda.synchronize()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(on_its_stream, 2).result()
        with torch.cuda.graph(graph):
            captured = multiply(5)
            list(thread.map(on_its_stream, (2, 3)))
    graph.replay()
    torch.cuda.synchronize()
    assert (captured.item(), out.item()) == (80, 48)


@pytest.mark.gpu
def test_a_value_that_a_busy_stream_saw_first(multiply):
    multiply(2)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        late = multiply(3)
    assert multiply(3).item() == 48
    torch.cuda.synchronize()
    assert late.item() == 48


@pytest.mark.parametrize("shape", [(1,), (1, 1), (1, 1, 1)], ids=str)
@pytest.mark.parametrize("name", ["dense", "offsets"])
def test_one_element_may_have_any_rank(device, name, shape):
    case = ONE_OF_EACH[name].but(b_scaling="tensor")
    inputs, half = make_inputs(case, "exact", device), torch.full(shape, 0.5, device=device)
    inputs.b_scales.fill_(0.5)
    expected = run(case, inputs) / 2
    if len(shape) <= inputs.b.ndim:
        inputs = inputs._replace(b_scales=half)
    for _ in range(2):
        assert torch.equal(run(case, inputs, alpha=half, b_scaling=None), expected)
