"""transformers loads quantised checkpoints, and generates with these kernels."""

import collections
import importlib
import json
import logging
import re
import types
from pathlib import Path

import pytest
import torch
import transformers
from accelerate.hooks import AlignDevicesHook, add_hook_to_module
from functorch.compile import make_boxed_func
from safetensors.torch import load_file, save_file
from tiny_models import BF16, FORMATS, SIZES, compressed, plain_model, write
from torch._dynamo.backends.common import aot_autograd
from torch.utils._python_dispatch import TorchDispatchMode
from transformers.core_model_loading import Interleave, WeightConverter

import fp8gemm
from fp8gemm.integrations import transformers as integration
from fp8gemm.integrations.transformers._conversions import check_rearranged_weights
from fp8gemm.nn import Fp8Linear
from fp8gemm.nn._weights import dequantize_weight, quantize_weight

PROMPT = torch.tensor([[5, 9, 2, 40, 33], [7, 7, 61, 1, 20]])
# How many matmuls and expert layers one forward pass has.
CASES = {
    ("dense", "blocks"): (7, 0),
    ("dense", "rows"): (7, 0),
    ("dense", "mxfp4"): (7, 0),
    ("experts", "blocks"): (4, 1),
    ("experts", "rows"): (4, 1),
    ("experts", "mxfp4"): (4, 1),
    ("gpt-oss", "gpt-oss"): (0, 1),
}


@pytest.fixture(autouse=True)
def _reset(caplog):
    caplog.set_level(logging.INFO, integration.__name__)
    yield
    integration.disable()
    torch.compiler.reset()


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = collections.Counter()

    def __torch_dispatch__(self, func, _, args=(), kwargs=None):
        self.counts[func.name()] += 1
        return func(*args, **(kwargs or {}))


def load(folder, **options):
    options = {"experts_implementation": "fp8gemm", "dtype": BF16, "use_kernels": False} | options
    return transformers.AutoModelForCausalLM.from_pretrained(folder, **options)


def logged(caplog):
    return [x.getMessage() for x in caplog.records if x.name == integration.__name__]


def assert_follows(model, twin, **options):
    """Generates three tokens, and has the twin score the same text."""
    result = model.generate(
        PROMPT, max_new_tokens=3, output_logits=True, return_dict_in_generate=True, **options
    )
    ours = torch.stack(result.logits, 1).log_softmax(-1)
    with torch.no_grad():
        theirs = twin(result.sequences[:, :-1]).logits[:, -3:].log_softmax(-1)
    # Rounding an input to E4M3 costs 2.6% of its norm. In turn that befalls those of q and k, v,
    # o, gate, up and down, which comes to 7%.
    error = (ours - theirs).norm() / (theirs - theirs.mean(-1, keepdim=True)).norm()
    assert error < 0.07


@pytest.mark.parametrize(("kind", "format"), CASES)
def test_generate(tmp_path, caplog, kind, format):
    twin, model = write(tmp_path, kind, format), load(tmp_path)
    with Calls() as calls:
        assert_follows(model, twin)
    matmuls, layers = CASES[kind, format]
    assert (calls.counts["fp8gemm::matmul"], calls.counts["fp8gemm::moe"]) == (
        3 * matmuls,
        3 * layers,
    )
    assert logged(caplog) == [f"fp8gemm runs {matmuls + layers} layers"]


@pytest.mark.parametrize(("kind", "format"), [("experts", "blocks"), ("gpt-oss", "gpt-oss")])
def test_generate_compiled(tmp_path, kind, format):
    twin, model, graphs = write(tmp_path, kind, format), load(tmp_path), []

    def recording(graph, inputs):
        graphs.append(graph.code)
        # On the CPU, Inductor would spend minutes on C++.
        return make_boxed_func(graph.forward)

    backend = aot_autograd(fw_compiler=recording)
    model.forward = torch.compile(model.forward, fullgraph=True, backend=backend)
    assert_follows(model, twin, cache_implementation="static")
    assert graphs
    assert all("fp8gemm.moe" in graph for graph in graphs)


