"""FP8 code as PyTorch's users write it, and its export by torch-mlir."""

import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F
from programs import (
    BLOCK,
    BLOCK_SCALED,
    E4M3_MAX,
    GROUPS,
    K_BLOCKS,
    MLP,
    N_BLOCKS,
    ROW_SCALED,
    TENSOR_SCALED,
    K,
    M,
    N,
    Programs,
    block_weight,
    f32,
    fp8,
    normal,
    scales,
)
from torch_mlir import fx

FP8 = torch.float8_e4m3fn
PROGRAMS = Programs()
program = PROGRAMS.add


def convert(array):
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def evaluate(program, arguments):
    return program.function(*arguments)


def size_arguments(rows):
    return []


def to_numpy(result):
    return result.float().numpy()


class _Module(torch.nn.Module):
    def __init__(self, function, constants):
        super().__init__()
        self.function = function
        for index, constant in enumerate(constants):
            self.register_buffer(f"constant{index}", constant)

    def forward(self, *arguments):
        return self.function(*arguments, *self.buffers())


def export(program, arguments, *, dynamic):
    count, rows = len(arguments) - program.constants, torch.export.Dim("rows")
    sizes = [
        {x.shape.index(M): rows} if dynamic and M in x.shape else None for x in program.arguments
    ]
    exported = torch.export.export(
        _Module(program.function, arguments[count:]),
        tuple(arguments[:count]),
        dynamic_shapes=(tuple(sizes[:count]),),
    )
    return str(fx.export_and_import(exported, output_type="linalg-on-tensors"))


# Dequantising


def activations_by_view(data, scale):
    blocks = data.float().view(*data.shape[:-1], -1, BLOCK)
    return (blocks * scale[..., None]).view(data.shape)


def weight_by_view(data, scale):
    down, across = scale.shape
    blocks = data.float().view(down, BLOCK, across, BLOCK)
    return (blocks * scale.view(down, 1, across, 1)).view(data.shape)


def activations_by_repeat(data, scale):
    return data.float() * torch.repeat_interleave(scale, BLOCK, dim=-1)


def weight_by_repeat(data, scale):
    return activations_by_repeat(data, torch.repeat_interleave(scale, BLOCK, dim=0)[: len(data)])


def block_linear(a, a_scale, b, b_scale, bias=None):
    return F.linear(activations_by_view(a, a_scale), weight_by_view(b, b_scale), bias)


def row_linear(a, a_scale, b, b_scale, bias=None):
    return F.linear(a_scale * a.float(), b_scale * b.float(), bias)


@program(*BLOCK_SCALED)
def blocks_by_view(*operands):
    return block_linear(*operands).bfloat16()


@program(*BLOCK_SCALED, constants=2)
def constant_weight(*operands):
    return block_linear(*operands)


@program(*BLOCK_SCALED, ignore_rounding=True)
def blocks_in_bf16(a, a_scale, b, b_scale):
    return activations_by_view(a, a_scale).bfloat16() @ weight_by_view(b, b_scale).bfloat16().T


# With a dynamic M, nothing says that such scales have M rows and not one, so they are copied.
@program(*BLOCK_SCALED, launches=2)
def blocks_by_repeat(a, a_scale, b, b_scale):
    return activations_by_repeat(a, a_scale) @ weight_by_repeat(b, b_scale).T


@program(fp8(M, K), scales(M, K_BLOCKS), *block_weight(320), launches=2)
def last_block_is_short(*operands):
    return blocks_by_repeat(*operands).half()


@program(*BLOCK_SCALED)
def blocks_by_unflatten(a, a_scale, b, b_scale):
    x = a.float().unflatten(1, (K_BLOCKS, BLOCK)).mul(a_scale.unsqueeze(2)).flatten(1)
    return F.linear(x, weight_by_view(b, b_scale))


@program(*BLOCK_SCALED)
def weight_as_a_list_of_blocks(a, a_scale, b, b_scale):
    blocks = b.view(N_BLOCKS, BLOCK, K_BLOCKS, BLOCK).permute(0, 2, 1, 3).reshape(-1, BLOCK**2)
    scaled = (blocks.float() * b_scale.reshape(-1, 1)).view(N_BLOCKS, K_BLOCKS, BLOCK, BLOCK)
    return F.linear(activations_by_view(a, a_scale), scaled.permute(0, 2, 1, 3).reshape(N, K))


