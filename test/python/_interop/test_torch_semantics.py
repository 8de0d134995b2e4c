"""What a PyTorch tensor means beyond its memory. Each call is repeated, to be replayed natively."""

import pytest
import torch

import fp8gemm
from fp8gemm.testing import Case, make_inputs


def negative_view(x):
    """The same values, in memory that holds their opposites."""
    # No complex type has parts in BF16.
    is_bf16 = x.dtype == torch.bfloat16
    view = torch._neg_view(-x) if is_bf16 else torch.complex(x, -x).conj().imag
    assert view.is_neg()
    return view


@pytest.fixture
def operands(device):
    return make_inputs(Case(8, 32, 128), "exact", device)[:4]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_a_negative_view_is_quantized_with_its_sign(device, dtype):
    x = negative_view(torch.linspace(-1, 2, 1024, dtype=dtype, device=device).view(8, 128))
    expected, _ = fp8gemm.quantize(x.clone())
    for _ in range(2):
        assert torch.equal(fp8gemm.quantize(x)[0].float(), expected.float())
        # This leaves a plan for the very same layout.
        fp8gemm.quantize(torch._neg_view(x))


def test_negative_views_among_a_matmuls_tensors(device, operands):
    a, a_scales, b, b_scales = operands
    bias = torch.arange(32.0, device=device)
    expected = fp8gemm.matmul(*operands, bias=bias)
    for view in (lambda x: torch.complex(x, x).imag, negative_view) * 2:
        actual = fp8gemm.matmul(a, view(a_scales), b, b_scales, bias=view(bias))
        assert torch.equal(actual, expected)
    with pytest.raises(fp8gemm.ArgumentError, match="out is a negative view"):
        fp8gemm.matmul(*operands, out=negative_view(expected.float()))


def test_autograd_learns_that_out_was_overwritten(device, operands):
    out, weight = torch.ones(8, 32, device=device), torch.ones(32, device=device).requires_grad_()
    for _ in range(2):
        loss = (weight * out).sum()
        fp8gemm.matmul(*operands, out=out)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_out_may_require_grad_only_where_autograd_is_off(device, operands):
    x, out = torch.ones(8, 128, device=device), torch.zeros(8, 32, device=device)
    data, scales = fp8gemm.quantize(x)
    for name, tensor, call in [
        ("out", out, lambda: fp8gemm.matmul(*operands, out=out)),
        ("out_scales", scales, lambda: fp8gemm.quantize(x, out=(data, scales))),
    ]:
        call()
        expected = tensor.clone()
        tensor.zero_().requires_grad_()
        with pytest.raises(fp8gemm.ArgumentError, match=f"{name} requires grad"):
            call()
        assert not tensor.any()
        with torch.no_grad():
            call()
        assert torch.equal(tensor, expected)


def test_just_what_is_written_gets_a_new_version(device):
    x = torch.ones(8, 128, device=device)
    data, scales = out = fp8gemm.quantize(x)
    for count in (1, 2):
        fp8gemm.quantize(x, out=out)
        assert (x._version, data._version, scales._version) == (0, count, count)


def test_out_may_be_an_inference_tensor(device, operands):
    with torch.inference_mode():
        expected = fp8gemm.matmul(*operands)
        for _ in range(2):
            assert torch.equal(fp8gemm.matmul(*operands, out=torch.zeros_like(expected)), expected)


def test_an_array_of_a_negative_view_cannot_be_out(device, operands):
    out = fp8gemm.Array(negative_view(torch.zeros(8, 32, dtype=torch.bfloat16, device=device)))
    with pytest.raises(fp8gemm.ArgumentError, match="read-only"):
        fp8gemm.matmul(*map(fp8gemm.Array, operands), out=out)


def test_a_call_under_functionalize_does_not_spoil_later_ones(device, operands):
    def multiply(x):
        return x + fp8gemm.matmul(*operands)

    zero = torch.zeros((), device=device)
    assert torch.equal(torch.func.functionalize(multiply)(zero), multiply(zero))