def test_enable_applies_until_disable(tmp_path, caplog):
    twin = write(tmp_path, "dense", "blocks")
    for switch in (integration.enable, integration.disable):
        switch()
        model = load(tmp_path, experts_implementation=None)
        is_ours = isinstance(model.model.layers[0].mlp.up_proj, Fp8Linear)
        assert is_ours == (switch is integration.enable)
        assert_follows(model, twin)
    assert len(logged(caplog)) == 1


def test_a_model_cannot_be_saved_under_its_checkpoints_configuration(tmp_path):
    write(tmp_path, "dense", "rows")
    with pytest.raises(ValueError, match="not serializable"):
        load(tmp_path).save_pretrained(tmp_path / "copy")


def load_on_two_devices(folder, monkeypatch, **hook):
    """Two spellings of the CPU stand for two GPUs, which accelerate would give hooks like these."""

    def dispatch(model, *_):
        for module in model.modules():
            add_hook_to_module(module, AlignDevicesHook("cpu", **hook))

    monkeypatch.setattr("transformers.modeling_utils.accelerate_dispatch", dispatch)
    return load(folder, device_map={"model": "cpu", "lm_head": torch.device("cpu")})


def test_offloaded_experts_are_refused(tmp_path, monkeypatch):
    write(tmp_path, "experts", "rows")
    with pytest.raises(fp8gemm.ArgumentError, match="offloaded weights; load it without enable"):
        load_on_two_devices(tmp_path, monkeypatch, offload=True)


def test_the_hooks_that_move_inputs_between_devices_are_kept(tmp_path, monkeypatch):
    twin, model = write(tmp_path, "experts", "blocks"), load_on_two_devices(tmp_path, monkeypatch)
    layer = model.model.layers[0]
    for module in (layer.self_attn.q_proj, layer.mlp.experts):
        assert (module.frozen, module._hf_hook.execution_device) == (True, "cpu")
    assert_follows(model, twin)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"hidden_act": "tanh"}, "an activation that moe lacks"),
        (
            {"plain": "experts", "quantization": {"ignore": ["lm_head", "re:.*mlp.*"]}},
            "fp8gemm cannot load their scheme",
        ),
    ],
)
def test_other_experts_stay_with_transformers(tmp_path, caplog, options, reason):
    twin, model = write(tmp_path, "experts", "rows", **options), load(tmp_path)
    assert_follows(model, twin)
    (line,) = logged(caplog)
    assert re.match(f"fp8gemm runs 4 layers, and leaves .*mlp.experts' .*{reason}", line)


def test_other_linear_layers_stay_with_transformers(tmp_path, caplog, monkeypatch):
    def in_int8(name, weight):
        scales = weight.abs().amax(1, keepdim=True) / 127
        data = (weight / scales).round()
        return {name: data.to(torch.int8), f"{name}_scale": scales}, data * scales

    config = compressed("int-quantized", type="int", num_bits=8, strategy="channel")
    monkeypatch.setitem(FORMATS, "int8", (in_int8, "proj.weight", config))
    twin = write(tmp_path, "dense", "int8")
    assert_follows(load(tmp_path), twin)
    assert re.match("fp8gemm runs 0 layers, and leaves .*INT8", *logged(caplog))


@pytest.mark.parametrize(
    ("kind", "format", "options", "reason"),
    [
        ("experts", "blocks", {"quantization": {"dequantize": True}}, "dequantize is set"),
        ("gpt-oss", "gpt-oss", {"swiglu_alpha": 1.5}, "its experts have an activation"),
        ("experts", "rows", {}, "device_map does not put all of it on Hopper"),
    ],
)
def test_a_whole_model_may_stay_with_transformers(
    tmp_path, caplog, monkeypatch, kind, format, options, reason
):
    twin = write(tmp_path, kind, format, **options)
    # Without its own kernels, transformers dequantises.
    monkeypatch.setattr("transformers.quantizers.quantizer_mxfp4.is_kernels_available", bool)
    if not options:
        monkeypatch.delenv("FP8GEMM_DEVICE")
    assert_follows(load(tmp_path), twin)
    assert re.match(f"fp8gemm leaves this model to transformers, since {reason}", *logged(caplog))


@pytest.mark.parametrize(
    ("distributed", "device_map", "reason"),
    [
        (object(), None, "it is sharded over processes"),
        (None, {"model": "cpu", "lm_head": "disk"}, "device_map offloads weights"),
    ],
)
def test_sharding_and_offloading_stay_with_transformers(distributed, device_map, reason):
    config = types.SimpleNamespace(quantization_config=None, distributed_config=distributed)
    assert integration._choice.obstacle(config, device_map) == reason