@program(normal(M, K), *block_weight(), ignore_rounding=True, refusal="bf16")
def weight_only(x, b, b_scale):
    return F.linear(x, weight_by_view(b, b_scale).bfloat16())


@program(*ROW_SCALED)
def scales_after_the_product(a, a_scale, b, b_scale):
    return (torch.mm(a.float(), b.float().t()) * a_scale * b_scale.t()).bfloat16()


@program(fp8(GROUPS, M, K), scales(GROUPS, M, 1), fp8(GROUPS, N, K), scales(GROUPS, N, 1))
def batched(a, a_scale, b, b_scale):
    return torch.bmm(a.float() * a_scale, (b.float() * b_scale).mT).bfloat16()


@program(
    *(fp8(GROUPS, 32, K), scales(GROUPS, 32, 1), fp8(GROUPS, N, K), scales(GROUPS, N, 1)),
    launches=GROUPS + 1,
)
def loop_over_experts(*operands):
    return torch.stack([row_linear(*(x[i] for x in operands)) for i in range(GROUPS)]).bfloat16()


# Epilogues


@program(fp8(2, M, K), scales(2, M, K_BLOCKS), *block_weight(), f32(N))
def sequences_with_bias(*operands):
    return block_linear(*operands).bfloat16()


@program(*BLOCK_SCALED, f32(N))
def bias_and_gelu(*operands):
    return F.gelu(block_linear(*operands)).bfloat16()


@program(normal(2, M, N), fp8(2, M, K), scales(2, M, 1), fp8(N, K), scales(N, 1), f32(N))
def silu_and_residual(residual, *operands):
    return residual + F.silu(row_linear(*operands)).bfloat16()


@program(fp8(M, K), scales(M, K_BLOCKS), *block_weight(512))
def gate_and_up_in_one_weight(*operands):
    gate, up = torch.chunk(block_linear(*operands).bfloat16(), 2, dim=1)
    return up * F.silu(gate)


# Quantising


def quantize_by_division(x):
    blocks = x.float().view(*x.shape[:-1], -1, BLOCK)
    scale = torch.clamp(blocks.abs().amax(dim=-1), min=1e-6) / E4M3_MAX
    data = torch.clamp(blocks / scale[..., None], -E4M3_MAX, E4M3_MAX).to(FP8)
    return data.view(x.shape), scale


def quantize_by_reciprocal(x):
    blocks = x.view(x.size(0), -1, BLOCK)
    amax = blocks.abs().float().amax(2, keepdim=True)
    scale = torch.maximum(amax, torch.tensor(1e-6)) / E4M3_MAX
    return (blocks * (1 / scale)).to(FP8).view_as(x), scale.squeeze(2)


def swiglu_mlp(quantize, x, gate, gate_scale, up, up_scale, down, down_scale):
    def project(x, *weight):
        return block_linear(*quantize(x), *weight).to(x.dtype)

    hidden = F.silu(project(x, gate, gate_scale)) * project(x, up, up_scale)
    return project(hidden, down, down_scale)


@program(*MLP, launches=4, ignore_rounding=True)
def mlp_that_divides(*operands):
    return swiglu_mlp(quantize_by_division, *operands)


@program(*MLP, launches=4)
def mlp_that_multiplies(*operands):
    return swiglu_mlp(quantize_by_reciprocal, *operands)


@program(normal(M, K), fp8(N, K), scales(1, N), launches=2, ignore_rounding=True)
def quantized_by_row(x, b, b_scale):
    scale = x.float().abs().amax(1, keepdim=True).clamp_min(1e-10) / E4M3_MAX
    data = (x.float() / scale).to(FP8)
    return (F.linear(data.float(), b.float()) * scale * b_scale).bfloat16()


@program(normal(M, K), *TENSOR_SCALED[1:], launches=2, ignore_rounding=True)
def static_scale(x, x_scale, b, b_scale):
    data = torch.clip(x.float() / x_scale, -E4M3_MAX, E4M3_MAX).to(FP8)
    return row_linear(data, x_scale, b, b_scale).bfloat16()


# The styles of particular projects


