"""FP4 operands, recipes and packed exponents, as DeepGEMM spells them."""

import math

import pytest
import torch

import fp8gemm
from common import E4M3
from fp8gemm.compat import deep_gemm

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
M, N, K = 20, 136, 320


def operand(device, shape, block, spelling="fp8", *, seed=0):
    """A pair, and its values. `spelling` may say "fp4", "packed", and "mn" for FP4's major."""
    *groups, rows, columns = shape
    generator = torch.Generator().manual_seed(seed + rows)
    codes = torch.randint(16, shape, generator=generator)
    counts = (*groups, math.ceil(rows / block[0]), math.ceil(columns / block[1]))
    exponents = torch.randint(126, 129, counts, generator=generator)
    data, scales = E2M1[codes].to(E4M3), 2.0 ** (exponents - 127)
    spread = scales.repeat_interleave(block[0], -2).repeat_interleave(block[1], -1)
    values = E2M1[codes].double() * spread[..., :rows, :columns]

    if "fp4" in spelling:
        codes = codes.mT if "mn" in spelling else codes
        data = (codes[..., ::2] + 16 * codes[..., 1::2]).to(torch.int8).contiguous()
        data = data.mT if "mn" in spelling else data
    if "packed" in spelling:
        # What fills the last word is NaN, and must not be read.
        exponents = torch.nn.functional.pad(exponents, (0, -counts[-1] % 4), value=255)
        words = sum(exponents[..., i::4] << 8 * i for i in range(4))
        scales = words.int().mT.contiguous().mT
    return (data.to(device), scales.to(device)), values.to(device)


def nans(device, *shape):
    return torch.full(shape, math.nan, device=device)


@pytest.mark.parametrize(
    ("a_spelling", "a_block", "b_spelling", "b_block", "recipes"),
    [
        ("fp8", (1, 32), "fp8", (32, 32), {"recipe": (1, 32, 32)}),
        ("fp8", (1, 64), "fp8", (64, 64), {"recipe": [1, 64, 64]}),
        ("packed", (1, 128), "packed", (1, 128), {}),
        ("packed", (1, 32), "packed", (1, 32), {"recipe_a": (1, 32), "recipe_b": (1, 32)}),
        ("packed", (1, 128), "fp4 packed", (1, 32), {"recipe_a": (1, 128), "recipe_b": (1, 32)}),
        ("fp8", (1, 128), "fp4", (1, 32), {}),
        ("fp8", (1, 128), "fp4", (128, 128), {}),
        ("fp4", (1, 128), "fp4 packed", (1, 128), {"recipe": (1, 1, 128)}),
        ("fp4 mn", (1, 32), "fp4 mn packed", (1, 32), {"recipe": (1, 1, 32)}),
    ],
)
def test_dense(device, a_spelling, a_block, b_spelling, b_block, recipes):
    a, x = operand(device, (M, K), a_block, a_spelling)
    b, w = operand(device, (N, K), b_block, b_spelling)
    deep_gemm.fp8_fp4_gemm_nt(a, b, d := nans(device, M, N), **recipes)
    assert torch.equal(d.double(), x @ w.T)


def test_fp4_weights_as_k_by_n_and_with_a_short_group(device):
    for spelling, k in (("fp4 mn packed", K), ("fp4", 48)):
        (a, x), (b, w) = (
            operand(device, (M, k), (1, 128)),
            operand(device, (N, k), (1, 32), spelling),
        )
        deep_gemm.fp8_fp4_gemm_nn(a, (b[0].T, b[1].T), d := nans(device, M, N), recipe_b=(1, 32))
        assert torch.equal(d.double(), x @ w.T)


def test_grouped_fp4_weights(device):
    (a, x), (b, w) = (
        operand(device, (2, 128, K), (1, 128), "packed"),
        operand(device, (2, N, K), (1, 32), "fp4"),
    )
    b = b[0], deep_gemm.transform_sf_into_required_layout(b[1], N, K, (1, 32), 2)
    recipes, expected = {"recipe_a": (1, 128), "recipe_b": (1, 32)}, x @ w.mT
    counts = torch.tensor([128, 128], dtype=torch.int32, device=device)
    deep_gemm.m_grouped_fp4_gemm_nt_masked(a, b, d := nans(device, 2, 128, N), counts, 8, **recipes)
    assert torch.equal(d.double(), expected)

    a = a[0].flatten(0, 1), a[1].flatten(0, 1)
    ids = torch.arange(2, dtype=torch.int32, device=device).repeat_interleave(128)
    for groups, is_psum in ((ids, False), (counts.cumsum(0).int(), True)):
        deep_gemm.m_grouped_fp8_fp4_gemm_nt_contiguous(
            a, b, d := nans(device, 256, N), groups, use_psum_layout=is_psum, **recipes
        )
        assert torch.equal(d.double(), expected.flatten(0, 1))


