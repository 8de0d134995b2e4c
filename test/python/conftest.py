"""The tests run on a Hopper GPU if there is one, and otherwise on the emulator.

FP8GEMM_DEVICE=emulator chooses the emulator even beside a GPU.
"""

import collections
import contextlib
import functools
import os
import zlib
from unittest import mock

import pytest
import torch

import fp8gemm
from fp8gemm._dispatch.launch import Launch, Workspace
from fp8gemm._native import capi
from fp8gemm.testing.storage import POISON, all_bytes, poisoned


@functools.cache
def uses_gpu() -> bool:
    if os.environ.get("FP8GEMM_DEVICE") == "emulator" or not torch.cuda.is_available():
        return False
    return torch.cuda.get_device_capability(0) == (9, 0)


def pytest_addoption(parser):
    parser.addoption("--property-cases", type=int, help="default: 60, or 500 on a GPU")
    parser.addoption("--property-seed", type=int, default=0, help="the seed of the first case")


def pytest_configure():
    uses_gpu()  # Decides before any test changes the environment.
    os.environ["FP8GEMM_EMULATOR_STRICT"] = "1"
    # The tensors on the CPU are small, and xdist already uses every core.
    torch.set_num_threads(1)


def pytest_report_header():
    return f"device: {torch.cuda.get_device_name(0) if uses_gpu() else 'the emulator'}"


def pytest_generate_tests(metafunc):
    if "property_seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("property_seed")
        count = metafunc.config.getoption("property_cases") or (500 if uses_gpu() else 60)
        metafunc.parametrize("property_seed", range(first, first + count))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not uses_gpu():
        pytest.skip("needs a Hopper GPU")


@pytest.hookimpl(trylast=True)
def pytest_runtest_logfinish():
    """A device fault would fail every later test of the process, so have xdist replace it."""
    if "PYTEST_XDIST_WORKER" in os.environ and torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(1)


@pytest.fixture
def device(request, monkeypatch):
    """Where a test's tensors go."""
    if uses_gpu() and not request.node.get_closest_marker("emulator"):
        yield torch.device("cuda", 0)
        torch.cuda.empty_cache()
    else:
        monkeypatch.setenv("FP8GEMM_DEVICE", "emulator")
        # Each test has its own order of warps, which is the same on every run.
        fp8gemm.configure_emulator(sm_count=4, seed=zlib.crc32(request.node.name.encode()))
        yield torch.device("cpu")


@pytest.fixture(autouse=True)
def _own_cache_folder(monkeypatch, tmp_path):
    """No test sees the user's tuning file, or the choices made under another test's."""
    monkeypatch.setenv("FP8GEMM_CACHE_DIR", str(tmp_path / "cache"))
    fp8gemm.use_tuning_file(fp8gemm.default_tuning_file())


@pytest.fixture
def compilations(monkeypatch):
    """The kinds of output that the compiler has been asked for."""
    kinds, compile_ir = [], capi.compile_ir

    def record(ir, output, **fields):
        kinds.append(output.name)
        return compile_ir(ir, output, **fields)

    monkeypatch.setattr(capi, "compile_ir", record)
    return kinds


@pytest.fixture
def guarded_workspaces(device, monkeypatch):
    """Each starts as NaNs, and not as an earlier call's right values, between guard bands."""
    given, workspace_of = [], Launch.workspace

    def guarded(*arguments):
        size, allocate = usual = workspace_of(*arguments)

        def allocate_guarded():
            given.append(poisoned((1, size), torch.uint8, "dense", device)[0])
            return given[-1]

        return Workspace(size, allocate_guarded) if allocate else usual

    monkeypatch.setattr(Launch, "workspace", guarded)
    yield
    for workspace in given:
        workspace.fill_(POISON)
        assert (all_bytes(workspace) == POISON).all(), "a kernel wrote outside its workspace"


@pytest.fixture
def mock_gpu(device, monkeypatch):
    """Has the benchmark and the tuner check on `device`, and take their times from this mapping.

    It maps the names of contenders to seconds, and gives 10 us for any other.
    """
    seconds = collections.defaultdict(lambda: 10e-6)
    for module in ("fp8gemm.bench.__main__", "fp8gemm.tune._search"):
        monkeypatch.setattr(
            f"{module}.open_gpu", lambda: contextlib.nullcontext((device, "NVIDIA H200"))
        )
    monkeypatch.setattr("fp8gemm.bench.timing._MAX_COPIES", 1)
    monkeypatch.setattr("fp8gemm.bench.measure.Graph", lambda launch, inputs: launch(inputs[0]))

    def graph_of_layer(call, rotation):
        return mock.Mock(seconds_per_call=lambda: [call(entry) for entry in rotation])

    monkeypatch.setattr("fp8gemm.bench.moe.Graph", graph_of_layer)
    monkeypatch.setattr("fp8gemm.bench.moe._peak_bytes", lambda call: 0)
    for module in ("fp8gemm.bench.measure", "fp8gemm.bench.moe"):
        monkeypatch.setattr(f"{module}.take_turns", lambda graphs: {x: seconds[x] for x in graphs})
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    return seconds


@pytest.fixture
def compile_(device):
    """torch.compile, for a whole graph. On the CPU, Inductor would spend seconds on C++."""
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    yield functools.partial(torch.compile, fullgraph=True, backend=backend)
    torch.compiler.set_stance("default")
    torch.compiler.reset()
