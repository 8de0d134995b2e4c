"""A call replays the plan of an earlier one. It must never get one that does not fit."""

import itertools
import math
import random

import numpy as np
import pytest
import torch

import fp8gemm
from common import E4M3, E5M2, ONE_OF_EACH
from fp8gemm._dispatch import operation
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._interop.layout import Layout
from fp8gemm.testing import Case, Output, make_inputs, reference_quantize, run, run_and_check

SQUARE = Case(32, 32, 32)


def test_a_later_call_is_not_planned_again(device):
    first, second = (make_inputs(SQUARE, "exact", device, seed) for seed in range(2))
    assert find_plans(lambda: run(SQUARE, first)) == find_plans(lambda: run(SQUARE, second))


def test_calls_that_differ_in_one_thing(device):
    for change in [
        {},
        {"a_dtype": E5M2},
        {"a_storage": "column"},
        {"out_storage": "column"},
        {"out_dtype": torch.float16},
        {"accumulate": True},
        {"m": 31},
        {},
    ]:
        run_and_check(SQUARE.but(**change), device, data=("exact",))


def test_calls_that_differ_only_in_alignment(device):
    inputs = make_inputs(SQUARE, "exact", device)
    for shift in (0, 1, 16, 8):
        a = inputs.a.new_empty(32 * 32 + shift)[shift:].view(32, 32).copy_(inputs.a)
        output = Output(SQUARE, device)
        run(SQUARE, inputs._replace(a=a), output.tensor)
        output.check(inputs, "exact")


def test_a_tensor_that_is_reshaped_in_place_is_checked_again(device):
    inputs = make_inputs(SQUARE, "exact", device)
    run(SQUARE, inputs)
    inputs.a_scales.resize_(31, 1)
    with pytest.raises(fp8gemm.ArgumentError, match=r"a_scales has shape \[31, 1\]"):
        run(SQUARE, inputs)


def test_the_number_of_plans_is_bounded(device, monkeypatch):
    monkeypatch.setattr(operation, "_MAX_PLANS", 2)
    for m in (1, 2, 3, 1):
        run_and_check(SQUARE.but(m=m), device, data=("exact",))
        assert len(operation._plans) <= 2


@pytest.mark.parametrize("name", ["a", "a_scales", "b", "b_scales", "bias", "residual"])
def test_out_must_not_overlap_an_input(device, name):
    """The layouts are the same throughout, so only the addresses tell the calls apart."""
    arguments = make_inputs(SQUARE, "exact", device)._asdict()
    del arguments["groups"]
    arguments |= {"bias": torch.ones(32, device=device), "residual": torch.ones(32, 32).to(device)}
    size, memory = 32 * 32 * 4, torch.zeros(1 << 14, dtype=torch.uint8, device=device)
    out, tensor = memory[size : 2 * size].view(torch.float32).view(32, 32), arguments[name]
    length = -(-tensor.nbytes // 16) * 16

    def multiply(start):
        place = memory[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape)
        return fp8gemm.matmul(**arguments | {name: place.copy_(tensor)}, out=out)

    for start in (size - length, 2 * size):
        assert torch.equal(multiply(start), fp8gemm.matmul(**arguments, out_dtype=out.dtype))
    for start in (size - length + 16, 2 * size - 16):
        with pytest.raises(fp8gemm.ArgumentError, match=f"out overlaps {name} in memory"):
            multiply(start)


def test_an_fp8_result_cannot_replace_its_operand(device):
    a, a_scales, b, b_scales, _ = make_inputs(SQUARE, "exact", device)
    for out, message in [
        ((a, a_scales.clone()), "out overlaps a "),
        ((a.clone(), a_scales), "out_scales overlaps a_scales"),
    ]:
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            fp8gemm.matmul(a, a_scales, b, b_scales, out=out)


def test_windows_of_one_buffer_may_interleave(device):
    inputs, rows = make_inputs(SQUARE, "exact", device), torch.zeros(32, 48, device=device).half()
    a, out = rows[:, :16].view(E4M3).copy_(inputs.a), rows[:, 16:]
    fp8gemm.matmul(a, *inputs[1:4], out=out)
    assert torch.equal(out, fp8gemm.matmul(*inputs[:4], out_dtype=out.dtype))
    with pytest.raises(fp8gemm.ArgumentError, match="out overlaps a "):
        fp8gemm.matmul(a, *inputs[1:4], out=rows[:, 8:40])


def test_no_overlap_goes_unseen():
    draw = random.Random(0)

    def layout():
        rank = draw.randint(0, 3)
        shape = tuple(draw.randint(1, 3) for _ in range(rank))
        strides = tuple(draw.choice([-8, -1, 0, 1, 1, 2, 8, 8, 16]) for _ in range(rank))
        return Layout("x", shape, strides, draw.choice(["uint8", "float16"]), 0, 0)

    def covered(x, start):
        return {
            start + byte + x.itemsize * sum(map(math.prod, zip(index, x.strides, strict=True)))
            for index in itertools.product(*map(range, x.shape))
            for byte in range(x.itemsize)
        }

    verdicts = []
    for _ in range(5000):
        first, second, distance = layout(), layout(), draw.randint(-20, 20)
        verdicts.append(first.may_overlap(second, distance))
        assert verdicts[-1] or not covered(first, 0) & covered(second, distance)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


def test_numpys_integers_serve_as_options(device):
    case = ONE_OF_EACH["masked"]
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    run(case, inputs, output.tensor, expected_m=np.int64(4), max_sms=np.int32(2))
    output.check(inputs, "exact")


def test_explain_all_lists_every_kernel_of_a_call():
    x, ids = torch.ones(8, 128), torch.zeros(8, 1, dtype=torch.int32)
    w1, w2 = (reference_quantize(torch.ones(1, n, 128), "128x128") for n in (256, 128))

    def function():
        fp8gemm.moe(fp8gemm.quantize(x), ids, torch.ones(8, 1), *w1, *w2, out=x)

    kernels = fp8gemm.explain_all(function)
    assert [len(kernel.schedule.splitlines()) for kernel in kernels] == [0, 2]
    assert "fp8gemm.combine_matmul" in kernels[-1].ir
    assert (x == 1).all()
    with pytest.raises(fp8gemm.ArgumentError, match="launches 2 kernels; call fp8gemm"):
        fp8gemm.explain(function)


def test_a_rehearsed_call_returns_zeros():
    results = []
    with pytest.warns(UserWarning, match="kept the result of an op that was not launched"):
        fp8gemm.explain(lambda: results.extend(fp8gemm.quantize(np.ones((2, 256), np.float32))))
    assert [x.numpy().tolist() for x in results] == [[[0] * 256] * 2, [[0] * 2] * 2]
