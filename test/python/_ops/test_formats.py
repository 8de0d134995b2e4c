"""4-bit weights, narrow scale blocks and given scales. The property tests draw them too."""

import numpy as np
import pytest
import safetensors.torch
import torch

import fp8gemm
from common import E4M3, E5M2, E8M0, same_bits
from fp8gemm._dispatch.plan import Copy
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._ir.shapes import SCALE_BLOCKS, scale_shape
from fp8gemm._torch.quantization import dequantize_4bit, unpack_weights
from fp8gemm.testing import (
    Case,
    dequantize,
    grouped_case,
    reference_moe,
    reference_quantize,
    run_and_check,
)
from fp8gemm.testing.four_bits import draw_weights

MXFP4 = {"b_format": "mxfp4", "b_scaling": "1x32"}
FORMATS = {
    "mxfp4": MXFP4,
    "int4-32": {"b_format": "int4", "b_scaling": "1x32", "b_scale_dtype": torch.bfloat16},
    "int4-128": {"b_format": "int4", "b_scaling": "1x128", "b_scale_dtype": torch.float16},
    "mxfp8": {
        "a_scaling": "1x32",
        "b_scaling": "32x32",
        "a_scale_dtype": E8M0,
        "b_scale_dtype": E8M0,
    },
    "64x64": {"b_scaling": "64x64"},
}
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6]
NEW_SCALINGS = [name for name in SCALE_BLOCKS if name not in ("1x128", "128x128", "row", "tensor")]


def as_bytes(codes):
    return (codes[..., 0::2] | codes[..., 1::2] << 4).byte()


def as_kernel_sees(weights, device):
    """The values of packed weights, as their product with the identity."""
    k = weights[0].shape[-1] * 8
    identity = torch.eye(k, device=device).to(E4M3), torch.ones(1, device=device)
    return fp8gemm.matmul(*identity, *weights, out_dtype=torch.float32).T


def stored(shape, format, device, scaling="1x32"):
    generator = torch.Generator().manual_seed(0)
    pair = draw_weights(shape, format, scaling, torch.bfloat16, generator, exact=False, size=1 / 16)
    return [x.to(device) for x in pair]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "case",
    [Case(5, 200, 416), Case(140, 136, 160), grouped_case("offsets", [9, 0, 30], n=72, k=288)],
)
def test_the_selectors_kernels(device, format, case):
    run_and_check(case.but(**FORMATS[format]), device)


def test_every_mxfp4_value_at_every_exponent_of_a_row(device):
    """Each row spans all 26 binades, and the rows reach both ends of E8M0."""
    codes = torch.arange(4 * 27 * 32, device=device).view(4, -1) * 7 // 2 % 16
    least = torch.tensor([[0], [13], [110], [226]], device=device)
    exponents = least + torch.arange(27, device=device) * 10 % 27
    weights = fp8gemm.pack_weights(as_bytes(codes), exponents.byte(), "mxfp4")
    values = torch.tensor(E2M1, device=device)[codes].double()
    # A GPU's pow is not exact, even for powers of two.
    powers = torch.tensor([2.0**e for e in range(-127, 128)], dtype=torch.float64, device=device)
    expected = values * powers[exponents].repeat_interleave(32, 1)
    assert torch.equal(as_kernel_sees(weights, device).double(), expected)


def test_a_row_of_tiny_scales_is_exact(device):
    data, exponents = (torch.tensor([x], device=device).byte() for x in ([0x71] * 32, [0, 5]))
    values = as_kernel_sees(fp8gemm.pack_weights(data, exponents, "mxfp4"), device)
    assert values[0, 31:33].tolist() == [6 * 2.0**-127, 0.5 * 2.0**-122]


@pytest.mark.parametrize("signed", [False, True])
def test_every_int4_value(device, signed):
    codes = torch.arange(3 * 64, device=device).view(3, -1) * 5 // 2 % 16
    scales = torch.tensor([[1, 0.3], [-2, 1e-3], [0, 7]], device=device)
    weights = fp8gemm.pack_weights(as_bytes(codes).view(torch.int8), scales, "int4", signed=signed)
    values = torch.where(codes < 8, codes, codes - 16) if signed else codes - 8
    assert torch.equal(as_kernel_sees(weights, device), values * scales.repeat_interleave(32, 1))


