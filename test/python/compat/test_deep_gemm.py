"""DeepGEMM's calling convention."""

import importlib.util
import json
import sys
import types

import pytest
import torch

import fp8gemm
from common import E4M3, ONE_OF_EACH
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm.compat import deep_gemm
from fp8gemm.compat.deep_gemm.epilogue import Alpha, Identity
from fp8gemm.testing import Case, Output, grouped_case, make_inputs

WEIGHT_GRADIENT = {"b_scaling": "1x128", "out_dtype": torch.float32, "accumulate": True}
DENSE = ONE_OF_EACH["dense"]


def pairs(inputs):
    return (inputs.a, inputs.a_scales), (inputs.b, inputs.b_scales)


def flipped(pair):
    """As the functions with an `n` for b or a `t` for a take it."""
    return pair[0].mT.contiguous(), pair[1].mT.contiguous()


def flat(case, pair):
    blocks = [pair[0].view(torch.uint8)[:, piece.columns].flatten() for piece in case.pieces()]
    return torch.cat(blocks).view(pair[0].dtype), pair[1]


def k_grouped(package, case, a, b, d, groups, c=None):
    if c is None and case.accumulate:
        c = d
    sizes = list(case.metadata)
    package.k_grouped_fp8_gemm_nt_contiguous(flat(case, a), flat(case, b), d, sizes, groups, c)


def einsum(package, expr, orders, a, b, d, c=None, **keywords):
    """`orders` take [G, M, K], [G, N, K] and [G, M, N] to the terms of `expr`."""
    a, b = (
        tuple(x.permute(order) for x in pair)
        for pair, order in zip((a, b), orders[:2], strict=True)
    )
    result = d.permute(orders[2])
    addend = result if c is d else None if c is None else c.permute(orders[2])
    package.fp8_einsum(expr, a, b, result, addend, **keywords)


HEADS = Case(20, 128, 256, "batched", 3, a_storage="interleaved", out_storage="interleaved")
BY_TOKEN, AS_IT_IS = (1, 0, 2), (0, 1, 2)

# Each is a case, and a call of `package` on it, which the real DeepGEMM takes too.
CALLS = {
    "dense": (Case(200, 256, 384), lambda package, case, a, b, d, _: package.fp8_gemm_nt(a, b, d)),
    "row-major scales": (
        Case(3, 576, 256, scale_storage="dense"),
        lambda package, case, a, b, d, _: package.fp8_fp4_gemm_nt(a, b, d, None, (1, 128, 128)),
    ),
    "weight gradient": (
        Case(128, 256, 256, **WEIGHT_GRADIENT),
        lambda package, case, a, b, d, _: package.fp8_gemm_nt(a, b, d, c=d, recipe=(1, 1, 128)),
    ),
    "separate c": (
        Case(128, 256, 256, **WEIGHT_GRADIENT),
        lambda package, case, a, b, d, _: package.fp8_gemm_nt(
            a, b, c=d.clone(), d=d.zero_(), recipe_a=(1, 128), recipe_b=(1, 128)
        ),
    ),
    "contiguous": (
        grouped_case("contiguous", [130, 0, 37], n=128, k=256, m=512, zero_padding=True),
        lambda package, case, *arguments: package.m_grouped_fp8_gemm_nt_contiguous(*arguments),
    ),
    "psum": (
        grouped_case("offsets", [130, 0, 37], n=128, k=256, m=384, alignment=128),
        lambda package, case, *arguments: package.m_grouped_fp8_gemm_nt_contiguous(
            *arguments, use_psum_layout=True, ensure_zero_padding=False
        ),
    ),
    "masked": (
        grouped_case("masked", [70, 0, 150], n=128, k=256, m=256),
        lambda package, case, *arguments: package.m_grouped_fp8_gemm_nt_masked(*arguments, 64),
    ),
    "k_grouped": (
        grouped_case("k_grouped", [256, 0, 128], m=128, n=256, **WEIGHT_GRADIENT),
        k_grouped,
    ),
    "einsum": (
        HEADS,
        lambda package, case, a, b, d, _: einsum(
            package, "bhr,hdr->bhd", (BY_TOKEN, AS_IT_IS, BY_TOKEN), a, b, d
        ),
    ),
}

