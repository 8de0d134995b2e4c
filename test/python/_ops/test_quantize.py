"""`quantize` gives the reference's bits, for every option, size and layout."""

import math

import pytest
import torch

import fp8gemm
from common import E4M3, E5M2, short_name
from fp8gemm._ir.shapes import scale_shape
from fp8gemm.bench import quantization
from fp8gemm.testing import reference_quantize
from fp8gemm.testing.storage import POISON, all_bytes, poisoned

SCALINGS = ["1x128", "128x128", "row", "tensor"]
every_scaling = pytest.mark.parametrize("scaling", SCALINGS)
either_way = pytest.mark.parametrize("transpose", [False, True], ids=["plain", "transposed"])


def draw(shape, device, dtype=torch.bfloat16, storage="padded"):
    """Rows and columns differ in size, so that no two blocks have the same scale."""
    generator = torch.Generator().manual_seed(0)
    *outer, rows, columns = shape
    values = torch.randn(shape, generator=generator)
    for sizes in ((*outer, rows, 1), (columns,)):
        values *= torch.randn(sizes, generator=generator).exp()
    return poisoned(shape, dtype, storage, device).copy_(values)


def canonical_bytes(data):
    """The sign of a NaN means nothing."""
    return data.view(torch.uint8).masked_fill(data.float().isnan(), POISON)


def check(x, scaling, *, transpose=False, gather=None, into=("sliced", "column"), **options):
    """Quantises into poisoned tensors, and finds nothing written around them."""
    source = x
    if gather is not None:
        exists = (gather >= 0) & (gather < len(x))
        source = x.new_zeros(len(gather), x.shape[1])
        source[exists] = x[gather[exists]]
    expected = reference_quantize(source.mT if transpose else source, scaling, **options)
    out = tuple(
        poisoned(like.shape, like.dtype, storage, x.device)
        for like, storage in zip(expected, into, strict=True)
    )
    data, scales = fp8gemm.quantize(
        x, scaling, transpose=transpose, gather=gather, out=out, **options
    )
    assert data is out[0]
    assert scales is out[1]
    assert torch.equal(scales, expected[1])
    assert torch.equal(canonical_bytes(data), canonical_bytes(expected[0]))
    data.view(torch.uint8).fill_(POISON)
    scales.view(torch.int32).fill_(-1)
    assert all((all_bytes(tensor) == POISON).all() for tensor in out)


@every_scaling
@either_way
def test_sizes(device, scaling, transpose):
    for shape in [(128, 256), (1, 1), (3, 130), (137, 24), (131, 601), (0, 64), (5, 0), (0, 0)]:
        check(draw(shape, device), scaling, transpose=transpose)


@every_scaling
@either_way
def test_stacks(device, scaling, transpose):
    for shape in [(3, 130, 140), (0, 4, 140), (2, 0, 140)]:
        check(draw(shape, device), scaling, transpose=transpose)


@either_way
@pytest.mark.parametrize("source", [torch.float16, torch.float32], ids=short_name)
@pytest.mark.parametrize(("scaling", "dtype"), [("1x128", E5M2), ("128x128", E4M3)], ids=short_name)
def test_types(device, scaling, dtype, source, transpose):
    check(draw((140, 150), device, source), scaling, transpose=transpose, dtype=dtype)


@either_way
@pytest.mark.parametrize("storage", ["dense", "column", "sliced", "misaligned", "spread"])
def test_layouts(device, storage, transpose):
    x = draw((133, 141), device, storage=storage)
    check(x, "1x128", transpose=transpose, into=(storage, storage))


def test_broadcast_input(device):
    check(draw((1, 200), device).expand(9, 200), "1x128")
    check(draw((9, 1), device).expand(9, 200), "1x128")


def test_long_rows(device):
    check(draw((2, 9000), device), "row")


@every_scaling
def test_power_of_two(device, scaling):
    x = draw((130, 256), device)
    # The first scale is a power of two before it is rounded.
    x[0, 0] = 448 * 1024
    check(x, scaling, power_of_two=True)
    scales = fp8gemm.quantize(x, scaling, power_of_two=True)[1]
    assert scales[0, 0] == 1024
    assert (torch.frexp(scales).mantissa == 0.5).all()


@every_scaling
@either_way
def test_what_is_not_finite_harms_nothing_else(device, scaling, transpose):
    x = draw((130, 256), device)
    x[:128, 128:], x[129] = math.nan, math.inf
    x[3, 5], x[7, 9], x[128, 2] = math.inf, math.nan, -math.inf
    check(x, scaling, transpose=transpose)
    data, scales = fp8gemm.quantize(x, scaling, transpose=transpose)
    assert torch.equal(data.float().isnan(), ~(x.mT if transpose else x).isfinite())
    assert scales.isfinite().all()


@pytest.mark.parametrize("dtype", [E4M3, E5M2], ids=short_name)
def test_extremes(device, dtype):
    limits = torch.finfo(torch.float32)
    magnitudes = torch.tensor([0, 1e-44, limits.tiny, 1e-25, 1e-9, limits.max], device=device)
    x = magnitudes[:, None] * torch.linspace(-1, 1, 128, device=device)
    for options in ({}, {"power_of_two": True}, {"min_amax": 1e-4}):
        check(x, "1x128", dtype=dtype, **options)
    data, scales = fp8gemm.quantize(x, dtype=dtype)
    assert (data[0].float() == 0).all()
    assert (scales >= limits.tiny).all()
    error = data.double() * scales.double() - x.double()
    assert (error.abs().amax(1) <= magnitudes / 14)[3:].all()