def test_the_packed_form_of_version_1(device):
    """People have saved it, so these numbers must never change."""
    codes = (torch.arange(32, device=device) * 3 % 17 % 16).repeat(1, 2)
    exponents = torch.tensor([[130, 120]], device=device).byte()
    b, b_scales = fp8gemm.pack_weights(as_bytes(codes), exponents, "mxfp4")
    assert [x % 2**32 for x in b[0, :4].tolist()] == [
        0xE3061638,
        0x1749C9FC,
        0x5AFC8527,
        0x8DA03052,
    ]
    assert b_scales.tolist() == [[[117 << 23 | 24 << 15 | 24 << 10 | 17 << 5 | 27]]]


@pytest.mark.parametrize(
    ("exponents", "code"), [([100, 127], 0x11), ([255, 127], 0x11), ([255, 127], 0)]
)
def test_a_row_that_cannot_be_held(device, exponents, code):
    data = torch.full((2, 3, 32), code, dtype=torch.uint8, device=device)
    scales = torch.full((2, 3, 2), 127, dtype=torch.uint8, device=device)
    scales[1, 2] = torch.tensor(exponents)
    with pytest.raises(fp8gemm.ArgumentError, match=r"1 rows .* row 2 of matrix 1: .* 26 binades"):
        fp8gemm.pack_weights(data, scales, "mxfp4")
    with pytest.raises(fp8gemm.ArgumentError, match="26 binades"):
        fp8gemm.pack_weights(data, scales, "mxfp4", check=None)
    b, b_scales = fp8gemm.pack_weights(data, scales, "mxfp4", check=False)
    values = as_kernel_sees((b[1], b_scales[1]), device)
    assert values.isnan().all(1).tolist() == [False, False, True]


def test_the_advice_for_a_wide_row_is_exact(device):
    values = torch.tensor(E2M1 * 4, device=device)[None]
    scales = torch.tensor([[2.0**-40, 2.0**40]], device=device)
    identity = torch.eye(64, device=device).to(E4M3), torch.ones(1, device=device)
    d = fp8gemm.matmul(*identity, values.to(E4M3), scales.to(E8M0), out_dtype=torch.float32)
    assert torch.equal(d.T, values * scales.repeat_interleave(32, 1))


def test_groups_of_zeros_may_have_any_scale(device):
    data = torch.tensor([[0x00] * 16 + [0x88] * 16 + [0x22] * 16], device=device).byte()
    weights = fp8gemm.pack_weights(
        data, torch.tensor([[0, 254, 127]], device=device).byte(), "mxfp4"
    )
    assert as_kernel_sees(weights, device).tolist() == [[0] * 64 + [1] * 32]


@pytest.mark.parametrize("k", [96, 128, 192, 2880])
@pytest.mark.parametrize("format", ["mxfp4", "int4"])
def test_packed_weights_are_small_and_can_be_saved(device, format, k):
    pair = stored((2, 3, k), format, device)
    packed = dict(zip("bs", fp8gemm.pack_weights(*pair, format), strict=True))
    assert sum(x.nbytes for x in packed.values()) <= 1.02 * sum(x.nbytes for x in pair)
    loaded = safetensors.torch.load(safetensors.torch.save(packed))
    data, scales, found = unpack_weights(loaded["b"], loaded["s"])
    assert found == format
    assert same_bits(data, pair[0].cpu())
    assert same_bits(scales.contiguous(), pair[1].cpu())


def test_data_in_any_type_and_layout(device):
    data, scales = stored((5, 64), "mxfp4", device)
    expected = fp8gemm.pack_weights(data, scales, "mxfp4")
    shifted = torch.cat([data[:, :1], data], 1)[:, 1:]
    types = (torch.int8, torch.int32, torch.float4_e2m1fn_x2)
    for other in (shifted, data.T.contiguous().T, *map(data.view, types)):
        found = fp8gemm.pack_weights(other, scales.view(torch.uint8).T.contiguous().T, "mxfp4")
        assert all(map(torch.equal, found, expected))