# DeepGEMM refuses these on Hopper, or no longer has these names.
EXTRA_CALLS = {
    "nn": (DENSE, lambda package, case, a, b, d, _: package.fp8_gemm_nn(a, flipped(b), d)),
    "tn": (DENSE, lambda package, case, a, b, d, _: package.fp8_gemm_tn(flipped(a), flipped(b), d)),
    "tt": (DENSE, lambda package, case, a, b, d, _: package.fp8_gemm_tt(flipped(a), b, d=d)),
    "alpha": (
        DENSE.but(accumulate=True),
        lambda package, case, a, b, d, _: package.fp8_gemm_nt(
            a, (b[0], b[1] * 4), d, d, alpha=1 / 4
        ),
    ),
    "an epilogue that does nothing": (
        DENSE,
        lambda package, case, a, b, d, _: package.fp8_gemm_nt(a, b, d, epilogue=Identity()),
    ),
    "alpha as an epilogue": (
        ONE_OF_EACH["masked"],
        lambda package, case, a, b, d, groups: package.m_grouped_fp8_gemm_nt_masked(
            a, (b[0], b[1] * 4), d, groups, 64, epilogue=Alpha(1 / 4)
        ),
    ),
    "ids, whose rows of -1 are always written": (
        ONE_OF_EACH["contiguous"].but(zero_padding=True),
        lambda package, case, *arguments: package.m_grouped_fp8_gemm_nt_contiguous(
            *arguments, ensure_zero_padding=False
        ),
    ),
    "contiguous nn": (
        ONE_OF_EACH["contiguous"].but(zero_padding=True),
        lambda package, case, a, b, d, groups: package.m_grouped_fp8_gemm_nn_contiguous(
            a, flipped(b), d, m_indices=groups
        ),
    ),
    "masked, by its old name": (
        ONE_OF_EACH["masked"],
        lambda package, case, *arguments: package.fp8_m_grouped_gemm_nt_masked(*arguments, 0),
    ),
    "k_grouped with a separate c": (
        ONE_OF_EACH["k_grouped"].but(accumulate=True),
        lambda package, case, a, b, d, groups: k_grouped(
            package, case, a, b, c=d.float(), d=d.zero_(), groups=groups
        ),
    ),
    "k_grouped without c": (ONE_OF_EACH["k_grouped"], k_grouped),
    "einsum for an input's gradient, with a separate c": (
        HEADS.but(b_storage="column", accumulate=True),
        lambda package, case, a, b, d, _: einsum(
            package, "bhd,hdr->bhr", (BY_TOKEN, (0, 2, 1), BY_TOKEN), a, b, c=d.clone(), d=d.zero_()
        ),
    ),
    "einsum for a weight's gradient": (
        HEADS.but(a_storage="column", b_storage="column", **WEIGHT_GRADIENT),
        lambda package, case, a, b, d, _: einsum(
            package,
            "bhd,bhr->hdr",
            ((2, 0, 1), (2, 0, 1), AS_IT_IS),
            a,
            b,
            d,
            d,
            recipe=(1, 1, 128),
        ),
    ),
}


def call_on(package, case, call, device, data):
    inputs, output = make_inputs(case, data, device), Output(case, device)
    call(package, case, *pairs(inputs), output.tensor, inputs.groups)
    return inputs, output


@pytest.mark.parametrize("name", CALLS | EXTRA_CALLS)
def test_matmuls(device, name):
    inputs, output = call_on(deep_gemm, *(CALLS | EXTRA_CALLS)[name], device, "exact")
    output.check(inputs, "exact")


@pytest.fixture
def real():
    if not importlib.util.find_spec("deep_gemm"):
        pytest.skip("needs DeepGEMM")
    return importlib.import_module("deep_gemm")


@pytest.mark.gpu
@pytest.mark.parametrize("name", CALLS)
def test_the_real_package_gives_the_same_matmuls(device, real, name):
    case, call = CALLS[name]
    ours, theirs = (
        call_on(package, case, call, device, "exact")[1] for package in (deep_gemm, real)
    )
    for piece in case.pieces():
        assert torch.equal(piece.of_output(ours.tensor), piece.of_output(theirs.tensor))


