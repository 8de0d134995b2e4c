"""The suites of 4-bit weights and of blocks of 32. Nothing here judges a speed."""

import collections
import csv
import io
import json
import types
from unittest import mock

import pytest
import torch

from fp8gemm._torch.quantization import dequantize, dequantize_4bit
from fp8gemm.bench import humming, moe, timing
from fp8gemm.bench.__main__ import main
from fp8gemm.bench.contenders import PEERS, contenders_for
from fp8gemm.bench.formats import FORMATS, WORKLOADS, in_format
from fp8gemm.bench.measure import Contest
from fp8gemm.bench.moe_layers import MXFP4_LAYERS, Mxfp4Layer
from fp8gemm.bench.report import Report, Result
from fp8gemm.bench.results import read_run
from fp8gemm.bench.summary import write_markdown
from fp8gemm.bench.workloads import select
from fp8gemm.testing import CheckError, kernel_of, make_inputs


class FakeHumming:
    """Takes what Humming 0.1.19 takes, and multiplies in PyTorch."""

    HummingWeightSchema = HummingInputSchema = types.SimpleNamespace
    error = 0.0

    def prepare_layer_config(self, **fields):
        self.layer = types.SimpleNamespace(**fields, to_str=lambda: "layer")
        return self.layer

    def get_heuristics_config(self, layer, shape_m, gemm_type, use_m_major_input_scale):
        return {"m": shape_m}

    def transform_humming_tensors(self, layer, tensors):
        assert tensors["weight"].dtype == torch.int32
        scale_types = {"float8e8m0": torch.float8_e8m0fnu, "bfloat16": torch.bfloat16}
        assert tensors["weight_scale"].dtype == scale_types[layer.weight_schema.bs_dtype]
        weight = tensors["weight"].clone()
        tensors["weight"].zero_()
        return tensors | {"weight": weight, "weight_scale_2": torch.ones(1)}

    def humming_gemm(self, *, inputs, input_scale, weight, weight_scale, outputs, **others):
        assert all(x.is_contiguous() for x in (inputs, input_scale, weight, weight_scale, outputs))
        assert others.keys() >= {"weight_scale_2", "locks"}
        compute, counts = json.loads(others["compute_config"]), others["expert_layout"]
        assert compute["gemm_type"] == ("dense" if counts is None else "grouped_masked")
        assert others["valid_shape_m"] == (len(inputs) if counts is None else counts.sum())
        if compute["use_m_major_input_scale"]:
            assert input_scale.shape[1] % 4 == 0
            input_scale = input_scale.T[: len(inputs)]
        a_group, schema = self.layer.input_schema.input_scale_group_size, self.layer.weight_schema
        a = dequantize(inputs, input_scale, f"1x{a_group}" if a_group else "row")
        assert weight_scale.shape[-1] * schema.weight_scale_group_size == self.layer.shape_k
        if format_ := {"float4e2m1": "mxfp4", "uint4": "int4"}.get(schema.b_dtype):
            b = dequantize_4bit(weight.view(torch.uint8), weight_scale, format_)
        else:
            b = dequantize(weight.view(torch.float8_e4m3fn), weight_scale, "1x32")
        product = a.unflatten(0, (self.layer.num_experts or 1, -1)) @ b.mT
        outputs.copy_(product.flatten(0, 1) + self.error * product.nan_to_num().std())


@pytest.fixture
def fake_humming(monkeypatch):
    fake = FakeHumming()
    monkeypatch.setattr(humming, "_module", lambda name: fake)
    return fake


def test_the_cases(capsys):
    assert main(["--list", "*mx*", "int4*"]) == 0
    names = capsys.readouterr().out.split()
    assert collections.Counter(name.partition("/")[0] for name in set(names)) == {
        **{"mxfp4": 12, "int4-128": 4, "int4-32": 4, "mxfp8": 4, "moe-mxfp4": 4}
    }


