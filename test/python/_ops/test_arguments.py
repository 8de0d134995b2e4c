"""Each refusal names the argument, the rule and what to do. None of these needs a kernel."""

import dataclasses
import inspect
import re

import pytest
import torch

import fp8gemm
from common import E4M3
from fp8gemm._ir.shapes import MAX_BATCH, MAX_GROUPS, MAX_SIZE
from fp8gemm._native import capi, files

META = torch.device("meta")


def fp8(*shape):
    return torch.empty(shape, dtype=E4M3, device=META)


def f32(*shape):
    return torch.empty(shape, device=META)


def i32(*shape):
    return torch.empty(shape, dtype=torch.int32, device=META)


DENSE = {"a": fp8(10, 256), "a_scales": f32(10, 2), "b": fp8(200, 256), "b_scales": f32(2, 2)}
OFFSETS = DENSE | {
    "b": fp8(3, 200, 256),
    "b_scales": f32(3, 2, 2),
    "groups": i32(3),
    "grouping": "offsets",
}
BATCH = {name: x.expand(3, -1, -1) for name, x in DENSE.items()}
K_GROUPED = DENSE | {"groups": i32(2), "grouping": "k_grouped"}

REFUSALS = [
    (DENSE | {"a_scales": 1.0}, "a_scales is of type float, but must be a torch.Tensor"),
    (OFFSETS | {"groups": [1, 2, 3]}, "groups is of type list, but must be a torch.Tensor"),
    (DENSE | {"b_scales": torch.ones(2, 2)}, "b_scales is on cpu and a is on meta"),
    (OFFSETS | {"groups": torch.ones(3).int()}, "pass groups.to(a.device)"),
    (DENSE | {"a": f32(10, 256)}, "a is float32, but must be float8_e4m3fn or"),
    (DENSE | {"b": fp8(3, 200, 256)}, "b has shape [3, 200, 256], but matmul needs [N, K]"),
    (DENSE | {"a": fp8(3, 10, 256)}, "or pass a batch as [G, M, K] and [G, N, K]"),
    (BATCH | {"a": fp8(2, 10, 256)}, "a has 2 matrices and b has 3, but they must agree"),
    (BATCH | dict.fromkeys("ab", fp8(MAX_BATCH + 1, 1, 16)), "but a call takes at most 2**20"),
    (BATCH | {"bias": f32(2, 200)}, "pass [200] or [3, 200]"),
    (OFFSETS | {"grouping": "masked"}, "the grouping 'masked' needs [G, max_m, K]"),
    (DENSE | {"b": fp8(256, 200)}, "a has K = 256 and b has K = 200, but they must agree"),
    (DENSE | {"a_scales": i32(10, 2)}, "a_scales is int32, but must be FP32, BF16"),
    (DENSE | {"b_scales": f32(1, 2)}, "pass [2, 2] for '128x128', [200, 2] for '1x128', [200, 1]"),
    (DENSE | {"a_scaling": "row"}, "a_scales has shape [10, 2], which does not fit a of shape"),
    (DENSE | {"b_scaling": "16x16"}, "b_scaling is '16x16'; pass one of '1x128', '128x128'"),
    (DENSE | {"fast_accum": True}, "constant along K, but a_scales is '1x128'"),
    (DENSE | {"out": f32(200, 10)}, "out has shape [200, 10], but the result has [10, 200]"),
    (DENSE | {"out": f32(200).expand(10, 200)}, "out has strides [0, 1], so its elements may"),
    (DENSE | {"out": i32(10, 200)}, "out is int32; pass one of bfloat16"),
    (DENSE | {"out_dtype": torch.float64}, "out_dtype is float64; pass one of"),
    (DENSE | {"out": f32(10, 200), "out_dtype": torch.half}, "but out_dtype is float16"),
    (DENSE | {"accumulate": True}, "accumulate adds to out, but there is none"),
    (DENSE | {"max_sms": 0}, "max_sms is 0; pass a positive int"),
    (OFFSETS | {"expected_m": 2.5}, "expected_m is 2.5; pass a positive int"),
    (OFFSETS | {"alignment": -128}, "alignment is -128; pass a positive int"),
    (OFFSETS | {"grouping": "ragged"}, "grouping is 'ragged'; pass one of 'contiguous'"),
    (K_GROUPED | {"alignment": 128}, "alignment applies to the grouping 'offsets'"),
    (K_GROUPED | {"zero_padding": True}, "zero_padding clears padding rows, but 'k_grouped'"),
    (
        OFFSETS | {"out": f32(10, 200), "accumulate": True, "zero_padding": True},
        "zero_padding would erase rows that accumulate keeps",
    ),
    (OFFSETS | {"groups": i32(3).long()}, "groups is int64, but must be int32"),
    (OFFSETS | {"groups": i32(3, 1)}, "groups has shape [3, 1], but must be 1-D"),
    (OFFSETS | {"groups": i32(4)}, "groups has 4 entries, but 'offsets' needs 3"),
    (OFFSETS | {"grouping": "contiguous"}, "needs 10; pass one for each row of a"),
    (OFFSETS | {"b": fp8(1025, 200, 256)}, "b has 1025 groups, but a call takes 1 to 1024"),
    (K_GROUPED | {"groups": i32(0)}, "groups has 0 groups, but a call takes 1 to 1024"),
    (OFFSETS | {"a": fp8(2, 10, 256), "grouping": "masked"}, "a has 2 groups and b has 3"),
    (K_GROUPED | {"a": fp8(10, 200), "b": fp8(200, 200)}, "needs a multiple of 128"),
    (DENSE | {"activation": "tanh"}, "activation is 'tanh'; pass one of 'relu'"),
    (DENSE | {"b": fp8(201, 256), "activation": "swiglu"}, "'swiglu' needs an even N"),
    (DENSE | {"activation": "swiglu", "out": f32(10, 200)}, "but the result has [10, 100]"),
    (DENSE | {"activation": "swiglu", "clamp": 0}, "clamp is 0; pass a positive, finite float"),
    (DENSE | {"activation": "swiglu", "clamp": f32()}, "a keyword is the Tensor"),
    (DENSE | {"clamp": 7.0}, "activations 'swiglu', 'geglu', 'swiglu_oai', not None"),
    (DENSE | {"alpha": 1e39}, "alpha is 1e+39; pass a finite float"),
    (DENSE | {"alpha": "2"}, "alpha is '2'; pass a finite float"),
    (DENSE | {"alpha": torch.ones(())}, "alpha is on cpu and a is on meta"),
    (OFFSETS | {"alpha": f32(2)}, "alpha has shape [2], which does not fit; pass [] or [1] or [3]"),
    (DENSE | {"bias": f32(3, 200)}, "bias has shape [3, 200], which does not fit; pass [200]"),
    (OFFSETS | {"bias": f32(10)}, "pass [200] or [3, 200]"),
    (DENSE | {"bias": i32(200)}, "bias is int32, but must be FP32, BF16 or FP16"),
    (K_GROUPED | {"row_weights": f32(10)}, "row_weights has shape [10], which does not fit"),
    (DENSE | {"residual": f32(200)}, "residual has shape [200], which does not fit"),
    (DENSE | {"power_of_two": True}, "power_of_two rounds the scales of an FP8 result"),
    (DENSE | {"out": fp8(10, 200)}, "needs float32 scales of shape [10, 2]; pass out=(data,"),
    (DENSE | {"out": (fp8(10, 200), f32(10, 1))}, "needs float32 scales of shape [10, 2]"),
    (DENSE | {"out": (f32(10, 200), f32(10, 2))}, "out is a pair, but float32 has no scales"),
    (DENSE | {"out": (None, f32(10, 2))}, "out has scales but no data"),
    (DENSE | {"out": (fp8(10, 200), f32(2).expand(10, 2))}, "out_scales has strides [0, 1]"),
    (DENSE | {"out": (fp8(10, 200), f32(10, 2)), "accumulate": True}, "pass residual= instead"),
    (DENSE | {"max_sms": [4]}, "a keyword is the list [4], but must be a plain value"),
    (DENSE | {"b": None}, "b is of type NoneType, but must be a torch.Tensor"),
    (DENSE | {"b_scales": torch.ones(2, 2).to_sparse()}, "b_scales is a tensor with no strided"),
    (OFFSETS | {"grouping": None}, "grouping is None; pass one of 'contiguous'"),
    (DENSE, "a is on meta, but kernels run on a Hopper GPU"),
]


