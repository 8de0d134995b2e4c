"""With the installed PyTorch, and on a GPU if there is one. test/clients has the full tests."""

import pytest
import torch
from torch._inductor import config
from torch._inductor.utils import run_and_get_code

import fp8gemm
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm.testing import dequantize

inductor = pytest.importorskip("fp8gemm.integrations.inductor", exc_type=ImportError)


@pytest.fixture
def enabled(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    inductor.enable()
    with config.patch({"cpp.vec_isa_ok": False, "compile_threads": 1}):
        yield
    inductor.disable()
    torch.compiler.reset()


@pytest.mark.usefixtures("enabled")
def test_a_scaled_matmul_and_its_consumers_are_one_kernel(device):
    torch.manual_seed(0)
    a, b = (fp8gemm.quantize(torch.randn(rows, 256, device=device), "row") for rows in (48, 128))
    residual = torch.randn(2, 24, 128, device=device, dtype=torch.bfloat16)

    def finish(product):
        return torch.nn.functional.silu(product.view(2, 24, 128)) + residual

    def layer(a, a_scales, b, b_scales):
        return finish(torch._scaled_mm(a, b.t(), a_scales, b_scales.t(), out_dtype=torch.bfloat16))

    result, (code,) = run_and_get_code(torch.compile(layer, fullgraph=True), *a, *b)
    assert "fp8gemm.fused_matmul" in code
    assert "_fused_" not in code
    expected = finish((dequantize(*a, "row") @ dequantize(*b, "row").T).bfloat16()).float()
    assert (result - expected).norm() <= 3e-3 * expected.norm()


@pytest.mark.parametrize(("m", "is_fast"), [(1, False), (4096, True)])
def test_fast_accumulation_gives_way_to_a_split_of_k(m, is_fast, device):
    a, b = (torch.empty(rows, 8192, dtype=torch.float8_e4m3fn, device=device) for rows in (m, 512))
    scale, options = torch.ones((), device=device), ("", False, torch.bfloat16, True, False)
    (plan,) = find_plans(
        lambda: torch.ops.fp8gemm.fused_matmul(a, scale, b, scale, *[None] * 9, *options)
    )
    assert ("fast_accum" in plan.launches[0].kernel.ir) == is_fast
