"""What loading refuses, and what config.json decides."""

import json

import pytest
import torch
from stored_samples import (
    SHAPE,
    V4_NAMES,
    W4AFP8,
    Sample,
    assert_holds,
    changed,
    compressed_tensors,
    fp8,
    int4,
    mxfp4,
    ones,
    read,
)
from torch import nn

import fp8gemm
from common import E4M3
from fp8gemm.nn import Fp8Linear


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def foreign(**tensors):
    return Sample(tensors, None)


BYTES, NVFP4_SCALES = ones(160, 128, dtype=torch.uint8), ones(160, 16, dtype=E4M3)
WORDS, INT8 = ones(160, 64, dtype=torch.int32), 100 * ones(*SHAPE, dtype=torch.int8)
REFUSED = {
    "NVFP4": [
        foreign(weight_packed=BYTES, weight_scale=NVFP4_SCALES, weight_global_scale=ones(1)),
        foreign(weight=BYTES, weight_scale=NVFP4_SCALES, weight_scale_2=ones(), input_scale=ones()),
    ],
    "AWQ or GPTQ": [foreign(qweight=WORDS, qzeros=WORDS.clone(), scales=ones(2, 160))],
    "bitsandbytes": [
        foreign(weight=BYTES.view(-1, 1), **{"weight.absmax": ones(640)}),
        foreign(weight=INT8, SCB=ones(160)),
    ],
    "asymmetric": [changed(int4(SHAPE), weight_zero_point=ones(20, 8, dtype=torch.int32))],
    "reordered groups": [changed(int4(SHAPE), weight_g_idx=ones(256, dtype=torch.int32))],
    "holds INT8 for 256": [changed(int4(SHAPE), weight_packed=WORDS)],
    "is INT8 or another format": [
        foreign(weight=INT8, weight_scale=ones(160, 1))._replace(
            config=compressed_tensors(type="int", num_bits=8)
        ),
        foreign(weight=INT8, weight_scale=ones(160, 4))._replace(
            config=compressed_tensors(type="int", num_bits=8, group_size=64)
        ),
        # MXFP6, and ModelOpt's INT4, which pairs rows.
        foreign(weight_packed=ones(160, 192, dtype=torch.uint8), weight_scale=BYTES[:, :8]),
        foreign(weight=ones(80, 256, dtype=torch.uint8), weight_scale=ones(160, 2)),
        mxfp4(SHAPE, V4_NAMES, torch.float4_e2m1fn_x2, lambda scales: 3 * scales),
    ],
    "must be a multiple of 32": [int4(SHAPE, 16), int4((160, 40), None)],
    "has no scales beside it": [changed(mxfp4(SHAPE), weight_scale=None)],
    "weight_scale(_inv)? belongs": [changed(fp8(SHAPE), weight_scale_inv=ones(2, 2))],
    r"\.scale belongs": [changed(fp8(SHAPE), weight_scale=None, scale=ones())],
    "does not fit an FP8 weight": [fp8(SHAPE, (16, 16))],
    "is int32, but must hold floats": [fp8(SHAPE, store=lambda scales: scales.int())],
    "input_scale must be a positive float": [
        changed(fp8(SHAPE), input_scale=x) for x in (ones(256), 0 * ones(), ones() / 0)
    ],
}


@pytest.mark.parametrize(
    ("message", "index"), [(x, i) for x, samples in REFUSED.items() for i in range(len(samples))]
)
def test_other_formats_are_refused_by_name(tmp_path, message, index):
    sample = REFUSED[message][index]
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        read(tmp_path, sample)
    model = nn.ModuleDict({"a": Fp8Linear(256, 160, frozen=True)})
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        model.load_state_dict(sample.under("a."), strict=False)


@pytest.mark.parametrize(
    ("sample", "config", "message"),
    [
        (int4(SHAPE, 128, "w4afp8"), W4AFP8, "could be INT8 or 4-bit"),
        (int4(SHAPE, 128, "w4afp8"), {"text_config": W4AFP8}, "could be INT8 or 4-bit"),
        (
            int4(SHAPE, 32, "unpacked"),
            compressed_tensors(type="int", num_bits=4),
            "could be INT8 or 4-bit",
        ),
        (
            mxfp4(SHAPE, V4_NAMES, torch.int8, lambda scales: scales),
            {"expert_dtype": "fp4"},
            "could be INT8 or 4-bit",
        ),
        (
            changed(int4(SHAPE), weight_shape=None),
            compressed_tensors(type="int", num_bits=4),
            "integers of any width",
        ),
        (int4((160, 192), 96), compressed_tensors(group_size=96), "groups of 96 or 128"),
        (int4((160, 192), 128), compressed_tensors(group_size=128), "groups of 96 or 128"),
    ],
)
def test_the_configuration_decides_what_the_tensors_cannot(
    device, tmp_path, sample, config, message
):
    for damaged in ("", "[]"):
        (tmp_path / "config.json").write_text(damaged)
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            read(tmp_path, changed(sample))
    assert_holds(read(tmp_path, changed(sample, config), device=device), sample.values)


def test_pairs_in_an_int8_are_a_guess_without_a_configuration(device):
    sample, layer = int4(SHAPE, 128, "w4afp8"), Fp8Linear(256, 160, False, device, frozen=True)
    with pytest.warns(fp8gemm.ScalingWarning, match="could be E2M1 or offset by 8"):
        layer.load_state_dict(sample.tensors)
    assert_holds(layer, sample.values)


def test_modelopts_own_file_can_say_w4afp8(device, tmp_path):
    config = {"quantization": {"quant_algo": "MIXED_PRECISION"}}
    (tmp_path / "hf_quant_config.json").write_text(json.dumps(config))
    sample = changed(int4(SHAPE, 128, "w4afp8"))
    assert_holds(read(tmp_path, sample, device=device), sample.values)


def test_blocks_that_only_look_like_128(tmp_path):
    def stating(size):
        config = {"quantization_config": {"weight_block_size": [size, size]}}
        return changed(fp8((192, 192), (size, size)), config)

    with pytest.raises(fp8gemm.ArgumentError, match="is for blocks of 96x96"):
        read(tmp_path, stating(96))
    assert_holds(read(tmp_path, sample := stating(128)), sample.values)


@pytest.mark.filterwarnings("error")
def test_rotations_that_the_model_must_apply(tmp_path):
    def rotating(place):
        transforms = {"config_groups": {"u": {"apply": [{"location": place}]}}}
        return changed(fp8(SHAPE), {"quantization_config": {"transform_config": transforms}})

    read(tmp_path, rotating("weight_input"))
    with pytest.warns(UserWarning, match="rotates some layers' inputs"):
        read(tmp_path, rotating("input"))