@program(normal(2, M, K), *block_weight(), launches=2, ignore_rounding=True)
def groups_as_rows(x, b, b_scale):
    """vLLM's reference: each block is a row, and `max` gives indices too."""
    groups = x.reshape(x.numel() // BLOCK, BLOCK)
    amax = groups.abs().max(dim=-1, keepdim=True)[0].clamp(min=1e-10).to(torch.float32)
    scale = amax / torch.finfo(FP8).max
    data = (groups / scale).clamp(min=-E4M3_MAX, max=E4M3_MAX).to(FP8).reshape(x.shape)
    return block_linear(data, scale.reshape(*x.shape[:-1], K_BLOCKS), b, b_scale).to(x.dtype)


@program(normal(M, K), fp8(N, K), scales(), launches=4, ignore_rounding=True)
def inverse_scale_of_the_tensor(x, b, b_scale):
    """torchao's training: a scale multiplies on the way in, and is inverted for the matmul."""
    scale = E4M3_MAX / torch.clamp(torch.max(torch.abs(x)).float(), min=1e-12)
    data = (x.float() * scale).clamp(-E4M3_MAX, E4M3_MAX).to(FP8)
    return torch.mm(data.float() / scale, b.float().t() / b_scale).bfloat16()


@program(normal(M, K), *block_weight(), launches=2, ignore_rounding=True)
def power_of_two_scales(x, b, b_scale):
    """DeepSeek-V3.1's UE8M0."""
    blocks = x.float().unflatten(-1, (-1, BLOCK))
    scale = torch.exp2(torch.ceil(torch.log2(blocks.abs().amax(-1).clamp(1e-4) / E4M3_MAX)))
    data = (blocks / scale.unsqueeze(-1)).to(FP8).flatten(-2)
    return block_linear(data, scale, b, b_scale).bfloat16()


@program(*BLOCK_SCALED, launches=2)
def scales_by_expand(a, a_scale, b, b_scale):
    """vLLM's `group_broadcast`."""

    def broadcast(scale, rows):
        down, across = scale.shape
        return scale[:, None, :, None].expand(down, rows, across, BLOCK).flatten(2).flatten(0, 1)

    return torch.matmul(
        broadcast(a_scale, 1) * a.float(), (broadcast(b_scale, BLOCK) * b.float()).T
    )


@program(*BLOCK_SCALED)
def scales_by_index(a, a_scale, b, b_scale):
    """A Triton kernel's reference, which indexes as the kernel does."""
    n, k = torch.arange(N) // BLOCK, torch.arange(K) // BLOCK
    return torch.einsum("mk,nk->mn", a.float() * a_scale[:, k], b.float() * b_scale[n][:, k])


@program(
    fp8(M, K), scales(M, 1, dtype=ml_dtypes.bfloat16), fp8(K, N), scales(N), normal(N), launches=3
)
def addmm_with_a_transposed_weight(a, a_scale, b, b_scale, bias):
    """A GPT-2 checkpoint through compressed-tensors: [K, N] weights and 16-bit scales."""
    out = torch.addmm(bias.float(), a.float() * a_scale.float(), b.float() * b_scale)
    return F.gelu(out, approximate="tanh").bfloat16()


@program(
    normal(M, K, dtype=np.float16),
    *(scales(1), fp8(N, K), scales(1), scales(1), fp8(K, N), scales(1)),
    launches=4,
    ignore_rounding=True,
)
def calibrated_relu2_mlp(x, x_scale, up, up_scale, hidden_scale, down, down_scale):
    """ModelOpt's Nemotron: every scale is calibrated, and has the shape [1]."""

    def project(x, scale, *weight):
        data = (x.float() * scale.reciprocal()).clamp(-E4M3_MAX, E4M3_MAX).to(FP8)
        return row_linear(data, scale, *weight).half()

    return project(
        F.relu(project(x, x_scale, up, up_scale)).square(), hidden_scale, down, down_scale
    )


@program(
    fp8(M, GROUPS, K), scales(M, GROUPS, 1), fp8(GROUPS, BLOCK, K), scales(GROUPS, 1, 1), launches=4
)
def projection_of_each_head(q, q_scale, b, b_scale):
    """DeepSeek's latent attention. Three of its kernels are transposes."""
    return torch.einsum("shd,hcd->shc", q.float() * q_scale, b.float() * b_scale).bfloat16()
