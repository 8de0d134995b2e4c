"""Under `jax.jit`, each op gives the bits that a plain call of it gives."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from programs import block_weight, f32, fp8, normal, scales

import fp8gemm
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._native.devices import Emulator
from fp8gemm.integrations import jax as ops

K, N = 256, 384


def draw(*arguments):
    random = np.random.default_rng(0)
    return [np.asarray(draw(random, shape)) for shape, draw in arguments]


def check(name, *args, traced=(), **keywords):
    """`traced` are the keywords that are arrays."""
    traced = dict(traced)
    results = jax.jit(functools.partial(getattr(ops, name), **keywords))(*args, **traced)
    expected = getattr(fp8gemm, name)(*args, **traced, **keywords)
    for actual, wanted in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
        assert (actual.shape, actual.dtype.name) == (wanted.shape, wanted.dtype)
        np.testing.assert_array_equal(np.asarray(actual, np.float32), wanted.numpy())
    return results


@pytest.mark.parametrize("m", [0, 1, 37])
def test_matmul(m):
    check("matmul", *draw(fp8(m, K), scales(m, 2), *block_weight()))


def test_epilogue_and_fp8_result():
    *operands, bias, weights = draw(fp8(37, K), scales(37), *block_weight(512), f32(512), f32(37))
    traced = {"bias": bias, "row_weights": weights}
    options = {"activation": "swiglu", "out_dtype": jnp.float8_e4m3fn, "alpha": 0.5}
    check("matmul", *operands, traced=traced, **options)


def test_operands_that_need_a_copy():
    operands = draw(fp8(9, 100), scales(9, 1, dtype=jnp.bfloat16), fp8(50, 100), scales())
    check("matmul", *operands, out_dtype=jnp.float32)


def test_subnormal_results_are_kept():
    data, scale = np.full((8, 16), 2**-8, jnp.float8_e4m3fn), np.array(2.0**-60, np.float32)
    result = check("matmul", data, scale, data, scale, out_dtype="float32")
    assert (np.asarray(result) == np.float32(2.0**-132)).all()


@pytest.mark.parametrize(
    ("grouping", "rows", "groups"), [("offsets", [40], [9, 9, 33]), ("masked", [3, 16], [5, 0, 16])]
)
def test_grouped_matmul(grouping, rows, groups):
    operands = draw(fp8(*rows, K), scales(*rows, 2), fp8(3, N, K), scales(3, 3, 2))
    check("grouped_matmul", *operands, np.int32(groups), grouping=grouping)


@pytest.mark.parametrize("scaling", ["1x128", "128x128", "row", "tensor"])
@pytest.mark.parametrize(
    ("shape", "transpose"), [((37, K), False), ((2, 37, 200), True), ((1, 100), False)]
)
def test_quantize(scaling, shape, transpose):
    check("quantize", *draw(normal(*shape)), scaling=scaling, transpose=transpose)


def test_a_given_scale_may_be_a_number():
    (x,) = draw(normal(5, K))
    data, scale = jax.jit(lambda x: ops.quantize(x, "tensor", scale=0.25))(x)
    expected, _ = fp8gemm.quantize(x, "tensor", scale=0.25)
    np.testing.assert_array_equal(np.asarray(data, np.float32), expected.numpy())
    assert scale == 0.25


@pytest.mark.parametrize("tokens", [3, 70])
def test_moe(tokens):
    x, weights, *experts = draw(
        normal(tokens, K),
        f32(tokens, 2),
        fp8(4, 256, K),
        scales(4, 2, 2),
        fp8(4, K, 128),
        scales(4, 2, 1),
    )
    ids = np.random.default_rng(0).integers(-1, 4, (tokens, 2))
    check("moe", x, ids.astype(np.int32), weights, *experts)
    pair = tuple(map(np.asarray, ops.quantize(x)))
    check("moe", pair, ids.astype(np.int8), weights, *experts)


def test_ops_chain_with_no_copy_between_them():
    x, *weight = draw(normal(40, K), *block_weight())
    layer = jax.jit(lambda x, *weight: ops.matmul(*ops.quantize(x), *weight))
    expected = fp8gemm.matmul(*fp8gemm.quantize(x), *weight).numpy()
    np.testing.assert_array_equal(np.asarray(layer(x, *weight), np.float32), expected)
    program = layer.lower(x, *weight).compile().as_text().partition("ENTRY")[2]
    assert program.count("custom-call(") == 2
    assert not any(f" {op}(" in program for op in ("fusion", "copy", "transpose"))


def test_vmap():
    x, *weight = draw(normal(3, 8, K), *block_weight())

    def layer(x):
        return ops.matmul(*ops.quantize(x), *weight)

    np.testing.assert_array_equal(jax.vmap(layer)(x), jnp.stack(list(map(layer, x))))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda *x: ops.matmul(*x, out=x[0]), "cannot be written"),
        (lambda *x: ops.matmul(*x, accumulate=True), "residual="),
        (lambda *x: ops.matmul(*x, max_sms=x[1]), "static_argnames"),
        (lambda *x: ops.matmul(*x, alpha="one"), "a finite float"),
        (lambda *x: ops.matmul(*x[:3], 1.0), "b_scales is of type float"),
        (lambda *x: ops.matmul(1.0, *x[1:]), "a is of type float"),
        (lambda *x: ops.matmul(*x[:3], x[3].T), "does not fit b"),
        (lambda *x: ops.matmul(*fp8gemm.quantize(np.ones((8, K), "f4")), *x[2:]), "type Array"),
        (fp8gemm.matmul, "fp8gemm.integrations.jax"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        jax.jit(call)(*draw(fp8(8, K), scales(), *block_weight()))


def test_a_symbolic_size_is_refused():
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("m, 128"), jnp.float32)
    with pytest.raises(fp8gemm.ArgumentError, match="symbolic shape"):
        jax.jit(ops.quantize).trace(x)


def test_the_emulator_runs_only_on_request(monkeypatch):
    monkeypatch.delenv("FP8GEMM_DEVICE")
    with pytest.raises(jax.errors.JaxRuntimeError, match="FP8GEMM_DEVICE=emulator"):
        jax.block_until_ready(ops.quantize(jnp.ones((4, 128))))


@pytest.mark.parametrize("tensors", [[0], [9] * 10])
def test_the_handler_refuses_malformed_attributes(tensors):
    call = jax.ffi.ffi_call("fp8gemm_launch", jax.ShapeDtypeStruct((1,), jnp.float32))
    with pytest.raises(Exception, match="attribute 'tensors' is missing or malformed"):
        call(tensors=np.int64(tensors)).block_until_ready()


def test_each_shard_runs_its_own_kernels():
    x, *weight = draw(normal(16, K), *block_weight())
    rows, whole = jax.P("rows"), jax.P()

    def layer(x, *weight):
        return ops.matmul(*ops.quantize(x), *weight, batch_invariant=True)

    mesh = jax.sharding.Mesh(jax.devices("cpu"), ["rows"])
    sharded = jax.shard_map(layer, mesh=mesh, in_specs=(rows, whole, whole), out_specs=rows)
    assert mesh.size == 2
    np.testing.assert_array_equal(jax.jit(sharded)(x, *weight), layer(x, *weight))


def test_gradients_beside_a_sharded_call():
    x, head, *weight = draw(normal(16, K), normal(N, 8), *block_weight())
    rows, whole = jax.P("rows"), jax.P()

    def model(head, x, *weight):
        return ops.matmul(*ops.quantize(x), *weight, out_dtype="float32") @ head

    def gradient(forward):
        return jax.jit(jax.grad(lambda *xs: jnp.square(forward(*xs)).sum()))(head, x, *weight)

    specs = {"in_specs": (whole, rows, whole, whole), "out_specs": rows}
    sharded = jax.shard_map(model, mesh=jax.sharding.Mesh(jax.devices("cpu"), ["rows"]), **specs)
    actual, expected = (np.asarray(gradient(x), np.float32) for x in (sharded, model))
    assert np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(expected)


def test_a_workspace_is_large_enough_for_a_gpu():
    a, scales_ = jnp.ones((256, 512), jnp.float8_e4m3fn), jnp.ones((256, 4))
    call = functools.partial(ops.grouped_matmul, grouping="k_flat")
    arguments = a, scales_, a, scales_, jnp.array([128, 384])
    (size,) = re.findall(r"u8\[(\d+)\]", str(jax.make_jaxpr(call)(*arguments)))[:1]
    (plan,) = find_plans(lambda: fp8gemm.grouped_matmul(*arguments, grouping="k_flat"))
    on_h100 = plan.launches[0].workspace(Emulator(sm_count=132, seed=0), plan.framework).size
    assert int(size) >= on_h100 > 0
