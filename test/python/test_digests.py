"""The emulator computes, bit for bit, what a GPU did. digests.py records that."""

import json
import os

import numpy as np
import pytest
import torch

import fp8gemm
from digests import CASES, RECORDED, SM_COUNT, compute, digest, make_portable_inputs
from fp8gemm.testing import kernel_of


@pytest.mark.emulator
@pytest.mark.parametrize("name", CASES)
def test_emulator_equals_gpu(device, name):
    recorded = json.loads(RECORDED.read_text())
    if name not in recorded["sha256"]:
        pytest.skip("not recorded yet: run digests.py on a GPU")
    fp8gemm.configure_emulator(sm_count=SM_COUNT)
    out = compute(name, device)
    if dump := os.environ.get("FP8GEMM_DIGEST_DUMP"):
        on_gpu = torch.from_numpy(np.load(dump)[name]).view(out.dtype)
        torch.testing.assert_close(out, on_gpu, rtol=0, atol=0, equal_nan=True)
    assert digest(out) == recorded["sha256"][name], f"differs from the {recorded['card']}"


def test_inputs_are_the_same_on_every_machine():
    inputs = make_portable_inputs("e4m3-e5m2-promoted-wide", torch.device("cpu"))
    assert [digest(tensor)[:12] for tensor in inputs[:4]] == [
        "eedae112175a",
        "4777f788c46a",
        "d8e5f0101c12",
        "ab8e339d73b5",
    ]


@pytest.mark.parametrize("name", CASES)
def test_every_case_pins_a_legal_schedule(name):
    case = CASES[name]
    chosen = kernel_of(case).schedule
    assert all(field in chosen for field in case.schedule.split(", "))
