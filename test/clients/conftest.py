"""The tests of other projects' front ends. They all run on the emulator."""

import os

import pytest

import fp8gemm

# JAX reads these when it starts.
os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2")


@pytest.fixture(autouse=True, scope="session")
def _emulator(tmp_path_factory):
    caches = tmp_path_factory.mktemp("caches")
    # What one of pytest's processes has compiled or inspected, the others need not.
    shared = caches.parents[1] if "PYTEST_XDIST_WORKER" in os.environ else caches
    os.environ.update(
        FP8GEMM_DEVICE="emulator",
        FP8GEMM_EMULATOR_STRICT="1",
        FP8GEMM_CACHE_DIR=str(shared / "fp8gemm"),
        VLLM_CACHE_ROOT=str(shared / "vllm"),
        TORCHINDUCTOR_CACHE_DIR=str(caches / "inductor"),
    )
    fp8gemm.configure_emulator(sm_count=4)
