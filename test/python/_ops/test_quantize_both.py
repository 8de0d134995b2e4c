"""Quantising a tensor and its transpose in one pass."""

import json

import pytest
import torch

import fp8gemm
import fp8gemm.torch_ops
from common import E5M2
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._native import capi


def draw(shape, dtype, device):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 100
    x.view(-1)[7::501] = torch.inf
    return x.to(device, dtype)


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.stride()) == (theirs.dtype, theirs.stride())
        torch.testing.assert_close(ours.float(), theirs.float(), rtol=0, atol=0, equal_nan=True)


def separately(x, *args, **options):
    return *fp8gemm.quantize(x, *args, **options), *fp8gemm.quantize(
        x, *args, transpose=True, **options
    )


@pytest.mark.parametrize(
    ("shape", "dtype", "scaling", "options"),
    [
        ((256, 384), torch.bfloat16, "1x128", {}),
        ((131, 277), torch.float32, "1x128", {"power_of_two": True}),
        ((2, 130, 72), torch.float16, "128x128", {"dtype": E5M2, "min_amax": 1e-4}),
        ((1, 5), torch.bfloat16, "1x128", {}),
        ((0, 128), torch.bfloat16, "1x128", {}),
    ],
)
def test_gives_what_two_calls_give(device, shape, dtype, scaling, options):
    x = draw(shape, dtype, device)
    for view in (x, x.mT):
        both = fp8gemm.quantize_both(view, scaling, **options)
        assert_same(both, separately(view, scaling, **options))


def test_is_one_launch(device):
    x = draw((130, 72), torch.bfloat16, device)
    (plan,) = find_plans(lambda: fp8gemm.quantize_both(x))
    (launch,) = plan.launches
    artifact = json.loads(capi.compile_ir(launch.kernel.ir, capi.OutputKind.ARTIFACT))
    assert len(artifact["launches"]) == 1


def test_traces(device, compile_):
    x = draw((130, 72), torch.bfloat16, device)
    torch.library.opcheck(
        torch.ops.fp8gemm.quantize_both, (x.nan_to_num(0, 0),), test_utils="test_faketensor"
    )
    traced = compile_(lambda x: fp8gemm.quantize_both(x))
    assert_same(traced(x), separately(x))


def test_refuses_other_blocks(device):
    with pytest.raises(fp8gemm.ArgumentError, match="scaling is 'row'"):
        fp8gemm.quantize_both(torch.ones(4, 4, device=device), "row")