@pytest.mark.parametrize(("arguments", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
@pytest.mark.filterwarnings("ignore::fp8gemm.ScalingWarning")
def test_refusal(arguments, message):
    function = fp8gemm.grouped_matmul if "groups" in arguments else fp8gemm.matmul
    with pytest.raises(fp8gemm.ArgumentError, match=re.escape(message)):
        function(**arguments)


def test_a_keyword_that_is_none_takes_its_default():
    experts = f32(4, 128), i32(4, 2), f32(4, 2), fp8(3, 256, 128), f32(3), fp8(3, 128, 128), f32(3)
    for function, arguments, keywords in [
        (fp8gemm.matmul, (), DENSE),
        (fp8gemm.grouped_matmul, (), OFFSETS),
        (fp8gemm.grouped_matmul, (), K_GROUPED),
        (fp8gemm.quantize, (f32(4, 128),), {}),
        (fp8gemm.moe, experts, {}),
    ]:
        parameters = inspect.signature(function).parameters.values()
        nones = {x.name: None for x in parameters if x.default is not x.empty}
        expected = fp8gemm.explain_all(function, *arguments, **keywords)
        assert fp8gemm.explain_all(function, *arguments, **keywords, **nones) == expected


def test_the_emulator_runs_only_on_request(monkeypatch):
    monkeypatch.delenv("FP8GEMM_DEVICE", raising=False)
    on_cpu = {name: torch.empty_like(tensor, device="cpu") for name, tensor in DENSE.items()}
    with pytest.raises(fp8gemm.ArgumentError, match="set FP8GEMM_DEVICE=emulator"):
        fp8gemm.matmul(**on_cpu)


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        ({"tile_m": 64, "tile_n": 12, "stages": 2}, "tile_n"),
        ({"tile_m": 128, "tile_n": 128, "stages": 12, "consumers": 2}, "shared memory"),
        ("tile_m = 64, tile_n = 64, stages = 2, colour = 1", "colour"),
    ],
)
def test_impossible_schedule(schedule, reason):
    with pytest.raises(fp8gemm.CompileError, match=reason):
        fp8gemm.explain(fp8gemm.matmul, **DENSE, schedule=schedule)