@pytest.mark.gpu
def test_the_real_package_gives_the_same_utilities(device, real):
    def assert_same(name, *arguments, **keywords):
        ours, theirs = (getattr(p.utils, name)(*arguments, **keywords) for p in (deep_gemm, real))
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, check_stride=True, msg=name)

    x = torch.randn(256, 384, device=device, dtype=torch.bfloat16)
    x[:128, :128] = 0
    for block in ("token", "block", "channel"):
        assert_same(f"per_{block}_cast_to_fp8", x, use_ue8m0=True)
        name = f"per_{block}_cast_to_fp8"
        ours, theirs = (getattr(p.utils, name)(x, False)[1] for p in (deep_gemm, real))
        torch.testing.assert_close(ours, theirs, rtol=2e-7, atol=0)
    assert_same("get_mn_major_tma_aligned_tensor", torch.rand(2, 130, 3, device=device))
    assert_same("get_tma_aligned_size", 130, 4)
    assert_same("get_mk_alignment_for_contiguous_layout")
    assert_same("get_theoretical_mk_alignment_for_contiguous_layout")
    assert (deep_gemm.get_num_sms(), deep_gemm.get_pdl()) == (real.get_num_sms(), real.get_pdl())
    for rows, is_sfa in ((130, True), (2, False)):
        sf = torch.rand(2, rows, 3, device=device)
        keywords = {"mn": 130, "k": 384, "recipe": (1, 128, 128), "num_groups": 2, "is_sfa": is_sfa}
        ours, theirs = (
            p.transform_sf_into_required_layout(sf=sf, **keywords) for p in (deep_gemm, real)
        )
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, check_stride=True)


def test_k_groups_take_one_launch_and_no_copy(device):
    case = grouped_case("k_grouped", [1024, 0, 1152], m=100, n=136, **WEIGHT_GRADIENT)
    (plan,) = find_plans(lambda: call_on(deep_gemm, case, k_grouped, device, "exact"))
    assert plan.record == plan.launches
    (launch,) = plan.launches
    assert len(json.loads(launch.kernel.artifact)["launches"]) == 1


@pytest.mark.parametrize(
    ("ks_cpu", "layout", "psum"),
    [
        ([128, 128, 128], [256, 0, 128], False),
        ([256, 0, 128], None, False),
        ([256, 0, 128], [200, 256, 300], True),
        (None, [256, 256, 384], True),
    ],
    ids=["sizes", "no layout", "ends", "no sizes on the host"],
)
def test_k_groups_follow_the_sizes_on_the_device(device, ks_cpu, layout, psum):
    case = grouped_case("k_flat", [256, 0, 128], m=20, n=24, **WEIGHT_GRADIENT)
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    a, b = ((data.flatten(), scales) for data, scales in pairs(inputs))
    layout = layout and torch.tensor(layout, dtype=torch.int32, device=device)
    d = output.tensor
    deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, b, d, ks_cpu, layout, d, use_psum_layout=psum)
    output.check(inputs, "exact")