def test_every_format_has_a_schedule_for_each_layout():
    for workload in select(WORKLOADS, ["*/16x4096x7168", "*/32x192x4096x7168"]):
        assert "tile_m" in kernel_of(workload.case).schedule


def test_the_floor_counts_the_bytes_as_stored():
    mxfp4, int4_128, int4_32, mxfp8 = select(WORKLOADS, ["*/16x4096x7168"])
    weights, rest = 4096 * 7168, 16 * (7168 + 2 * 4096)
    assert mxfp4.bytes == weights * 17 // 32 + 16 * 56 * 4 + rest
    assert int4_128.bytes == weights * 33 // 64 + 16 * 4 + rest
    assert int4_32.bytes == weights * 9 // 16 + 16 * 4 + rest
    assert mxfp8.bytes == weights * 33 // 32 + 16 * 56 * 4 + rest
    for layer in MXFP4_LAYERS:
        assert 150e6 < layer.bytes == pytest.approx(layer.in_fp8.bytes * 17 / 32, 1e-2)


def test_packed_weights_overflow_the_cache(device, monkeypatch):
    inputs = make_inputs(in_format("mxfp4", "dense", 1, 8, 64, 128).case, "random", device)
    monkeypatch.setattr(timing, "_ROTATION_BYTES", 3 * 64 * 128 // 2)
    assert len(timing.weight_rotation(inputs)) == 3


@pytest.mark.parametrize("suite", FORMATS)
@pytest.mark.parametrize("layout", ["dense", "masked"])
def test_a_contest_with_humming(device, mock_gpu, fake_humming, suite, layout):
    mock_gpu["humming"] = 15e-6
    workload, file = in_format(suite, layout, 2, 10, 128, 256), io.StringIO()
    outcomes = Contest(device).run(contenders_for(workload, PEERS, []))
    assert {name: x.failure for name, x in outcomes.items()} == {"fp8gemm": "", "humming": ""}
    Report(io.StringIO(), file, total=1).add(workload, Result(outcomes))
    assert next(csv.DictReader(io.StringIO(file.getvalue())))["vs_humming"] == "1.5000"


def test_humming_may_round_again_but_not_be_wrong(device, fake_humming):
    _, peer = contenders_for(in_format("mxfp8", "dense", 1, 16, 64, 2048), ["humming"], [])
    fake_humming.error = 4e-3
    assert 4e-3 < Contest(device).check(peer) < 5e-3
    for fake_humming.error, message in ((2e-2, "norm is 2.*above 1.0e-02"), (1, "are wrong")):
        with pytest.raises(CheckError, match=message):
            Contest(device).check(peer)


def test_an_mxfp4_layer_beside_the_fp8_one(device, mock_gpu, monkeypatch, tmp_path):
    launch = mock.Mock(wraps=moe._launch_fp8gemm)
    monkeypatch.setattr(moe, "_launch_fp8gemm", launch)
    mock_gpu["fp8"] = 17e-6
    layer, table = Mxfp4Layer(3, 2, 128, 128, top_k=2), io.StringIO()
    outcomes = moe.measure_layer(layer, device, PEERS, kernels=False)
    assert {name: x.failure for name, x in outcomes.items()} == {"fp8gemm": "", "fp8": ""}
    packed, fp8 = (launch.call_args_list[i].args[0] for i in (0, -1))
    assert (packed.w1.dtype, fp8.w1.dtype) == (torch.int32, torch.float8_e4m3fn)
    assert torch.equal(packed.topk_ids, fp8.topk_ids)

    with (path := tmp_path / "out.csv").open("w") as file:
        (report := Report(table, file, total=1)).add(layer, Result(outcomes))
        report.finish()
    assert table.getvalue().endswith("moe-mxfp4: 1.700 times as fast as with FP8 weights\n")
    assert "| 1.700 |" in write_markdown(read_run(path))