@pytest.mark.emulator
def test_numpy_arrays(device):
    weights = fp8gemm.pack_weights(
        np.full((8, 16), 0x22, "u1"), np.full((8, 1), 128, "u1"), "mxfp4"
    )
    ones = fp8gemm.Array(np.full((4, 32), 0x38, np.uint8), "float8_e4m3fn")
    assert (fp8gemm.matmul(ones, np.array(0.5, "f4"), *weights).numpy() == 32).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, s: (d, s, "nvfp4"), "format is 'nvfp4'; pass one of 'mxfp4', 'int4'"),
        (lambda d, s: (d, s.view(E4M3), "mxfp4"), "NVFP4, whose scales are E4M3, is not supported"),
        (lambda d, s: (d, s, "int4"), "those of 'int4' are BF16, FP16 or FP32"),
        (lambda d, s: (d.float(), s, "mxfp4"), "data is float32, but must be uint8"),
        (lambda d, s: (d.view(1, 8, 2, 16), s, "mxfp4"), "flatten its last two dimensions"),
        (lambda d, s: (d[:, :24], s, "mxfp4"), "K = 48 weights in each row"),
        (lambda d, s: (d, s[:, :1], "mxfp4"), r"pass \[8, 2\] for '1x32'"),
        (lambda d, s: (d.view(torch.int8), s.float(), "int4"), "pass signed=True if each nibble"),
    ],
)
def test_what_pack_weights_refuses(device, change, message):
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        fp8gemm.pack_weights(*change(*stored((8, 64), "mxfp4", device)))


def test_what_a_matmul_refuses(device):
    data, scales = stored((8, 128), "mxfp4", device)
    with pytest.raises(fp8gemm.ArgumentError, match="signed says how to read 'int4'"):
        fp8gemm.pack_weights(data, scales, "mxfp4", signed=True)
    a = fp8gemm.quantize(torch.ones(2, 128, device=device), "row")
    b, b_scales = fp8gemm.pack_weights(data, scales, "mxfp4")
    for weights, options, message in [
        ((data, scales), {}, "pass 4-bit weights through fp8gemm.pack_weights"),
        ((data.view(torch.int32), scales), {}, "pass both results of fp8gemm.pack_weights"),
        ((b, b_scales[..., 0]), {}, "pass both results"),
        ((b, b_scales[..., None]), {}, "packed in version 2, but this release reads 1"),
        ((b[:, :8], b_scales), {}, "a has K = 128 and b has K = 64"),
        ((b, b_scales), {"b_scaling": "1x32"}, "omit b_scaling"),
        ((b, b_scales), {"fast_accum": True}, "omit fast_accum"),
    ]:
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            fp8gemm.matmul(*a, *weights, **options)
    sizes = torch.tensor([128], dtype=torch.int32, device=device)
    with pytest.raises(fp8gemm.ArgumentError, match="'k_grouped' takes only FP8"):
        fp8gemm.grouped_matmul(*a, b, b_scales, sizes, grouping="k_grouped")
    with pytest.raises(fp8gemm.CompileError, match="packed weights need swap"):
        fp8gemm.matmul(*a, b, b_scales, schedule={"tile_m": 64, "tile_n": 64, "stages": 2})
    routing = torch.zeros(2, 1, device=device).int(), torch.ones(2, 1, device=device)
    with pytest.raises(fp8gemm.ArgumentError, match=r"w1 is uint8.*fp8gemm.pack_weights"):
        fp8gemm.moe(a, *routing, *[data[None], scales[None]] * 2)


def test_narrow_exponents_are_read_as_stored(device):
    a, b = (
        fp8gemm.quantize(torch.randn(64, 128, device=device), scaling, scale_dtype=E8M0)
        for scaling in ("1x32", "32x32")
    )
    (plan,) = find_plans(lambda: fp8gemm.matmul(*a, *b))
    assert not any(isinstance(step, Copy) for step in plan.record)