def test_ties_round_to_even(device):
    x = torch.tensor([[448, 17, 19, -21, 2**-10, 3 * 2**-10]], device=device)
    data, scales = fp8gemm.quantize(x)
    assert scales.tolist() == [[1]]
    assert data.float().tolist() == [[448, 16, 20, -20, 0, 2**-8]]


@either_way
@pytest.mark.parametrize("scaling", ["1x128", "128x128"])
def test_gather(device, scaling, transpose):
    rows = [*range(70), *[-1] * 58, *range(70, 100), 5, 5, 100, 2**31 - 1, -(2**31), *[-1] * 130]
    gather = torch.tensor(rows, dtype=torch.int32, device=device)
    for x in (draw((100, 136), device), draw((0, 136), device)):
        check(x, scaling, transpose=transpose, gather=gather)


def test_results_suit_matmul(device):
    x, w = draw((5, 200), device), draw((24, 200), device)
    a, a_scales = fp8gemm.quantize(x)
    assert (a.dtype, a.stride(), a_scales.stride()) == (E4M3, (208, 1), (1, 8))
    product = fp8gemm.matmul(a, a_scales, *fp8gemm.quantize(w, "128x128"))
    exact = x.double() @ w.double().T
    assert (product - exact).norm() < 0.06 * exact.norm()


def test_one_kernel_serves_every_size(compilations):
    kernels = {
        fp8gemm.explain(fp8gemm.quantize, torch.empty(shape, device="meta"))
        for shape in [(1, 128), (4096, 7168)]
    }
    (kernel,) = kernels
    assert "fp8gemm.quantize" in kernel.ir
    assert "ld.global.v4.b32" in kernel.ptx
    assert "griddepcontrol.wait" in kernel.ptx


def pair(rows, columns, dtype=E4M3):
    return torch.empty(rows, columns, dtype=dtype), torch.empty(
        scale_shape((rows, columns), "1x128")
    )


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": torch.empty(4, 8, dtype=torch.float64)}, "x is float64, but must be BF16"),
        ({"x": torch.empty(8)}, r"x has shape \[8\], but must be \[M, K\] or \[G, M, K\]"),
        ({"x": torch.empty(1, 1).expand(2**30 + 1, 1)}, r"each size is at most 2\*\*30"),
        ({"scaling": "1x16"}, "scaling"),
        ({"dtype": torch.int8}, "dtype is int8; pass float8_e4m3fn or float8_e5m2"),
        ({"min_amax": 0}, "min_amax is 0"),
        ({"gather": torch.zeros(3, dtype=torch.int64)}, r"pass gather.flatten\(\).int\(\)"),
        ({"x": torch.empty(1, 4, 8), "gather": torch.zeros(3).int()}, "to be gathered from"),
        ({"out": pair(4, 8)[0]}, "out must be a pair"),
        ({"out": pair(4, 8), "transpose": True}, r"data of shape \[8, 4\]"),
        ({"out": pair(4, 8), "dtype": E5M2}, "omit dtype"),
        ({"out": pair(4, 8, torch.bfloat16)}, "out is bfloat16"),
        ({"out": (pair(4, 8)[0], torch.empty(1, 1).expand(4, 1))}, "may share memory"),
    ],
)
def test_refusals(device, arguments, message):
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        fp8gemm.quantize(**{"x": torch.empty(4, 8), **arguments})


def test_in_place_is_refused(device):
    x = torch.zeros(4, 128, device=device)
    with pytest.raises(fp8gemm.ArgumentError, match="out overlaps x"):
        fp8gemm.quantize(x, out=(x.view(E4M3)[:, :128], torch.empty(4, 1, device=device)))


@pytest.mark.gpu
@every_scaling
@either_way
def test_large(device, scaling, transpose):
    check(draw((2100, 7168), device), scaling, transpose=transpose)


@pytest.mark.gpu
@either_way
def test_beyond_32_bits(device, transpose):
    band = draw((128, 4096), device)
    x = band.repeat(8193, 1)
    x[-128:] *= 2
    data, scales = fp8gemm.quantize(x, transpose=transpose)
    if transpose:
        data, scales, band = data[:, -128:], scales[:, -1:], band.mT
    expected = reference_quantize(2 * band)
    assert torch.equal(data[-len(band) :].view(torch.uint8), expected[0].view(torch.uint8))
    assert torch.equal(scales[-len(band) :], expected[1])


@pytest.mark.gpu
@pytest.mark.parametrize("scaling", ["1x128", "tensor"])
def test_dependent_launch_waits_for_its_input(device, scaling):
    a, b = fp8gemm.quantize(draw((256, 8192), device)), fp8gemm.quantize(draw((512, 8192), device))
    expected = fp8gemm.quantize(fp8gemm.matmul(*a, *b), scaling)
    for _ in range(20):
        x = fp8gemm.matmul(*a, *b, out=torch.zeros(256, 512, dtype=torch.bfloat16, device=device))
        data, scales = fp8gemm.quantize(x, scaling, dependent_launch=True)
        assert torch.equal(data.view(torch.uint8), expected[0].view(torch.uint8))
        assert torch.equal(scales, expected[1])


def test_the_benchmark_reports_each_mode(device, monkeypatch):
    monkeypatch.setattr(quantization, "count_copies", lambda size: 1)
    monkeypatch.setattr(quantization, "Graph", lambda launch, inputs: launch(inputs[0]))
    monkeypatch.setattr(quantization, "take_turns", lambda graphs: dict.fromkeys(graphs, 1e-9))
    rows = quantization.format_table((2, 128), quantization.measure((2, 128), device)).splitlines()
    assert len(rows) == 12
    # A copy moves four bytes for each element. This moves three, and two scales.
    assert rows[1].split() == ["copy", "0.0", "1024", "100%"]
    assert rows[2].split() == ["1x128", "0.0", "776", "76%"]