def test_einsum_with_packed_exponents(device):
    (a, x), (b, w) = (operand(device, (2, rows, K), (1, 128), "packed") for rows in (M, N))
    a = tuple(tensor.transpose(0, 1) for tensor in a)
    deep_gemm.fp8_einsum("bhr,hdr->bhd", a, b, d := nans(device, M, 2, N), recipe=(1, 1, 128))
    assert torch.equal(d.double(), (x @ w.mT).transpose(0, 1))


def test_k_groups_with_blocks_of_32(device):
    (a, x), (b, w) = (operand(device, (rows, 128), (1, 32)) for rows in (M, N))
    d = nans(device, 1, M, N)
    deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, b, d, [128], None, recipe=(1, 1, 32))
    assert torch.equal(d[0].double(), x @ w.T)


def test_weights_that_were_packed_once(device, monkeypatch):
    (a, x), (b, w) = operand(device, (M, K), (1, 128)), operand(device, (N, K), (1, 32), "fp4")
    b = fp8gemm.pack_weights(b[0], b[1].to(torch.float8_e8m0fnu), "mxfp4")
    monkeypatch.delattr(fp8gemm, "pack_weights")
    deep_gemm.fp8_fp4_gemm_nt(a, b, d := nans(device, M, N), recipe_a=(1, 128), recipe_b=(1, 32))
    assert torch.equal(d.double(), x @ w.T)


@pytest.mark.parametrize("spelling", ["fp4", "fp4 packed"])
def test_fp4_weights_are_never_stale(device, spelling):
    """On a GPU, the second call is the replay of a graph."""

    def call():
        deep_gemm.fp8_fp4_gemm_nt(a, b, d, recipe_a=(1, 128), recipe_b=(1, 32))

    (a, x), d = operand(device, (M, K), (1, 128), spelling), nans(device, M, N)
    (b, _), (new_b, w) = (operand(device, (N, K), (1, 32), spelling, seed=i) for i in range(2))
    call()
    again = call
    if device.type == "cuda":
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            call()
        again = graph.replay
    for old, new in zip(b, new_b, strict=True):
        # As a loader does, and with no trace in the tensor's version.
        old.data.copy_(new)
    again()
    assert torch.equal(d.double(), x @ w.T)


def test_no_call_reads_the_device():
    """A meta tensor has no values, so whatever a CUDA graph could not capture would raise."""
    meta = torch.device("meta")
    for spelling in ("fp4", "fp4 packed", "fp4 mn"):
        (a, _), (b, _) = (operand(meta, (rows, K), (1, 32), spelling) for rows in (M, N))
        d = nans(meta, M, N)
        assert fp8gemm.explain_all(deep_gemm.fp4_gemm_nt, a, b, d, recipe=(1, 1, 32))


def test_an_fp4_row_that_mxfp4_cannot_hold_gives_nan(device):
    (a, x), (b, w) = operand(device, (M, K), (1, 128)), operand(device, (N, K), (1, 32), "fp4")
    b[1][3, 1], b[1][5, 0], b[1][7, 2] = 1.5, -2, 2.0**-60
    # A group of zeros often has the least exponent, which as a float is one of these.
    b[0][9:11, :16], w[9:11, :32], b[1][9, 0], b[1][10, 0] = 0, 0, 0, 2.0**-127
    deep_gemm.fp8_fp4_gemm_nt(a, b, d := nans(device, M, N))
    expected = (x @ w.T).index_fill(1, torch.tensor([3, 5, 7], device=device), math.nan)
    torch.testing.assert_close(d.double(), expected, rtol=0, atol=0, equal_nan=True)