def test_the_ends_of_e8m0(device):
    """0 is not zero, and 255 is not infinity."""
    ones = torch.ones(3, 32, device=device).to(E4M3)
    exponents = torch.tensor([[0], [254], [255]], device=device).byte().view(E8M0)
    scales = torch.tensor([[2.0**20], [2.0**-20]], device=device)
    d = fp8gemm.matmul(ones[:2], scales, ones, exponents, b_scaling="1x32", out_dtype=torch.float32)
    assert (d[0, 0], d[1, 1]) == (2.0**-102, 2.0**112)
    assert d[:, 2].isnan().all()


@pytest.mark.parametrize("scaling", NEW_SCALINGS)
@pytest.mark.parametrize(
    ("dtype", "transpose"), [(torch.bfloat16, False), (torch.bfloat16, True), (torch.float32, True)]
)
def test_quantize_writes_every_block(device, scaling, dtype, transpose):
    x = torch.randn(2, 150, 170, device=device) * torch.randn(150, 170, device=device).mul(3).exp()
    exponents = dtype == torch.bfloat16
    options = {"transpose": transpose, "scale_dtype": E8M0 if exponents else None}
    data, scales = fp8gemm.quantize(x.to(dtype), scaling, **options)
    source = x.to(dtype).mT if transpose else x.to(dtype)
    expected = reference_quantize(source, scaling, power_of_two=exponents)
    assert same_bits(data, expected[0])
    assert torch.equal(scales.float(), expected[1])


@pytest.mark.parametrize(
    ("scaling", "scale_dtype"),
    [("tensor", torch.bfloat16), ("row", torch.float32), ("32x32", E8M0)],
)
@pytest.mark.parametrize("transpose", [False, True])
def test_given_scales_saturate(device, scaling, scale_dtype, transpose):
    x = torch.randn(40, 70, device=device) * 100
    x[0, :3] = torch.tensor([torch.nan, torch.inf, -3e38])
    source = x.T if transpose else x
    scale = (torch.rand(scale_shape(source.shape, scaling), device=device) / 4 + 0.01).to(
        scale_dtype
    )
    data, returned = fp8gemm.quantize(x, scaling, scale=scale, transpose=transpose)
    assert returned is scale
    reciprocals = 1 / dequantize(torch.ones_like(source), scale, scaling)
    expected = (source * reciprocals).clamp(-448, 448).where(source.isfinite(), torch.nan)
    torch.testing.assert_close(
        data.float(), expected.to(E4M3).float(), rtol=0, atol=0, equal_nan=True
    )


def test_a_number_for_a_scale(device):
    out = torch.empty(1, 2, dtype=E5M2, device=device)
    data, scale = fp8gemm.quantize(
        torch.tensor([[3, -1e9]], device=device), "tensor", scale=0.5, out=out
    )
    assert data is out
    assert (out.float().tolist(), scale.item()) == ([[6, -57344]], 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": 0}, "scale is 0; pass a positive float"),
        ({"scale": 1, "power_of_two": True}, "omit power_of_two"),
        ({"scale_dtype": E8M0}, "only blocks along K can have E8M0 scales"),
        ({"scale_dtype": torch.float16}, "scale_dtype is 'float16'"),
    ],
)
def test_what_quantize_refuses(device, options, message):
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        fp8gemm.quantize(torch.ones(2, 32, device=device), **{"scaling": "tensor", **options})


def test_a_returned_scale_is_the_callers_own(device):
    x = torch.ones(1, 16, device=device)
    fp8gemm.quantize(x, "tensor", scale=0.5)[1].mul_(4)
    data, scale = fp8gemm.quantize(x, "tensor", scale=0.5)
    assert (scale.item(), data[0, 0].item()) == (0.5, 2)


