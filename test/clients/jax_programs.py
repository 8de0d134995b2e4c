"""FP8 code as JAX's users write it, and its export by way of IREE's import of StableHLO."""

import jax
import jax.numpy as jnp
import numpy as np
from iree.compiler import ir, passmanager
from jax import lax
from programs import (
    BLOCK,
    BLOCK_SCALED,
    E4M3_MAX,
    GROUPS,
    K_BLOCKS,
    MLP,
    ROW_SCALED,
    TENSOR_SCALED,
    K,
    M,
    N,
    Programs,
    f32,
    fp8,
    given,
    normal,
    scales,
)

FP8, FP32, BF16 = jnp.float8_e4m3fn, jnp.float32, jnp.bfloat16
PROGRAMS = Programs()
program = PROGRAMS.add
convert = jnp.asarray
_BARE_IMPORT = "inline,iree-stablehlo-to-iree-input,canonicalize"


def evaluate(program, arguments):
    return jax.jit(program.function)(*arguments)


def size_arguments(rows):
    """A lowered function takes each symbolic size before its arrays."""
    return [jnp.int32(rows)]


def to_numpy(result):
    return np.asarray(result, np.float32) if isinstance(result, jax.Array) else result.numpy()


def export(program, arguments, *, dynamic):
    count, (rows,) = len(arguments) - program.constants, jax.export.symbolic_shape("rows")
    types = [
        jax.ShapeDtypeStruct([rows if n == M else n for n in x.shape], value.dtype)
        if dynamic
        else value
        for x, value in zip(program.arguments, arguments[:count], strict=False)
    ]
    function = jax.jit(lambda *values: program.function(*values, *arguments[count:]))
    text = function.trace(*types).lower().as_text()
    # IREE's whole import would turn a running sum into an op of its own.
    has_running_sum = "reduce_window" in text
    passes = _BARE_IMPORT if has_running_sum else "iree-stablehlo-input-transformation-pipeline"
    with ir.Context():
        module = ir.Module.parse(text)
        passmanager.PassManager.parse(f"builtin.module({passes})").run(module.operation)
        return str(module)


# IREE cannot import a broadcast along a dynamic size, so most of these have a static one.


def dot(a, b):
    return lax.dot_general(a, b, (([1], [1]), ([], [])), preferred_element_type=FP32)


def dequantize(data, scale):
    (down, across), height = scale.shape, 1 if scale.shape[0] == data.shape[0] else BLOCK
    blocks = data.astype(FP32).reshape(down, height, across, BLOCK)
    return (blocks * scale.reshape(down, 1, across, 1)).reshape(data.shape)


@program(*TENSOR_SCALED)
def tensor_scales(a, a_scale, b, b_scale):
    return (a_scale * b_scale * dot(a, b)).astype(BF16)


@program(fp8(40, K), scales(40, 1), *ROW_SCALED[2:], f32(N))
def row_scales_and_gelu(a, a_scale, b, b_scale, bias):
    return jax.nn.gelu(dot(a, b) * a_scale * b_scale.T + bias).astype(BF16)


@program(fp8(M, K), scales(), fp8(K, N), scales(), launches=4, ignore_rounding=True)
def transposed_weight_in_bf16(a, a_scale, b, b_scale):
    return (a.astype(BF16) * a_scale.astype(BF16)) @ (b.astype(BF16) * b_scale.astype(BF16))


@program(fp8(40, K), scales(), fp8(K, N), constants=1)
def transposed_constant(a, scale, b):
    return scale * jnp.matmul(a, b, preferred_element_type=FP32)


STATIC_BLOCKS = fp8(40, K), scales(40, K_BLOCKS), *BLOCK_SCALED[2:]


@program(*STATIC_BLOCKS)
def blocks_by_reshape(a, a_scale, b, b_scale):
    return dot(dequantize(a, a_scale), dequantize(b, b_scale)).astype(BF16)


@program(*STATIC_BLOCKS, constants=2, ignore_rounding=True)
def constant_blocks_in_bf16(a, a_scale, b, b_scale):
    return dequantize(a, a_scale).astype(BF16) @ dequantize(b, b_scale).astype(BF16).T


