"""Importing, unpickling, inspecting and caching."""

import io
import json
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import fp8gemm
from common import ONE_OF_EACH
from fp8gemm._dispatch import plan
from fp8gemm.testing import Case, Output, kernel_of, make_inputs, run, run_and_check
from fp8gemm.testing.inputs import allocate_inputs

META = torch.device("meta")


def test_importing_loads_neither_torch_nor_native_code():
    script = (
        "import sys, fp8gemm; maps = open('/proc/self/maps').read(); "
        "print('torch' in sys.modules, 'libfp8gemm' in maps, 'libcuda' in maps)"
    )
    folder = Path(fp8gemm.__file__).parent.parent
    output = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)
    assert output.split() == ["False"] * 3


def test_pickles_of_release_0_1_still_load(device):
    stored = pickle.loads(Path(__file__).with_name("release-0.1.pickle").read_bytes())
    assert len(stored["public"]) == 22
    assert all(value is getattr(fp8gemm, name) for name, value in stored["public"].items())
    assert repr(stored["error"]) == "ArgumentError('a is wrong')"
    assert stored["device"] == fp8gemm.Array(torch.ones(1).numpy()).device
    assert stored["kernel"]._problem.epilogue.inputs[0].name == "bias"
    assert "wgmma" in stored["kernel"].ptx
    model = torch.load(io.BytesIO(stored["model"]), weights_only=False)
    y = model.to(device)(torch.full((1, 16), 7.0, device=device))
    assert y.tolist() == [[16 * 7 * 3.5] * 8]


def test_a_pickle_may_be_the_first_to_import_the_package():
    script = "import pickle; print(pickle.loads(b'cfp8gemm._kernels\\nKernel\\n.').__name__)"
    folder = Path(fp8gemm.__file__).parent.parent
    assert subprocess.check_output([sys.executable, "-c", script], cwd=folder) == b"Kernel\n"


def test_explain_gives_ir_schedule_and_ptx():
    inputs = allocate_inputs(ONE_OF_EACH["dense"], META)
    kernel = fp8gemm.explain(fp8gemm.matmul, *inputs[:4])
    assert "a(%a : tensor<?x384xf8E4M3FN>) scales<1x128>" in kernel.ir
    assert kernel.schedule.startswith("#fp8gemm.schedule<")
    assert kernel.schedule in kernel.ir
    assert "wgmma.mma_async" in kernel.ptx
    assert json.loads(kernel.artifact)["format"] == "fp8gemm-artifact"


def test_a_schedule_may_be_a_mapping_or_text():
    def kernel(schedule):
        return kernel_of(Case(10, 64, 128, schedule=schedule))

    given = kernel({"tile_m": 64, "tile_n": 40, "stages": 5})
    assert "tile_n = 40" in given.schedule
    assert given == kernel("tile_m = 64, tile_n = 40, stages = 5") == kernel(given.schedule)


@pytest.mark.parametrize("scaling", ["1x128", "128x128", "row", "tensor"])
def test_scaling_is_inferred_from_shapes(scaling):
    inputs = allocate_inputs(Case(200, 300, 400, a_scaling=scaling, b_scaling=scaling), META)
    problem = fp8gemm.explain(fp8gemm.matmul, *inputs[:4])._problem
    assert problem.a_scaling == problem.b_scaling == scaling


def test_fast_accum_takes_one_block_of_k_as_constant():
    inputs = allocate_inputs(Case(200, 100, 128), META)
    problem = fp8gemm.explain(fp8gemm.matmul, *inputs[:4], fast_accum=True)._problem
    assert (problem.a_scaling, problem.b_scaling) == ("row", "tensor")


def test_the_schedule_follows_m():
    assert kernel_of(Case(1, 4096, 4096)).schedule != kernel_of(Case(4096, 4096, 4096)).schedule


def test_one_kernel_serves_every_m_with_its_schedule(device, compilations):
    case = Case(1, 56, 144)  # No other test has compiled this.
    for m in (1, 2, 3, 2, 1):
        run_and_check(case.but(m=m), device, data=("exact",))
    assert compilations == ["TABLE", "ARTIFACT"]


def test_threads_compile_a_kernel_once(compilations):
    kernel = kernel_of(Case(1, 56, 160))  # No other test has compiled this.
    with ThreadPoolExecutor(4) as pool:
        artifacts = set(pool.map(lambda _: kernel.artifact, range(4)))
    assert len(artifacts) == compilations.count("ARTIFACT") == 1


def test_only_the_first_large_repacking_warns(device, monkeypatch):
    case = ONE_OF_EACH["dense"].but(a_storage="column", b_storage="column")
    monkeypatch.setattr(plan, "_LARGE_COPY_BYTES", case.m * case.k)
    monkeypatch.setattr(plan, "_warned_operands", set())
    inputs = make_inputs(case, "exact", device)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fp8gemm.matmul(*inputs[:4])
        run(case, inputs)
    (warning,) = caught
    assert warning.category is fp8gemm.RepackWarning
    assert str(warning.message).startswith("a (0 MiB, strides (1, 208)) is copied on every call")
    assert warning.filename == __file__


def test_dynamic_k_shares_a_kernel(device, compilations):
    for k in (200, 256, 300):
        case = Case(40, 104, k, b_scaling="1x128")
        inputs, output = make_inputs(case, "exact", device), Output(case, device)
        run(case, inputs, output.tensor, dynamic_k=True)
        output.check(inputs, "exact")
    assert compilations == ["TABLE", "ARTIFACT"]