@pytest.mark.parametrize("wrap", [lambda f: f, torch.compile], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("scaling", "scale", "message"),
    [("tensor", 0.0, "scale is 0.0; pass a positive"), ("1x128", 0.5, "; pass 'tensor'")],
)
def test_a_number_that_is_no_scale(device, wrap, scaling, scale, message):
    call = wrap(lambda x: fp8gemm.quantize(x, scaling, scale=scale))
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        call(torch.ones(4, 256, device=device))


@pytest.mark.parametrize(("n", "k", "block"), [(128, 512, "64x128"), (256, 256, "128x64")])
def test_half_a_matrix_with_all_its_scales_is_refused(device, n, k, block):
    a = fp8gemm.quantize(torch.ones(4, k, device=device))
    b, scales = fp8gemm.quantize(torch.ones(256, 512, device=device), "128x128")
    with pytest.raises(fp8gemm.ArgumentError, match=f"such blocks, pass b_scaling='{block}'"):
        fp8gemm.matmul(*a, b[:n, :k], scales)
    assert (fp8gemm.matmul(*a, b[:n, :k], scales, b_scaling=block) == k).all()


@pytest.mark.parametrize(
    ("data", "scales", "format", "message"),
    [
        ((8, 4, 16), torch.ones(8, 4).byte(), "mxfp4", r"pass data\.flatten\(-2\)"),
        ((8, 64), torch.ones(8, 4), "mxfp4", r"pass scales\.to\(torch.float8_e8m0fnu\)"),
        ((8, 64), torch.ones(8, 2), "int4", r"repeat_interleave\(width // 32, -1\)"),
    ],
)
def test_the_advice_of_pack_weights(device, data, scales, format, message):
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        fp8gemm.pack_weights(torch.zeros(data, device=device).byte(), scales.to(device), format)


def test_a_given_scale_has_no_destination(device):
    x = torch.ones(2, 32, device=device)
    with pytest.raises(fp8gemm.ArgumentError, match=r"out must be data of shape \[2, 32\] alone"):
        fp8gemm.quantize(x, "tensor", scale=1, out=fp8gemm.quantize(x, "tensor"))


@pytest.mark.parametrize("path", ["direct", "sorted"])
def test_an_expert_layer_like_gpt_oss(device, path):
    """Neither size is a multiple of 128."""
    hidden, inner = 160, 96
    w1, w2 = (
        stored((3, *shape), "mxfp4", device) for shape in ((2 * inner, hidden), (hidden, inner))
    )
    x = torch.randn(7, hidden, device=device)
    weights, ids = torch.randn(7, 3, device=device).softmax(1).topk(2)
    options = {
        "activation": "swiglu_oai",
        "clamp": 7,
        "w1_bias": torch.randn(3, 2 * inner, device=device),
    }
    packed = [*fp8gemm.pack_weights(*w1, "mxfp4"), *fp8gemm.pack_weights(*w2, "mxfp4")]
    y = fp8gemm.moe(x, ids, weights, *packed, path=path, **options)
    ones = torch.ones(3, 1, 1, device=device)
    wide = [dequantize_4bit(*w1, "mxfp4"), ones, dequantize_4bit(*w2, "mxfp4"), ones]
    expected = reference_moe(x, ids, weights, *wide, **options)
    assert (y - expected).norm() < 0.01 * expected.norm()


def test_under_torch_compile(device):
    def function(x, scale, data, exponents):
        weights = fp8gemm.pack_weights(data, exponents, "mxfp4")
        narrow = fp8gemm.quantize(x, "1x32", scale_dtype=E8M0)
        static = fp8gemm.quantize(x, "tensor", scale=scale)
        return fp8gemm.matmul(*narrow, *weights) + fp8gemm.matmul(*static, *weights)

    arguments = (
        torch.randn(3, 160, device=device),
        torch.tensor(0.01, device=device),
        *stored((8, 160), "mxfp4", device),
    )
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(*arguments), function(*arguments))
    torch.library.opcheck(
        torch.ops.fp8gemm.pack_weights,
        (arguments[2], arguments[3].view(torch.uint8), "mxfp4"),
        test_utils="test_faketensor",
    )