@program(*STATIC_BLOCKS)
def blocks_by_repeat(a, a_scale, b, b_scale):
    weight = b.astype(FP32) * b_scale.repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)
    return jnp.inner(a.astype(FP32) * a_scale.repeat(BLOCK, axis=1), weight)


@program(*STATIC_BLOCKS)
def scales_after_each_block(a, a_scale, b, b_scale):
    a, b = (x.reshape(-1, K_BLOCKS, BLOCK) for x in (a, b))
    partial = jnp.einsum("mbk,nbk->bmn", a, b, preferred_element_type=FP32)
    scaled = partial * a_scale.T[..., None] * b_scale.repeat(BLOCK, axis=0).T[:, None]
    return jnp.sum(scaled, axis=0).astype(BF16)


def mxfp8(rows):
    return fp8(rows, K), scales(rows, K // 32, dtype=jnp.float8_e8m0fnu)


@program(*mxfp8(40), *mxfp8(N), ignore_rounding=True)
def scaled_dot_in_blocks_of_32(a, a_scale, b, b_scale):
    return lax.scaled_dot(
        a, b.T, lhs_scale=a_scale, rhs_scale=b_scale.T, preferred_element_type=BF16
    )


@program(*STATIC_BLOCKS[:2], fp8(N, K), scales(N, K_BLOCKS), ignore_rounding=True, launches=3)
def scaled_dot(a, a_scale, b, b_scale):
    return lax.scaled_dot(
        a, b.T, lhs_scale=a_scale, rhs_scale=b_scale.T, preferred_element_type=BF16
    )


@program(fp8(GROUPS, 40, K), scales(), fp8(GROUPS, N, K), scales())
def batched(a, a_scale, b, b_scale):
    return jnp.einsum("bik,bjk->bij", a, b, preferred_element_type=FP32) * (a_scale * b_scale)


@program(
    *(fp8(40, K), scales(40, 1), fp8(GROUPS, K, N), scales(), given(np.int32([7, 0, 33]))),
    launches=5,
)
def ragged_dot(a, a_scale, b, b_scale, sizes):
    product = lax.ragged_dot(a, b, sizes, preferred_element_type=FP32)
    return (product * a_scale * b_scale).astype(BF16)


@program(normal(40, K), *MLP[1:], launches=4, ignore_rounding=True)
def mlp(x, gate, gate_scale, up, up_scale, down, down_scale):
    def project(x, *weight):
        blocks = x.astype(FP32).reshape(len(x), -1, BLOCK)
        scale = jnp.abs(blocks).max(axis=2).clip(min=1e-6) / E4M3_MAX
        data = (blocks / scale[..., None]).clip(-E4M3_MAX, E4M3_MAX).astype(FP8).reshape(x.shape)
        return dot(dequantize(data, scale), dequantize(*weight)).astype(BF16)

    hidden = jax.nn.silu(project(x, gate, gate_scale)) * project(x, up, up_scale)
    return project(hidden, down, down_scale)


# The styles of particular projects


@program(
    normal(2, 20, K, dtype=FP32), scales(1), fp8(K, N), scales(1), launches=3, ignore_rounding=True
)
def delayed_scaling(x, x_scale, kernel, kernel_scale):
    """Flax's `Fp8DirectDotGeneralOp`."""
    data = jnp.clip(x / jnp.broadcast_to(x_scale, x.shape), -E4M3_MAX, E4M3_MAX).astype(FP8)
    out = lax.dot_general(data, kernel, (([2], [0]), ([], [])), preferred_element_type=FP32)
    return out * jnp.broadcast_to(x_scale * kernel_scale, out.shape)


@program(normal(40, K), fp8(4, 96, K), scales(4, 96), launches=2, ignore_rounding=True)
def projection_to_heads(x, kernel, kernel_scale):
    """Qwix and AQT: `where` guards a row of zeros, and N is split into heads."""
    scale = jnp.max(jnp.abs(x.astype(FP32)), axis=-1, keepdims=True) / E4M3_MAX
    scale = jnp.where(scale < 1e-12, 1e-12, scale)
    out = jnp.einsum("td,hcd->thc", (x / scale).astype(FP8), kernel, preferred_element_type=FP32)
    return (out * scale[..., None] * kernel_scale).astype(BF16)