@pytest.mark.parametrize(
    ("name", "value"), [("sm_count", -1), ("sm_count", 2**32), ("sm_count", 2.0), ("seed", "1")]
)
def test_bad_settings_of_the_emulator(name, value):
    with pytest.raises(fp8gemm.ArgumentError, match=f"{name} is {value!r}; pass"):
        fp8gemm.configure_emulator(**{name: value})


@pytest.mark.parametrize(("field", "limit"), [("group_count", MAX_GROUPS), ("n", MAX_SIZE)])
def test_a_limit_is_the_compilers(field, limit):
    kernel = fp8gemm.explain(fp8gemm.grouped_matmul, **OFFSETS)

    def choose(value):
        problem = dataclasses.replace(kernel._problem, **{field: value})
        capi.compile_ir(problem.to_ir(schedule=kernel.schedule), capi.OutputKind.SCHEDULE)

    choose(limit)
    with pytest.raises(fp8gemm.CompileError):
        choose(limit + 1)


def test_explain_without_a_matmul():
    with pytest.raises(fp8gemm.ArgumentError, match="function made no call"):
        fp8gemm.explain(len, "")


def test_missing_library(tmp_path):
    with pytest.raises(fp8gemm.LibraryError, match=r"libfp8gemm\.so is not in .*; build it"):
        files.find_native_file("lib/libfp8gemm.so", [tmp_path])


def test_a_library_that_does_not_load(monkeypatch, tmp_path):
    (path := tmp_path / "library.so").write_text("nonsense")
    monkeypatch.setattr(capi, "find_native_file", lambda name: path)
    with pytest.raises(fp8gemm.LibraryError, match="does not fit this machine or this package"):
        capi._load.__wrapped__()
