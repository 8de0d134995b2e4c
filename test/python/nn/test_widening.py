"""Requantising narrow blocks to wide ones."""

import pytest
import torch
from stored_samples import assert_multiplies_by, e8m0, ones, read, sample_of

import fp8gemm
from common import E4M3
from fp8gemm.nn import Fp8Linear, widen_blocks
from fp8gemm.testing import dequantize


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("scaling", ["128x128", "1x128"])
@pytest.mark.parametrize("shape", [(160, 200), (2, 160, 200)])
def test_widening_reports_its_error(shape, scaling):
    data, scales = torch.randn(shape).to(E4M3), 1 + torch.rand(*shape[:-2], 5, 7)
    before = dequantize(data, scales, "32x32")
    *wide, error = widen_blocks(data, scales, scaling)
    change = dequantize(*wide, scaling) - before
    assert error == pytest.approx((change.norm() / before.norm()).item(), rel=1e-4)
    assert 0.02 < error < 0.03


@pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
def test_widening_powers_of_two_loses_only_what_underflows(device, tmp_path):
    sample = sample_of("minimax-m3")
    layer = read(tmp_path, sample, device=device)
    assert (layer.widen_blocks(), layer.weight_scaling) == (0, "128x128")
    assert_multiplies_by(layer, sample.values)

    data, scales = ones(1, 64, dtype=E4M3), e8m0(torch.tensor([[1, 2.0**-30]]))
    assert widen_blocks(data, scales)[2] == pytest.approx(2.0**-30)
    assert widen_blocks(torch.zeros_like(data), scales)[2] == 0


@pytest.mark.parametrize("name", ["rows", "int4 by 32"])
def test_widening_leaves_other_layers_alone(device, tmp_path, name):
    layer = read(tmp_path, sample_of(name), device=device)
    weight = layer.weight
    assert layer.widen_blocks() == Fp8Linear(8, 8).widen_blocks() == 0
    assert layer.weight is weight


def test_bad_arguments_to_widening():
    data, scales = ones(64, 64, dtype=E4M3), ones(2, 2)
    for arguments, message in [
        ((data.float(), scales), "only FP8 matrices"),
        ((data, scales.byte()), r"pass scales\.view"),
        ((data, ones(3, 3)), "do not fit a weight"),
        ((data, scales, "64x64"), "pass one of '1x128'"),
    ]:
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            widen_blocks(*arguments)