def sums_of_k_groups(device, ks_cpu, layout, k, **keywords):
    operand = torch.ones(8 * k, device=device).to(E4M3), torch.ones(8, k // 128, device=device)
    d = torch.zeros(len(ks_cpu or layout), 8, 8, device=device)
    layout = torch.tensor(layout, dtype=torch.int32, device=device)
    deep_gemm.k_grouped_fp8_gemm_nt_contiguous(operand, operand, d, ks_cpu, layout, **keywords)
    return d[:, 0, 0].tolist()


def test_k_groups_with_psum_follow_the_alignment(device):
    deep_gemm.set_mk_alignment_for_contiguous_layout(256)
    for ks_cpu in ([256, 256], None):
        assert sums_of_k_groups(device, ks_cpu, [100, 300], 512, use_psum_layout=True) == [256, 256]
    deep_gemm.set_mk_alignment_for_contiguous_layout(32)
    with pytest.raises(fp8gemm.ArgumentError, match="set to 32, but K groups must start on"):
        sums_of_k_groups(device, None, [96, 256], 256, use_psum_layout=True)


def test_k_groups_may_be_more_than_one_launch_takes(device):
    ks = [256, *[0] * 1022, 128, 0, 384]
    assert sums_of_k_groups(device, ks, ks, 768) == ks
    with pytest.raises(fp8gemm.ArgumentError, match="ks_cpu is None; pass a multiple"):
        sums_of_k_groups(device, None, [768] * len(ks), 768, use_psum_layout=True)


def test_k_groups_need_a_size_each(device):
    with pytest.raises(fp8gemm.ArgumentError, match=r"grouped_layout has shape \[1\]; pass \[2\]"):
        sums_of_k_groups(device, [128, 128], [256], 256)


def test_psum_follows_the_alignment_and_ids_refuse_a_small_one(device):
    deep_gemm.set_mk_alignment_for_contiguous_layout(32)
    assert deep_gemm.get_m_alignment_for_contiguous_layout() == 32
    case = grouped_case("offsets", [40, 0, 37], n=64, k=128, alignment=32)
    inputs, output = call_on(deep_gemm, case, CALLS["psum"][1], device, "exact")
    output.check(inputs, "exact")
    with pytest.raises(fp8gemm.ArgumentError, match="the alignment is set to 32"):
        call_on(deep_gemm, *CALLS["contiguous"], device, "exact")


@pytest.mark.parametrize("alignment", [24, 128])
def test_psum_clears_the_gaps_but_not_the_rest_of_the_buffer(device, alignment):
    deep_gemm.set_mk_alignment_for_contiguous_layout(alignment)
    case = grouped_case("offsets", [130, 0, 37], n=64, k=128, m=600, alignment=alignment)
    inputs, output = make_inputs(case, "exact", device), Output(case, device)
    for end in case.metadata:
        gap = slice(end, deep_gemm.align(end, alignment))
        output.before[gap] = 0
    deep_gemm.m_grouped_fp8_gemm_nt_contiguous(
        *pairs(inputs), output.tensor, inputs.groups, use_psum_layout=True
    )
    output.check(inputs, "exact")


def test_vllms_warm_up_with_ids_compiles_the_psum_kernels(device, monkeypatch, compilations):
    def call(grouping, m, **keywords):
        case = grouped_case(grouping, [1], n=8, k=144, m=m)
        inputs = make_inputs(case, "exact", device)
        compilations.clear()
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous(
            *pairs(inputs), Output(case, device).tensor, inputs.groups, **keywords
        )
        return compilations.count("ARTIFACT")

    assert call("contiguous", 128) == 1
    monkeypatch.setitem(sys.modules, "vllm", types.ModuleType("vllm"))
    assert call("contiguous", 128) > 0
    assert [call("offsets", m, use_psum_layout=True) for m in (16, 128, 20000)] == [0, 0, 0]
    monkeypatch.delattr(fp8gemm, "warm_up")
    call("contiguous", 256)


@pytest.mark.parametrize("name", ["dense", "contiguous", "masked", "k_grouped"])
def test_settings_reach_every_call(device, monkeypatch, name):
    calls = []
    for function in ("matmul", "grouped_matmul"):
        monkeypatch.setattr(fp8gemm, function, lambda *_, **keywords: calls.append(keywords))
    deep_gemm.set_num_sms(2)
    deep_gemm.set_pdl(True)
    deep_gemm.use_deterministic_algorithms(True)
    call_on(deep_gemm, *CALLS[name], device, "exact")
    assert calls[0].items() >= {("max_sms", 2), ("dependent_launch", 1), ("batch_invariant", 1)}


def test_batch_invariance_has_two_names():
    assert not deep_gemm.get_deterministic_algorithms()
    deep_gemm.set_batch_invariant(True)
    assert deep_gemm.get_deterministic_algorithms()


def test_zero_restores_all_sms(device):
    every = deep_gemm.get_num_sms()
    deep_gemm.set_num_sms(2)
    assert deep_gemm.get_num_sms() == 2 < every
    deep_gemm.set_num_sms(0)
    assert deep_gemm.get_num_sms() == every


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a, b, d: deep_gemm.fp8_gemm_nt(a[0], b, d), "a is not a pair"),
        (lambda a, b, d: deep_gemm.fp8_gemm_nn(a, b[0][:2], d), "b is not a pair"),
        (lambda a, b, d: deep_gemm.fp8_gemm_nt(a, b, d, d[0]), "residual has shape"),
        (lambda a, b, d: deep_gemm.fp8_gemm_nt(a, b, d, recipe=(1, 1, 16)), r"of \(1, 16\)"),
        (lambda a, b, d: deep_gemm.fp8_gemm_nt(a, b, d, epilogue="relu"), "of type str"),
        (lambda a, b, d: deep_gemm.fp8_gemm_nt(a, b, d, alpha=2, epilogue=Alpha(2)), "repeats"),
        (lambda a, b, d: deep_gemm.fp8_einsum("bhr,hdr->bhd", a, b, a), "d is to have scales"),
        (lambda a, b, d: deep_gemm.fp8_gemm_nt(a, b, d, recipe=(1, 1, 128)), "b_scales has shape"),
        (lambda a, b, d: deep_gemm.fp8_gemm_nt(a, b, d, None, (1, 1, 128), (1, 128)), "repeats"),
        (lambda a, b, d: deep_gemm.m_grouped_fp8_gemm_nt_contiguous(a, b, d), "is missing"),
        (lambda a, b, d: deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, b, d, [5], d), "ks_cpu is"),
        (lambda a, b, d: deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, b, d, [0], d), "d has"),
        (
            lambda a, b, d: deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, b, d[None], [128], d),
            "pass 200 x 128 elements",
        ),
        (
            lambda a, b, d: deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, b, d[None], [0], d, d),
            "c has shape",
        ),
        (lambda a, b, d: deep_gemm.fp8_einsum("bmk,bnk->mn", a, b, d), "no batch of matmuls"),
        (lambda a, b, d: deep_gemm.fp8_einsum("bhr,hrr->bhd", a, b, d), "no batch of matmuls"),
        (lambda a, b, d: deep_gemm.fp8_einsum("bhr,hdr->bhd", a, b, d), "d has shape"),
        (lambda a, b, d: deep_gemm.set_num_sms(-1), "new_num_sms is -1"),
        (lambda a, b, d: deep_gemm.set_mk_alignment_for_contiguous_layout(0), "new_value is 0"),
        (lambda a, b, d: deep_gemm.get_tma_aligned_size(1, 3), "element_size is 3"),
        (lambda a, b, d: deep_gemm.get_mn_major_tma_aligned_tensor(d[0]), "sf has shape"),
        (lambda a, b, d: deep_gemm.per_token_cast_to_fp8(d[0]), "must be a matrix"),
        (lambda a, b, d: deep_gemm.per_block_cast_to_fp8(d, gran_k=16), "gran_k asks for"),
        (lambda a, b, d: deep_gemm.per_token_cast_to_fp4(d, gran_k=16), "gran_k asks for"),
        (lambda a, b, d: deep_gemm.per_token_cast_to_fp8(d, False, 128, True), "use_ue8m0=True"),
        (lambda a, b, d: deep_gemm.per_token_cast_to_fp4(d[:, 1:]), "x has 135 columns"),
        (lambda a, b, d: deep_gemm.transpose_packed_fp4(d[1:]), "even count of rows"),
        (
            lambda a, b, d: deep_gemm.get_mn_major_tma_aligned_packed_ue8m0_tensor(d.byte()),
            "must hold floats",
        ),
        (
            lambda a, b, d: deep_gemm.transform_sf_into_required_layout(
                a[1].int(), 200, 384, (1, 128)
            ),
            r"pass packed exponents of shape \[200, 1\]",
        ),
        (
            lambda a, b, d: deep_gemm.transform_sf_into_required_layout(a[1], 200, 128, (1, 128)),
            r"pass floats of shape \[200, 1\]",
        ),
    ],
)
def test_bad_arguments(device, call, message):
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        call(*pairs(make_inputs(DENSE, "exact", device)), Output(DENSE, device).tensor)