def test_a_plain_model_stays_with_transformers(tmp_path, caplog):
    (twin := plain_model("experts")).save_pretrained(tmp_path)
    assert_follows(load(tmp_path), twin)
    assert re.match("fp8gemm leaves these experts to transformers", *logged(caplog))


@pytest.mark.parametrize(
    ("kind", "format", "missing"),
    [
        ("gpt-oss", "gpt-oss", "down_proj_scales"),
        ("dense", "blocks", "down_proj.weight_scale_inv"),
        ("dense", "rows", "down_proj.weight_scale"),
    ],
)
def test_missing_scales_are_refused(tmp_path, kind, format, missing):
    write(tmp_path, kind, format)
    tensors = load_file(file := tmp_path / "model.safetensors")
    save_file({name: x.clone() for name, x in tensors.items() if missing not in name}, file)
    with pytest.raises(fp8gemm.ArgumentError, match=f"the checkpoint has no .*{missing}"):
        load(tmp_path)


def test_a_missing_static_input_scale_is_refused(tmp_path):
    static = {"num_bits": 8, "type": "float", "strategy": "tensor", "dynamic": False}
    config = compressed("float-quantized", inputs=static, num_bits=8, strategy="channel")
    write(tmp_path, "dense", "rows", config)
    with pytest.raises(fp8gemm.ArgumentError, match=r"the checkpoint has no .*input_scale"):
        load(tmp_path)


def change_down_proj(folder, change, ending=""):
    file = folder / "model.safetensors"
    tensors = {x: y.clone() for x, y in load_file(file).items()}
    name = f"model.layers.0.mlp.down_proj.weight{ending}"
    save_file(tensors | {name: change(tensors[name])}, file)
    return name


@pytest.mark.parametrize("format", ["blocks", "rows"])
@pytest.mark.parametrize("dtype", [torch.float8_e5m2, BF16])
def test_a_weight_that_transformers_would_cast_is_refused(tmp_path, format, dtype):
    write(tmp_path, "dense", format)
    name = change_down_proj(tmp_path, lambda x: x.to(dtype))
    with pytest.raises(fp8gemm.ArgumentError, match=f"{name} is .* would cast it to E4M3"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("format", "ending", "stated"),
    [("blocks", "_scale_inv", {"scale_fmt": "ue8m0"}), ("rows", "_scale", {})],
)
def test_scales_are_not_rounded(tmp_path, format, ending, stated):
    write(tmp_path, "dense", format, FORMATS[format][2] | stated)
    name = change_down_proj(tmp_path, lambda x: x.float() * 1.2345, ending).rpartition(".")[0]
    expected = Fp8Linear.from_safetensors(tmp_path, name).dequantized_weight()
    assert torch.equal(load(tmp_path).get_submodule(name).dequantized_weight(), expected)


def test_exponents_are_not_cast_to_bytes(tmp_path):
    write(tmp_path, "dense", "mxfp4")
    expected = load(tmp_path)(PROMPT).logits
    change_down_proj(tmp_path, lambda x: x.view(torch.float8_e8m0fnu), "_scale")
    assert torch.equal(load(tmp_path)(PROMPT).logits, expected)
    change_down_proj(tmp_path, lambda x: x.to(BF16), "_scale")
    with pytest.raises(fp8gemm.ArgumentError, match=r"is bfloat16, and .* would cast it to bytes"):
        load(tmp_path)


def test_a_quantised_layer_that_the_configuration_leaves_out_warns(tmp_path):
    left = {"modules_to_not_convert": ["lm_head", "model.layers.0.mlp.down_proj"]}
    write(tmp_path, "dense", "blocks", FORMATS["blocks"][2] | left)
    with pytest.warns(fp8gemm.ScalingWarning, match="down_proj.weight is FP8, but transformers"):
        load(tmp_path)


