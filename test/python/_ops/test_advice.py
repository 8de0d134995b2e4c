"""Following a message's advice, as it is written, gives the right result."""

import math
import re

import pytest
import torch

import fp8gemm
from common import E4M3
from fp8gemm.compat import deep_gemm
from fp8gemm.testing import dequantize

pytestmark = pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")


def operand(device, *shape, height=128):
    """Small integers, and a power of two for each block."""
    *groups, rows, columns = shape
    blocks = *groups, -(-rows // height), -(-columns // 128)
    scales = 2.0 ** -(torch.arange(torch.Size(blocks).numel()).view(blocks) % 5 + 2)
    return torch.randint(-3, 4, shape).to(device, E4M3), scales.to(device)


def follow(message, **names):
    """The value of the expression that ends a message."""
    expression = re.search(r"(?:, with|, pass) ((?:torch|\w_scales)\.[^ ]*\(.*)$", str(message))[1]
    return eval(expression, {"torch": torch, **names})


@pytest.mark.parametrize("groups", [(), (2,)])
@pytest.mark.parametrize("half", [40, 72, 160, 352])
def test_halves_that_were_quantised_apart(device, half, groups):
    a, gate = operand(device, 5, 256, height=1), operand(device, *groups, half, 256)
    up = operand(device, *groups, half, 256)[0], gate[1] / 8
    b, b_scales = (torch.cat(pair, -2) for pair in zip(gate, up, strict=True))

    def multiply(scales):
        options = {"activation": "swiglu", "out_dtype": torch.float32}
        if not groups:
            return fp8gemm.matmul(*a, b, scales, **options)
        ends = torch.tensor([0, 5], dtype=torch.int32, device=device)
        return fp8gemm.grouped_matmul(*a, b, scales, ends, grouping="offsets", **options)

    with pytest.raises(
        fp8gemm.ScalingWarning if half % 128 > 64 else fp8gemm.ArgumentError
    ) as said:
        multiply(b_scales)
    x = dequantize(*a, "1x128").double()
    g, u = (x @ dequantize(*w, "128x128").double().view(-1, half, 256)[-1].T for w in (gate, up))
    actual = multiply(follow(said.value, b_scales=b_scales))
    torch.testing.assert_close(actual, (torch.nn.functional.silu(g) * u).float())


def test_halves_that_were_quantised_together(device):
    a, b = operand(device, 5, 256, height=1), operand(device, 704, 256)
    with pytest.warns(fp8gemm.ScalingWarning, match="pass b_scaling='128x128'") as said:
        guessed = fp8gemm.matmul(*a, *b, activation="swiglu", out_dtype=torch.float32)
    assert said[0].filename == __file__
    stated = fp8gemm.matmul(*a, *b, activation="swiglu", out_dtype="float32", b_scaling="128x128")
    g, u = (dequantize(*a, "1x128").double() @ dequantize(*b, "128x128").double().T).chunk(2, 1)
    torch.testing.assert_close(stated, (torch.nn.functional.silu(g) * u).float())
    assert torch.equal(guessed, stated)


@pytest.mark.parametrize(("m", "k"), [(5, 256), (1, 1024), (5, 700)])
@pytest.mark.parametrize(("packed", "width"), [(False, 128), (True, 128), (True, 32)])
def test_exponents_stored_as_integers(device, packed, width, m, k):
    (a, scales), b = operand(device, m, k, height=1), operand(device, 32, k)
    if width == 32:
        scales = 2.0 ** torch.randint(-3, 3, (m, math.ceil(k / width)), device=device)
    stored = (scales.log2().round() + 127).to(torch.uint8)
    if packed:
        words = torch.nn.functional.pad(stored, (0, -stored.shape[1] % 4)).view(torch.int32)
        stored = deep_gemm.get_mn_major_tma_aligned_tensor(words)
    with pytest.raises(fp8gemm.ArgumentError) as said:
        fp8gemm.matmul(a, stored, *b)
    assert ".float()" not in str(said.value)
    unpacked = follow(said.value, a_scales=stored, K=k, width=width, math=math)
    assert torch.equal(fp8gemm.matmul(a, unpacked, *b), fp8gemm.matmul(a, scales, *b))
    if not packed:
        with pytest.raises(fp8gemm.ArgumentError, match="UE8M0 exponents, pass sf"):
            deep_gemm.transform_sf_into_required_layout(stored, m, k, (1, 128))


def test_a_mask_in_place_of_row_indices(device):
    x, mask = torch.randn(4, 128, device=device), torch.tensor([0, 0, 1, 1], device=device).bool()
    with pytest.raises(fp8gemm.ArgumentError) as refusal:
        fp8gemm.quantize(x, gather=mask)
    rows = eval(str(refusal.value).rpartition("; pass ")[2], {"gather": mask})
    assert torch.equal(fp8gemm.quantize(x, gather=rows)[1], fp8gemm.quantize(x[mask])[1])


@pytest.mark.parametrize("kind", ["dense", "batched", "grouped"])
@pytest.mark.parametrize("half", [96, 213, 352])
def test_halves_are_in_doubt_without_an_activation_too(device, kind, half):
    a, gate, up = operand(device, 5, 256, height=1), *(operand(device, 1, half, 256) for _ in "gu")
    up = up[0], up[1] / 8
    b, b_scales = (torch.cat(pair, -2) for pair in zip(gate, up, strict=True))
    ends = torch.tensor([5], dtype=torch.int32, device=device)

    def multiply(scales):
        if kind == "dense":
            return fp8gemm.matmul(*a, b[0], scales[0], out_dtype="float32")
        if kind == "batched":
            return fp8gemm.matmul(a[0][None], a[1][None], b, scales, out_dtype="float32")[0]
        return fp8gemm.grouped_matmul(*a, b, scales, ends, grouping="offsets", out_dtype="float32")

    with pytest.raises(fp8gemm.ScalingWarning) as said:
        multiply(b_scales)
    weights = torch.cat([dequantize(*part, "128x128")[0] for part in (gate, up)])
    assert torch.equal(
        multiply(follow(said.value, b_scales=b_scales)), dequantize(*a, "1x128") @ weights.T
    )


def test_row_scales_of_a_that_lie_in_a_row(device):
    (a, scales), b = operand(device, 8, 1024), operand(device, 5, 1024, height=1)
    with pytest.warns(fp8gemm.ScalingWarning, match=r"pass a_scaling='128x128'.* pass a_scales.mT"):
        fp8gemm.matmul(a, scales, *b)
    w = dequantize(*b, "1x128").T
    by_blocks = fp8gemm.matmul(a, scales, *b, a_scaling="128x128", out_dtype="float32")
    assert torch.equal(by_blocks, dequantize(a, scales, "128x128") @ w)
    by_rows = fp8gemm.matmul(a, scales.mT, *b, out_dtype="float32")
    assert torch.equal(by_rows, a.float() * scales.mT @ w)


def test_row_scales_as_scaled_mm_takes_them(device):
    a, (b, scales) = operand(device, 5, 1024, height=1), operand(device, 8, 1024)
    with pytest.warns(fp8gemm.ScalingWarning, match=r"pass b_scaling='128x128'.* pass b_scales.mT"):
        fp8gemm.matmul(*a, b, scales)
    x = dequantize(*a, "1x128")
    by_blocks = fp8gemm.matmul(*a, b, scales, b_scaling="128x128", out_dtype="float32")
    assert torch.equal(by_blocks, x @ dequantize(b, scales, "128x128").T)
    assert torch.equal(
        fp8gemm.matmul(*a, b, scales.mT, out_dtype="float32"), x @ b.float().T * scales
    )


def test_the_row_scales_of_one_expert_are_in_no_doubt(device):
    a, (b, _) = operand(device, 1, 5, 1024, height=1), operand(device, 1, 8, 1024)
    scales = 2.0 ** torch.arange(8, device=device)[None]
    expected = dequantize(*a, "1x128") @ b.float().mT * scales
    assert torch.equal(fp8gemm.matmul(*a, b, scales, out_dtype="float32"), expected)


def test_integers_may_be_the_bits_of_floats(device):
    a, bias = operand(device, 16, 128), torch.randn(16, device=device).bfloat16()
    with pytest.raises(fp8gemm.ArgumentError, match=r"bits of floats.*view.*then pass x\.float"):
        fp8gemm.quantize(a[0].view(torch.uint8))
    with pytest.raises(fp8gemm.ArgumentError, match=r"bits of floats.*view.*then pass bias\.float"):
        fp8gemm.matmul(*a, *a, bias=bias.view(torch.uint16))
    with pytest.raises(fp8gemm.ArgumentError, match=r"FP32; pass x\.float\(\), times its scales"):
        fp8gemm.quantize(a[0])
