"""Jobs for sglang_engine.py: SGLang's own layers, on what its CPU engine never gives them."""

import logging
from types import SimpleNamespace

import tiny_models
import torch
from sglang.srt.arg_groups.overrides import declare_resolution
from sglang.srt.distributed.bootstrap import init_parallel_runtime
from sglang.srt.layers.linear import RowParallelLinear
from sglang.srt.layers.moe import token_dispatcher as dispatchers
from sglang.srt.layers.moe.fused_moe_triton import FusedMoE
from sglang.srt.layers.moe.topk import StandardTopKOutput
from sglang.srt.layers.moe.utils import MoeA2ABackend, initialize_moe_config
from sglang.srt.layers.quantization import get_quantization_config
from sglang.srt.layers.quantization.fp8 import Fp8LinearMethod
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import SpawnRanks, get_flags, publish
from sglang.srt.server_args import PortArgs, ServerArgs
from watcher import Watcher

import fp8gemm

TOKENS, EXPERTS, CHOICES, HIDDEN, INNER = 5, 3, 2, 256, 128
BF16 = torch.bfloat16


def start(folder, models_runner=None, **options):
    """`models_runner` is a default that SGLang has for some model."""
    load_plugins()
    arguments = ServerArgs(model_path=str(folder), device="cpu", host="127.0.0.1", **options)
    if models_runner:
        declare_resolution(arguments, "model", moe_runner_backend=models_runner)
    arguments.resolve_once()
    publish(arguments, role="scheduler", ranks=SpawnRanks(0, gpu_id=0))
    initialize_moe_config()
    port = PortArgs.init_new(arguments).nccl_port
    init_parallel_runtime(server_args=arguments, device="cpu", dist_port=port)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    watcher = Watcher()
    watcher.start_watching()
    return watcher


def configuration(format):
    settings = tiny_models.FORMATS[format][2] | {"packed_modules_mapping": {}}
    settings = tiny_models.DYNAMIC | settings
    config = get_quantization_config(settings["quant_method"]).from_config(settings)
    config.is_fp4_experts = format == "deepseek-v4"
    return config


def stored(format, name, *shape):
    """The checkpoint's tensors by the ends of their names, and the values that they stand for."""
    tensors, values = tiny_models.FORMATS[format][0](f"{name}.weight", 0.06 * torch.randn(shape))
    return {key.rpartition(".")[2]: x for key, x in tensors.items()}, values


def linear(format):
    options = {"bias": False, "params_dtype": BF16, "quant_config": configuration(format)}
    layer = RowParallelLinear(HIDDEN, INNER, prefix="down_proj", **options)
    tensors, values = stored(format, "down_proj", INNER, HIDDEN)
    for name, tensor in tensors.items():
        getattr(layer, name).weight_loader(getattr(layer, name), tensor)
    layer.quant_method.process_weights_after_loading(layer)
    return layer, values


def experts(format, spoil=lambda layer: None, **options):
    """Returns the layer, and each expert's gate, up and down weights."""
    options |= {"top_k": CHOICES, "params_dtype": BF16, "quant_config": configuration(format)}
    layer = FusedMoE(EXPERTS, HIDDEN, INNER, 0, prefix="experts", **options)
    weights = [[] for _ in range(EXPERTS)]
    for expert in range(EXPERTS):
        for shard, joined in (("w1", "w13"), ("w3", "w13"), ("w2", "w2")):
            shape = (HIDDEN, INNER) if shard == "w2" else (INNER, HIDDEN)
            tensors, values = stored(format, "experts", *shape)
            weights[expert].append(values)
            for ending, tensor in tensors.items():
                parameter = getattr(layer, name := f"{joined}_{ending}")
                parameter.weight_loader(parameter, tensor, name, shard, expert)
    spoil(layer)
    layer.quant_method.process_weights_after_loading(layer)
    return layer, weights


def expert_output(x, gate, up, down, limit=torch.inf):
    gated = torch.nn.functional.silu((x.float() @ gate.T).clamp(max=limit))
    return (gated * (x.float() @ up.T).clamp(-limit, limit)) @ down.T


def routed(weights, limit=torch.inf):
    """Tokens, their routing and the layer's output. Some choices are of another GPU's experts."""
    x, factors = torch.randn(TOKENS, HIDDEN, dtype=BF16), torch.rand(TOKENS, CHOICES)
    ids = torch.randint(-1, EXPERTS, (TOKENS, CHOICES), dtype=torch.int32)
    outputs = torch.stack([*(expert_output(x, *w, limit) for w in weights), 0 * x.float()])
    expected = (outputs[ids, torch.arange(TOKENS)[:, None]] * factors[..., None]).sum(1)
    return x, StandardTopKOutput(factors, ids, None), expected


def assert_close(actual, expected):
    """Rounding an input to FP8 costs 2.7%, and experts round twice."""
    assert actual.dtype == BF16
    assert (actual.float() - expected).norm() < 0.07 * expected.norm()


def in_fp8(x):
    """As SGLang's fused kernels write it, with the scales in rows."""
    data, scales = fp8gemm.quantize(x)
    return data, scales.contiguous()