def test_refusals_and_their_advice(device):
    def refusal(b):
        with pytest.raises(fp8gemm.ArgumentError) as said:
            deep_gemm.fp8_fp4_gemm_nt(a, b, d)
        return str(said.value)

    (a, x), d = operand(device, (M, K), (1, 128)), nans(device, M, N)
    (data, words), w = operand(device, (N, K), (1, 32), "fp4 packed")
    assert "pass [136, 1] for blocks of 1x128, or a recipe" in refusal((data, words))
    assert "[136, 10] for blocks of 1x32" in refusal((data, words.float()[:, :2]))
    exponents = words.contiguous().view(torch.uint8)[:, :10]
    assert "pass b[1].view(torch.float8_e8m0fnu)" in refusal((data, exponents))
    scales, spread = exponents.view(torch.float8_e8m0fnu), data.repeat_interleave(2, 1)[:, ::2]
    assert "if that is K, pass b[0].contiguous()" in refusal((spread, scales))
    deep_gemm.fp8_fp4_gemm_nt(a, (spread.contiguous(), scales), d)
    assert torch.equal(d.double(), x @ w.T)


def test_packing_exponents():
    scales = torch.tensor([[1, 2, 0.5, 2.0**-127, 4]] * 3)
    words = deep_gemm.pack_ue8m0_to_int(scales)
    assert words.tolist() == [[0x007E807F, 0x7F7F7F81]] * 3
    aligned = deep_gemm.get_mn_major_tma_aligned_packed_ue8m0_tensor(scales, psum_layout=None)
    assert (aligned.stride(), aligned.tolist()) == ((1, 4), words.tolist())
    assert deep_gemm.transform_sf_into_required_layout(aligned, 3, 160, (1, 32)) is aligned
    assert torch.equal(deep_gemm.unpack_ue8m0_from_int(aligned)[:, :5], scales)
    assert deep_gemm.pack_ue8m0_to_int(torch.tensor([3, -1, math.nan, math.inf])).tolist() == [-1]
    rounded = deep_gemm.ceil_to_ue8m0(torch.tensor([0, 1, 1.01, -3, 3e38]))
    assert rounded.tolist() == [2.0**-126, 1, 2, 4, 2.0**127]


def test_casts_to_fp8_in_blocks_of_32():
    x = torch.ones(40, 160) * 448
    x[0, 32] *= 3
    assert deep_gemm.per_block_cast_to_fp8(x, gran_k=32)[1].tolist() == [[1, 3, 1, 1, 1], [1] * 5]
    data, words = deep_gemm.per_token_cast_to_fp8(x, True, gran_k=32, use_packed_ue8m0=True)
    assert (words[0].tolist(), float(data[0, 33])) == ([0x7F7F817F, 0x7F7F7F7F], 112)


def test_casts_to_fp4():
    x = torch.zeros(2, 34)
    x[0, :8], x[1, 32:] = torch.tensor([6, -0.5, 0.25, -0.1, 1.3, -2.5, 3.6, 5]), 20
    data, scales = deep_gemm.per_token_cast_to_fp4(x, use_ue8m0=True, gran_k=32)
    assert data.dtype == torch.int8
    assert data.view(torch.uint8)[0, :4].tolist() == [0x97, 0x00, 0xC3, 0x66]
    assert (scales[0, 0], scales[1, 1]) == (1, 4)
    assert deep_gemm.per_token_cast_to_fp4(x, False, 32)[1][1, 1] == torch.tensor(20.0) / 6
    packed = deep_gemm.per_token_cast_to_fp4(x, True, 32, use_packed_ue8m0=True)
    values = deep_gemm.cast_back_from_fp4(*packed, 32, use_packed_ue8m0=True)
    assert (values[0, :8].tolist(), values[1, 33]) == ([6, -0.5, 0, 0, 1.5, -2, 4, 4], 16)
    assert torch.equal(deep_gemm.cast_back_from_fp4(data, scales, 32), values)

    codes = torch.tensor([[0x21, 0x43], [0x65, 0x07]], dtype=torch.int8)
    assert deep_gemm.transpose_packed_fp4(codes).tolist() == [[0x51], [0x62], [0x73], [0x04]]


def test_the_helpers_refuse_scales_that_they_would_misread():
    data, scales = deep_gemm.per_token_cast_to_fp4(torch.randn(4, 256), True, gran_k=32)
    exponents = scales.to(torch.float8_e8m0fnu).view(torch.uint8)
    with pytest.raises(fp8gemm.ArgumentError, match="pass the gran_k that it was made with"):
        deep_gemm.cast_back_from_fp4(data, scales)
    with pytest.raises(fp8gemm.ArgumentError, match=r"sf is torch\.uint8, but must hold floats"):
        deep_gemm.cast_back_from_fp4(data, exponents, gran_k=32)
    with pytest.raises(fp8gemm.ArgumentError, match=r"x is torch\.uint8, but must hold floats"):
        deep_gemm.pack_ue8m0_to_int(exponents)