@pytest.mark.parametrize(
    ("block", "height", "width"), [("token", 1, 128), ("block", 128, 128), ("channel", 128, 1)]
)
def test_casts(block, height, width):
    x = torch.randn(130, 200, generator=torch.Generator().manual_seed(0))
    x[:128, :128] = 0
    x[128, 128] = -896
    cast = getattr(deep_gemm.utils, f"per_{block}_cast_to_fp8")
    data, scales = cast(x)
    assert data.is_contiguous()
    assert scales.is_contiguous()
    assert scales[0, 0] == torch.tensor(1e-4) / 448
    assert (scales[128 // height, 128 // width], float(data[128, 128])) == (2, -448)
    spread = scales.repeat_interleave(height, 0).repeat_interleave(width, 1)[:130, :200]
    assert ((data.float() * spread - x).abs() <= x.abs() / 16 + spread / 1024).all()
    assert torch.equal(cast(x, use_ue8m0=True)[1], scales.double().log2().ceil().exp2().float())


def test_layouts():
    for shape, strides in (((5, 3), (1, 8)), ((2, 5, 3), (24, 1, 8)), ((0, 3), (1, 0))):
        scales = torch.rand(shape)
        aligned = deep_gemm.get_mn_major_tma_aligned_tensor(scales)
        assert (aligned.stride(), aligned.tolist()) == (strides, scales.tolist())
        assert deep_gemm.utils.layout.get_mn_major_tma_aligned_tensor(aligned) is aligned
    transform, recipe = deep_gemm.transform_sf_into_required_layout, (1, 128, 128)
    assert transform(torch.rand(5, 2), 5, 200, recipe, is_sfa=True).stride() == (1, 8)
    assert transform(torch.rand(4, 2, 2), 130, 200, recipe, 4, False).stride() == (4, 2, 1)
    assert deep_gemm.get_tma_aligned_size(9, 2) == deep_gemm.align(9, 8) == 16
    assert transform(torch.rand(5, 2), 5, 200, (1, 128), psum_layout=torch.ones(1)).shape == (5, 2)
    assert deep_gemm.get_k_alignment_for_contiguous_layout() == 128
    assert deep_gemm.get_theoretical_mk_alignment_for_contiguous_layout(64, 8) == 128