def write_in_blocks(tmp_path, config_class, inner):
    """It quantises each matrix as the model's checkpoints store it, which may be joined."""
    config = config_class(
        **SIZES | {"intermediate_size": inner, "pad_token_id": 0, "head_dim": 128}
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    state = {key: x.clone() for key, x in load_file(tmp_path / "model.safetensors").items()}
    for name in [name for name in state if name.endswith("_proj.weight")]:
        state[name], state[f"{name}_scale_inv"] = quantize_weight(state[name])
    config.quantization_config = FORMATS["blocks"][2]
    config.save_pretrained(tmp_path)
    save_file(state, tmp_path / "model.safetensors")


def test_a_joined_layer_whose_halves_end_inside_a_block_warns(tmp_path):
    write_in_blocks(tmp_path, transformers.Phi3Config, 352)
    with pytest.warns(fp8gemm.ScalingWarning, match="gate_up_proj are read as 128x128 blocks"):
        load(tmp_path)


def test_a_weight_that_transformers_cuts_inside_a_block_is_refused(tmp_path):
    write_in_blocks(tmp_path, transformers.HrmTextConfig, 384)
    assert any(isinstance(x, Fp8Linear) for x in load(tmp_path).modules())
    write_in_blocks(tmp_path, transformers.HrmTextConfig, 352)
    with pytest.raises(fp8gemm.ArgumentError, match=r"cuts the rows of .* within their blocks"):
        load(tmp_path)


def test_a_weight_that_transformers_reorders_needs_scales_for_rows():
    model = torch.nn.ModuleDict({"up": Fp8Linear(256, 256, frozen=True)})
    model._weight_conversions = [WeightConverter("w.weight", "up.weight", [Interleave(dim=0)])]
    with pytest.raises(fp8gemm.ArgumentError, match=r"reorders the rows of up\.weight"):
        check_rearranged_weights(model)
    model.load_state_dict(model.state_dict() | {"up.weight_scale_inv": torch.ones(256, 2)})
    check_rearranged_weights(model)


def test_a_stale_copy_in_another_shard_is_refused(tmp_path):
    write(tmp_path, "dense", "blocks")
    first = (tmp_path / "model.safetensors").rename(tmp_path / "1.safetensors")
    state, key = load_file(first), "model.layers.0.mlp.down_proj.weight_scale_inv"
    second = {key: state[key] * 2, "model.norm.weight": state["model.norm.weight"]}
    save_file(second, tmp_path / "2.safetensors")
    files = dict.fromkeys(state, first.name) | {"model.norm.weight": "2.safetensors"}
    index = json.dumps({"metadata": {}, "weight_map": files})
    (tmp_path / "model.safetensors.index.json").write_text(index)
    with pytest.raises(fp8gemm.ArgumentError, match=f"{key} differs between"):
        load(tmp_path)


def test_a_stale_file_beside_newer_shards_is_refused(tmp_path):
    write(tmp_path, "dense", "blocks")
    state = load_file(tmp_path / "model.safetensors")
    state["model.norm.weight"] = state["model.norm.weight"] * 2
    save_file(state, tmp_path / "1.safetensors")
    index = json.dumps({"metadata": {}, "weight_map": dict.fromkeys(state, "1.safetensors")})
    (tmp_path / "model.safetensors.index.json").write_text(index)
    with pytest.raises(fp8gemm.ArgumentError, match=r"model\.norm\.weight differs between"):
        load(tmp_path)


def test_so_is_that_of_a_variant(tmp_path):
    for size in ("1GB", "200KB"):
        (model := plain_model("dense")).model.norm.weight.data.fill_(len(size))
        model.save_pretrained(tmp_path, variant="new", max_shard_size=size)
    with pytest.raises(fp8gemm.ArgumentError, match=r"model\.norm\.weight differs between"):
        load(tmp_path, variant="new", quantization_config=transformers.FineGrainedFP8Config())


def test_saving_a_frozen_model_for_from_pretrained_warns(tmp_path):
    fp8gemm.nn.convert(model := plain_model("dense"), frozen=True)
    with pytest.warns(fp8gemm.ScalingWarning, match="from_pretrained would drop the scales"):
        model.save_pretrained(tmp_path)


def test_a_checkpoint_that_rotates_its_inputs_warns(tmp_path):
    rotation = {"type": "hadamard", "apply": [{"targets": ["re:.*v_proj"], "location": "input"}]}
    settings = FORMATS["rows"][2] | {"transform_config": {"config_groups": {"v": rotation}}}
    write(tmp_path, "dense", "rows", settings)
    with pytest.warns(UserWarning, match="rotates some layers' inputs"):
        load(tmp_path)


def test_the_weights_of_replaced_layers_are_guarded(tmp_path):
    write(tmp_path, "dense", "blocks")
    with pytest.warns(fp8gemm.ScalingWarning, match="used as a plain one"):
        load(tmp_path).model.layers[0].mlp.down_proj.weight.float()


def test_an_unknown_release_is_left_alone(caplog, monkeypatch):
    monkeypatch.setattr("transformers.__version__", "5.270.0")
    monkeypatch.setattr(f"{integration.__name__}._quantizers.register", pytest.fail)
    importlib.reload(integration)
    assert re.match("fp8gemm leaves every model to transformers 5.270.0", *logged(caplog))


def test_the_manuals_example(tmp_path):
    page = Path(__file__).parents[2] / "docs" / "serving.md"
    source = re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1]
    twin, names = write(tmp_path, "experts", "blocks"), {}
    source = source.replace("Qwen/Qwen3-30B-A3B-FP8", str(tmp_path)).replace('"cuda"', '"cpu"')
    exec(source, names)
    assert names["model"].model.layers[0].mlp.experts.frozen
    assert_follows(names["model"], twin)