def fused_inputs(folder):
    watcher = start(folder)
    x = torch.randn(TOKENS, HIDDEN, dtype=BF16)
    layer, values = linear("blocks")
    assert_close(layer(in_fp8(x))[0], x.float() @ values.T)

    layer, values = linear("tensors")
    data = (x / layer.input_scale).to(torch.float8_e4m3fn)
    for given in (data, (data, layer.input_scale, BF16)):
        assert_close(layer(given)[0], x.float() @ values.T)

    layer, values = linear("rows-by-token")
    out = torch.zeros(TOKENS, INNER, dtype=BF16)
    layer(x, output_tensor=out)
    assert_close(out, x.float() @ values.T)
    return watcher.what_was_seen()


def compiled(folder):
    """SGLang traces its linear layers, and its experts too under --enable-torch-compile."""
    watcher = start(folder)
    (first, _), (last, _), (middle, weights) = linear("blocks"), linear("mxfp8"), experts("blocks")
    x, routing, _ = routed(weights)

    def model(x):
        return first(x)[0], last(middle(x, routing))[0]

    actual = torch.compile(model, fullgraph=True, backend="aot_eager")(x)
    assert all(map(torch.equal, actual, model(x)))
    return watcher.what_was_seen()


def experts_of_deepseek(folder):
    """With a clamp, and a factor that on a GPU is the experts' to apply."""
    from fp8gemm.integrations.sglang import _dispatches

    watcher = start(folder)
    _dispatches.is_cuda = lambda: True
    for format, factor in (("deepseek-v4", 2.5), ("w4a8", 2.5), ("mxfp4", 1)):
        options = {"routed_scaling_factor": 2.5, "swiglu_limit": 0.5, "serves_fused_mxfp4": False}
        layer, weights = experts(format, **options)
        assert layer.should_fuse_routed_scaling_factor_in_topk == (factor == 1)
        x, routing, expected = routed(weights, limit=0.5)
        assert_close(layer(x, routing), factor * expected)
    return watcher.what_was_seen()


def runner_of_deepseek_v4(folder):
    """On Hopper it is FlashInfer's, which would load the weights in another order."""
    watcher = start(folder, models_runner="flashinfer_mxfp4")
    layer, weights = experts("deepseek-v4")
    assert type(layer.quant_method).__name__ == "Mxfp4MarlinMoEMethod"
    x, routing, expected = routed(weights)
    assert_close(layer(x, routing), expected)
    return watcher.what_was_seen()


def deep_ep(folder):
    """DeepEP needs GPUs, so its outputs are made here."""
    watcher = start(folder)

    def choose_deep_ep(layer):
        get_flags().moe.a2a_backend = MoeA2ABackend.DEEPEP

    layer, weights = experts("blocks", choose_deep_ep, routed_scaling_factor=2.5)
    fp8gemm.warm_up(layer.fp8gemm_kernel.warm_up_calls(layer), every_m=True)
    x, (factors, ids, _), expected = routed(weights)
    rows = torch.randn(EXPERTS, 8, HIDDEN, dtype=BF16)
    tokens, sorted_tokens = in_fp8(x), fp8gemm.quantize(rows)
    watcher.seen["loaded"].clear()

    dispatched = dispatchers.DeepEPNormalDispatchOutput(*tokens, ids.long(), factors, [])
    assert_close(layer.run_moe_core(dispatched).hidden_states, expected)

    sizes = torch.tensor([3, 0, 8], dtype=torch.int32)
    dispatched = dispatchers.DeepEPLLDispatchOutput(*sorted_tokens, ids, factors, sizes, 4)
    outputs = layer.run_moe_core(dispatched).hidden_states
    for expert in (0, 2):
        used = rows[expert, : sizes[expert]]
        assert_close(outputs[expert, : len(used)], expert_output(used, *weights[expert]))
    return watcher.what_was_seen()


def declined(folder, **options):
    """Returns why each of some layers stays with SGLang."""
    start(folder, **options)

    def spread_scales(layer):
        layer.w2_weight_scale_inv[0, 0, 0] = 2.0**60

    layers = [
        linear("blocks")[0],
        experts("blocks", gemm1_clamp_limit=7.0)[0],
        experts("blocks", no_combine=True, inplace=False)[0],
        experts("blocks", gemm1_alpha=1.702, gemm1_clamp_limit=7.0)[0],
        unpackable := experts("deepseek-v4", spread_scales)[0],
    ]
    assert unpackable.w13_weight.shape == (EXPERTS, 2 * INNER, HIDDEN // 2)
    return [getattr(layer, "fp8gemm_declined", None) for layer in layers]


def report(folder):
    """SGLang's CPU engine cannot serve a quantised layer that is left to it."""
    from fp8gemm.integrations.sglang import ENGINE, _hooks

    start(folder)
    logging.basicConfig(level=logging.INFO, force=True)
    layers = {"o_proj": linear("blocks")[0], "experts": experts("blocks", gemm1_alpha=2.0)[0]}
    _hooks._load_model(ENGINE, lambda _: None, SimpleNamespace(model=torch.nn.ModuleDict(layers)))


def is_hooked(folder, remove_a_target=False):
    theirs = Fp8LinearMethod.apply
    if remove_a_target:
        del Fp8LinearMethod._process_mxfp8_linear_weight_scale
    load_plugins()
    return Fp8LinearMethod.apply is not theirs