def test_static_scales_are_not_made_up_on_the_fly(tmp_path):
    plain_model("dense").save_pretrained(tmp_path)
    config = transformers.FineGrainedFP8Config(activation_scheme="static")
    with pytest.raises(fp8gemm.ArgumentError, match=r"has no .*activation_scale.*dynamic"):
        load(tmp_path, quantization_config=config)
    config = transformers.FineGrainedFP8Config(activation_scheme="dynamic")
    assert load(tmp_path, quantization_config=config).model.layers[0].mlp.up_proj.frozen


@pytest.mark.parametrize("format", ["blocks", "compressed-blocks"])
def test_experts_whose_halves_end_inside_a_block(tmp_path, format):
    twin = write(tmp_path, "experts", format, moe_intermediate_size=352)
    experts, plain = (x.model.layers[0].mlp.experts for x in (load(tmp_path), twin))
    values = dequantize_weight(experts.gate_up_proj.data.cpu(), experts.gate_up_proj_scale_inv)
    assert torch.equal(values, plain.gate_up_proj.float())


@pytest.mark.parametrize("kind", ["dense", "experts"])
def test_a_loaded_model_is_not_initialised_again(tmp_path, kind):
    write(tmp_path, kind, "blocks")
    expected = (model := load(tmp_path))(PROMPT).logits
    model.post_init()
    assert torch.equal(model(PROMPT).logits, expected)


def test_a_stale_copy_in_a_pickled_shard_is_refused(tmp_path):
    twin = write(tmp_path, "dense", "blocks")
    file = tmp_path / "model.safetensors"
    state = {x: y.clone() for x, y in load_file(file).items()}
    file.unlink()
    name, last = "model.layers.0.mlp.up_proj.weight_scale_inv", "model.norm.weight"
    files = dict.fromkeys(state, "1.bin") | {last: "2.bin"}
    index = json.dumps({"metadata": {}, "weight_map": files})
    (tmp_path / "pytorch_model.bin.index.json").write_text(index)
    torch.save(state, tmp_path / "1.bin")
    torch.save({last: state[last]}, tmp_path / "2.bin")
    assert_follows(load(tmp_path), twin)
    torch.save({last: state[last], name: state[name] * 2}, tmp_path / "2.bin")
    with pytest.raises(fp8gemm.ArgumentError, match=f"{name} differs between"):
        load(tmp_path)


def test_experts_that_are_stored_as_bytes_are_not_sent_to_transformers(tmp_path):
    write(tmp_path, "experts", "rows")
    file = tmp_path / "model.safetensors"
    state = {x: y.clone() for x, y in load_file(file).items()}
    as_bytes = {x: y.view(torch.uint8) for x, y in state.items() if y.itemsize == 1}
    save_file(state | as_bytes, file)
    with pytest.raises(fp8gemm.ArgumentError, match=r"cannot run .*experts.*; .*view") as said:
        load(tmp_path)
    assert "without enable()" not in str(said.value)
