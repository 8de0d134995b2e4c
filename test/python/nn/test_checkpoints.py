"""How the layers store, convert and load their weights. No kernel runs here."""

import copy
import json

import pytest
import torch
from safetensors.torch import load_model, save_file, save_model
from stored_samples import save_shards, stored, values
from torch import nn

import fp8gemm
from common import E4M3, E5M2
from fp8gemm._torch.quantization import dequantize, reference_quantize
from fp8gemm.nn import Fp8GroupedLinear, Fp8Linear, convert


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("kind", ["e4m3", "e5m2", "bf16 scales", "e8m0 scales", "wide"])
def test_either_layer_loads_any_weight(kind, frozen, assign):
    state = stored("0.", dtype=E5M2 if kind == "e5m2" else E4M3)
    if kind == "wide":
        state = {"0.weight": values(state, "0."), "0.bias": state["0.bias"]}
    if kind.endswith("scales"):
        dtype = torch.bfloat16 if kind == "bf16 scales" else torch.float8_e8m0fnu
        state["0.weight_scale_inv"] = state["0.weight_scale_inv"].to(dtype)
    before = dict(state)
    model = nn.Sequential(Fp8Linear(200, 256, frozen=frozen, device="meta" if assign else "cpu"))
    model.load_state_dict(state, assign=assign)
    assert torch.equal(values(model.state_dict(), "0."), values(state, "0."))
    assert (model[0].weight.dtype, model[0].frozen) == (E4M3 if frozen else torch.float32, frozen)
    assert state == before


def test_a_master_layer_saves_as_nn_linear_does():
    nn.Linear(200, 256).load_state_dict(Fp8Linear(200, 256).state_dict())


def test_scales_that_are_missing_or_misshapen():
    state = stored()
    state["weight_scale_inv"] = state["weight_scale_inv"][:1]
    with pytest.raises(fp8gemm.ArgumentError, match=r"floats of shape \[2, 2\]"):
        Fp8Linear(200, 256, frozen=True).load_state_dict(state)
    del state["weight_scale_inv"]
    with pytest.raises(fp8gemm.ArgumentError, match="weight_scale_inv is missing"):
        Fp8Linear(200, 256).load_state_dict(state, strict=False)
    with pytest.raises(RuntimeError, match=r"Missing key.*weight_scale_inv"):
        Fp8Linear(200, 256, frozen=True).load_state_dict(state)


def test_casting_a_model_leaves_frozen_weights_alone():
    layer = Fp8Linear(200, 256).freeze()
    before = values(layer.state_dict())
    assert torch.equal(values(layer.half().to(torch.bfloat16).state_dict()), before)
    assert [p.dtype for p in layer.parameters()] == [E4M3, torch.float32, torch.bfloat16]
    assert all(p.is_meta for p in layer.to("meta").parameters())


@pytest.mark.parametrize("frozen", [False, True])
def test_safetensors_round_trip(tmp_path, frozen):
    save_file(state := stored(), path := tmp_path / "layer.safetensors")
    save_file(Fp8Linear.from_safetensors(path, frozen=frozen).state_dict(), path)
    layer = Fp8Linear.from_safetensors(path)
    assert torch.equal(values(layer.state_dict()), values(state))
    assert torch.equal(layer.bias, state["bias"])


def test_from_linears():
    originals = [nn.Linear(8, 4, dtype=torch.float16) for _ in range(2)]
    layer = Fp8GroupedLinear.from_linears(originals)
    torch.testing.assert_close(layer.weight[1], originals[1].weight, rtol=0, atol=0)
    with pytest.raises(fp8gemm.ArgumentError, match="the layers differ"):
        Fp8GroupedLinear.from_linears([originals[0], nn.Linear(8, 4, bias=False)])


@pytest.mark.parametrize(
    ("load", "message"),
    [
        (lambda path: Fp8Linear.from_safetensors(path, "c"), r"has no c\.weight"),
        (lambda path: Fp8Linear.from_safetensors(path, "norm"), "is not a matrix"),
        (lambda path: Fp8Linear.from_safetensors(__file__), "is damaged"),
        (lambda path: Fp8GroupedLinear.from_safetensors(path, "a"), "needs 3 dimensions"),
        (lambda path: Fp8GroupedLinear.from_safetensors(path, "a", experts=[0]), "no place"),
    ],
)
def test_bad_checkpoints(tmp_path, load, message):
    state = stored("a.") | {"norm.weight": torch.ones(8)}
    save_file(state, tmp_path / "model.safetensors")
    with pytest.raises(fp8gemm.ArgumentError, match=message):
        load(tmp_path)


def carrying(state, attach=nn.Module.register_buffer):
    """An nn.Linear to which some loader has given these tensors."""
    layer = nn.Linear(200, 256)
    for name, tensor in state.items():
        if name in ("weight", "bias"):
            setattr(layer, name, nn.Parameter(tensor, requires_grad=False))
        else:
            attach(layer, name, tensor)
    return layer


@pytest.fixture(params=["strict", "lenient", "safetensors", "convert", "from_linears"])
def load(request, tmp_path):
    """Each way to make a layer of stored tensors. It returns the layer's state."""

    def load(state, frozen):
        if request.param == "safetensors":
            save_file({f"a.{name}": x for name, x in state.items()}, tmp_path / "a.safetensors")
            return Fp8Linear.from_safetensors(tmp_path, "a", frozen=frozen).state_dict()
        if request.param == "from_linears":
            layer = Fp8GroupedLinear.from_linears([carrying(state)])
            return {name: x[0] for name, x in layer.state_dict().items()}
        if request.param == "convert":
            convert(model := nn.Sequential(carrying(state)), frozen=frozen)
        else:
            model = nn.Sequential(Fp8Linear(200, 256, frozen=frozen))
            named = {f"0.{name}": x for name, x in state.items()}
            model.load_state_dict(named, strict=request.param == "strict")
        return model[0].state_dict()

    return load


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("dtype", [E4M3, E5M2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz])
def test_every_fp8_type_is_loaded_with_its_scales(load, dtype, frozen):
    state = stored()
    state["weight"] = (state["weight"].float() / 2).to(dtype)
    assert torch.equal(values(load(state, frozen)), values(state))


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    ("store", "advice", "follow"),
    [
        (lambda w: w.bfloat16(), r"weight\.to\(torch.float8_e4m3fn", lambda w: w.to(E4M3)),
        (lambda w: w.float(), r"weight\.to\(torch.float8_e4m3fn", lambda w: w.to(E4M3)),
        (lambda w: w.view(torch.uint8), r"weight\.view\(torch.float8", lambda w: w.view(E4M3)),
        (lambda w: w.view(torch.int8), "if it holds integers, multiply", lambda w: w.view(E4M3)),
    ],
)
def test_scales_beside_a_weight_that_is_not_fp8(load, store, advice, follow, frozen):
    state = stored()
    weight = store(state["weight"])
    with pytest.raises(fp8gemm.ArgumentError, match=advice):
        load(state | {"weight": weight}, frozen)
    assert torch.equal(values(load(state | {"weight": follow(weight)}, frozen)), values(state))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, E4M3) for name in ("scale_weight", "weight_scale_2")),
        *((name, torch.int8) for name in ("scales", "SCB", "weight_zero_point")),
        ("weight_scale", torch.bfloat16),
    ],
)
def test_scales_under_other_names_are_not_dropped(load, name, dtype):
    state = stored(dtype=dtype)
    state[name] = state.pop("weight_scale_inv")
    with pytest.raises(fp8gemm.ArgumentError, match=f"{name} belongs to a quantised weight"):
        load(state, frozen=True)


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
def test_a_quantised_weight_without_scales(load, dtype):
    with pytest.raises(fp8gemm.ArgumentError, match="int8, so it is quantised, but has no scales"):
        load({"weight": torch.ones(256, 200, dtype=dtype), "bias": torch.ones(256)}, frozen=True)


@pytest.mark.parametrize(
    "name",
    [
        "weight.absmax",
        "quantizer.scale",
        "weight_fake_quant.scale",
        "input_quantizer._pre_quant_scale",
    ],
)
@pytest.mark.parametrize("dtype", [E4M3, torch.uint8])
def test_scales_stored_under_a_part_of_the_layer_are_not_dropped(tmp_path, name, dtype):
    state = {"a.weight": torch.ones(8, 8).to(dtype), f"a.{name}": torch.ones(1)}
    save_file(state, tmp_path / "a.safetensors")
    with pytest.raises(fp8gemm.ArgumentError, match=f"a.{name} belongs"):
        Fp8Linear.from_safetensors(tmp_path, "a")
    with pytest.raises(fp8gemm.ArgumentError, match=f"a.{name} belongs"):
        nn.ModuleDict({"a": Fp8Linear(8, 8)}).load_state_dict(state, strict=False)


def test_scales_that_are_not_the_weights_are_no_obstacle(tmp_path):
    others = ("a.input_scale", "a.input_quantizer.scale", "a.norm.scale")
    state = stored("a.") | {name: torch.ones(()) for name in others}
    save_file(state, tmp_path / "a.safetensors")
    model = nn.ModuleDict({"a": Fp8Linear(200, 256, frozen=True)})
    model.load_state_dict(state, strict=False)
    for layer in (model.a, Fp8Linear.from_safetensors(tmp_path, "a")):
        assert torch.equal(values(layer.state_dict()), values(state, "a."))

    model = nn.Sequential(carrying({"scale": torch.ones(())}))
    convert(model, frozen=True)
    model.load_state_dict(model.state_dict() | {"0.scale": torch.tensor(2.0)})
    assert model[0].scale == 2


@pytest.mark.parametrize(
    "attach", [setattr, lambda layer, name, x: setattr(layer, name, nn.Parameter(x))]
)
def test_convert_finds_scales_however_they_are_attached(attach):
    state = stored()
    convert(model := nn.Sequential(carrying(state, attach)), frozen=True)
    assert torch.equal(values(model[0].state_dict()), values(state))
    assert model[0].weight_scale_inv is dict(model.named_parameters())["0.weight_scale_inv"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_weight_and_its_scales_in_separate_calls(order):
    def load_each(layer, state):
        for name in ("weight", "weight_scale_inv")[::order]:
            layer.load_state_dict({name: state[name]}, strict=False)

    layer, state = Fp8Linear(200, 256, frozen=True), stored()
    load_each(layer, state)
    assert torch.equal(values(layer.state_dict()), values(state))
    layer.load_state_dict({"weight": 2 * values(state), "bias": state["bias"]})
    assert torch.equal(values(layer.state_dict()), 2 * values(state))

    for frozen in (False, True):
        with pytest.raises(fp8gemm.ArgumentError, match="came apart from its weight"):
            load_each(Fp8Linear(200, 256, frozen=frozen), stored(dtype=torch.bfloat16))


@pytest.mark.parametrize("name", ["gate_up_proj", "w13"])
def test_a_joined_layer_whose_halves_end_inside_a_block_warns(tmp_path, name):
    state = stored(f"{name}.", n=704)
    save_shards(tmp_path, {"model": state})
    doubt = f"the scales of {name} are read as 128x128 blocks over all of its rows"
    with pytest.warns(fp8gemm.ScalingWarning, match=doubt):
        Fp8Linear.from_safetensors(tmp_path, name)
    with pytest.warns(fp8gemm.ScalingWarning, match=doubt):
        nn.ModuleDict({name: Fp8Linear(200, 704)}).load_state_dict(state)
    model = nn.ModuleDict({name: Fp8Linear(200, 704, frozen=True)})
    weight, scales, _ = ({key: x} for key, x in state.items())
    model.load_state_dict(weight, strict=False)
    with pytest.warns(fp8gemm.ScalingWarning, match=doubt):
        model.load_state_dict(scales, strict=False)
    model[name] = nn.Linear(200, 704)
    model[name].weight = nn.Parameter(state[f"{name}.weight"], requires_grad=False)
    model[name].weight_scale_inv = state[f"{name}.weight_scale_inv"]
    with pytest.warns(fp8gemm.ScalingWarning, match=doubt):
        convert(model)


@pytest.mark.filterwarnings("error")
def test_so_does_a_joined_attention_layer_that_ends_inside_a_block(tmp_path):
    save_shards(tmp_path, {"model": stored("a.qkv_proj.", n=288) | stored("b.qkv_proj.", n=384)})
    with pytest.warns(fp8gemm.ScalingWarning, match="also fit query, key and value parts"):
        Fp8Linear.from_safetensors(tmp_path, "a.qkv_proj")
    Fp8Linear.from_safetensors(tmp_path, "b.qkv_proj")


@pytest.mark.filterwarnings("error")
def test_one_row_of_blocks_that_could_be_the_scales_of_rows_warns():
    state, layer = stored(n=8, k=1024), Fp8Linear(1024, 8, frozen=True)
    layer.load_state_dict(state)
    scales = state.pop("weight_scale_inv")
    with pytest.warns(fp8gemm.ScalingWarning, match="also fit one scale for each row"):
        layer.load_state_dict(state | {"weight_scale": scales})
    layer.load_state_dict(state | {"weight_scale": scales.T})
    assert torch.equal(layer.dequantized_weight(), state["weight"].float() * scales.T)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["0.gate_up_proj", "gate_up_projs.0"])
def test_gpt_oss_stored_by_expert_warns_of_its_order(tmp_path, name):
    save_shards(tmp_path, {"model": (state := stored(f"{name}."))})
    (tmp_path / "config.json").write_text('{"model_type": "gpt_oss"}')
    with pytest.warns(UserWarning, match="may alternate.* pass interleaved=True"):
        Fp8Linear.from_safetensors(tmp_path, name)
    layer = Fp8Linear.from_safetensors(tmp_path, name, interleaved=True)
    assert torch.equal(layer.dequantized_weight()[:128], values(state, f"{name}.")[::2])


@pytest.mark.parametrize("name", ["input_rotation", "act_scales", "weight_mask", "lora_A"])
def test_a_tensor_that_is_left_out_of_its_layer_warns(tmp_path, name):
    save_shards(tmp_path, {"model": stored("a.") | {f"a.{name}": torch.ones(200)}})
    with pytest.warns(UserWarning, match=f"a.{name} is left out of the layer"):
        Fp8Linear.from_safetensors(tmp_path, "a")


@pytest.mark.parametrize("frozen", [False, True])
def test_a_layer_that_was_not_converted_does_not_drop_scales_unseen(frozen):
    model = nn.ModuleDict({name: nn.Linear(200, 256) for name in ("a", "router")})
    for _ in range(2):
        convert(model, frozen=frozen, where=lambda name: name != "router")
    with pytest.warns(fp8gemm.ScalingWarning, match="drops m.router.weight_scale_inv") as said:
        nn.ModuleDict({"m": copy.deepcopy(model)}).load_state_dict(
            stored("m.a.") | stored("m.router."), strict=False
        )
    assert len(said) == 1


def test_an_earlier_state_dict_stays_whole_when_another_format_is_loaded():
    layer, first = Fp8Linear(200, 256, frozen=True), stored()
    layer.load_state_dict(first)
    earlier = layer.state_dict()
    layer.load_state_dict(stored() | {"weight_scale_inv": torch.ones(256, 1)})
    layer.load_state_dict(earlier)
    assert torch.equal(layer.dequantized_weight(), values(first))


def test_a_master_weight_that_was_cast_to_fp8_does_not_drop_scales():
    layer, state = Fp8Linear(200, 256).to(E4M3), stored()
    with pytest.raises(fp8gemm.ArgumentError, match="freeze it before loading"):
        layer.load_state_dict(state, strict=False)
    with pytest.warns(fp8gemm.ScalingWarning, match="is FP8 but has no"):
        layer.freeze().load_state_dict(state)
    assert torch.equal(values(layer.state_dict()), values(state))


@pytest.mark.filterwarnings("error:freezing untied")
@pytest.mark.parametrize(("saved", "other"), [("embedding", "head"), ("head", "embedding")])
def test_loading_one_of_two_weights_that_freezing_untied(saved, other):
    tied = nn.ModuleDict({"embedding": nn.Embedding(256, 200), "head": nn.Linear(200, 256, False)})
    tied.head.weight = tied.embedding.weight
    convert(tied, frozen=True)
    model = nn.Sequential(copy.deepcopy(tied))
    model.load_state_dict(model.state_dict())
    with pytest.warns(UserWarning, match=rf"so 0\.{other}\.weight is not loaded with its twin"):
        model.load_state_dict({f"0.{saved}.weight": values(stored())}, strict=False)
    assert torch.equal(values(model[0][other].state_dict()), values(tied[other].state_dict()))


@pytest.mark.filterwarnings("error:freezing untied")
def test_a_layer_with_two_names_stays_tied():
    convert(model := nn.Sequential(*[nn.Linear(200, 256)] * 2), frozen=True)
    model.load_state_dict(state := stored("0."), strict=False)
    assert torch.equal(values(model[1].state_dict()), values(state, "0."))


def test_scales_of_other_blocks_than_the_configuration_states_warn(tmp_path):
    a = stored("a.", k=512)
    save_shards(tmp_path, {"model": a | {"a.weight": a["a.weight"][:, :256].contiguous()}})
    config = {"quantization_config": {"weight_block_size": [128, 128]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.warns(fp8gemm.ScalingWarning, match="blocks of 128x64, but config.json says 128x"):
        Fp8Linear.from_safetensors(tmp_path, "a")


def test_a_weight_that_another_library_has_quantised_is_refused():
    class Foreign(torch.Tensor):
        def dequantize(self):
            return self * 2

    model = nn.Sequential(nn.Linear(128, 16))
    model[0].weight = nn.Parameter(model[0].weight.detach().as_subclass(Foreign))
    with pytest.raises(fp8gemm.ArgumentError, match="of type Foreign, which another library has"):
        convert(model)


def test_tensorrts_name_for_scales_is_not_dropped(load):
    state = stored(dtype=torch.bfloat16)
    state["weights_scaling_factor"] = state.pop("weight_scale_inv")
    with pytest.raises(fp8gemm.ArgumentError, match="scaling_factor belongs to a quantised weight"):
        load(state, frozen=True)


@pytest.mark.parametrize("name", ["h.0.attn.c_proj", "h.0.crossattention.q_attn"])
@pytest.mark.parametrize("config", [{"model_type": "gpt2"}, {"decoder": {"model_type": "gpt2"}}])
def test_gpt2s_transposed_weights_are_refused(tmp_path, config, name):
    save_shards(tmp_path, {"model": {f"{name}.weight": torch.ones(128, 128)}})
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(fp8gemm.ArgumentError, match=r"is a Conv1D's.* its \.T as"):
        Fp8Linear.from_safetensors(tmp_path, name)


def test_a_frozen_layer_of_ragged_rows_goes_through_save_model(tmp_path):
    saved, loaded = (Fp8Linear(256, 200).freeze() for _ in range(2))
    save_model(saved, tmp_path / "model.safetensors")
    load_model(loaded, tmp_path / "model.safetensors")
    assert torch.equal(loaded.dequantized_weight(), saved.dequantized_weight())


@pytest.mark.parametrize(
    "read", [Fp8GroupedLinear.dequantized_weight, lambda x: fp8gemm.nn.moe_arguments(x, x)]
)
def test_reading_a_weight_that_awaits_its_scales_warns(read):
    layer = Fp8GroupedLinear(2, 128, 128, frozen=True)
    layer.load_state_dict({"weight": torch.ones(2, 128, 128, dtype=E4M3)}, strict=False)
    with pytest.warns(fp8gemm.ScalingWarning, match="got only one of its weight and"):
        read(layer)


def test_comfyuis_swizzled_scales_are_refused(load):
    state = stored() | {"comfy_quant": torch.tensor(list(b"{}")).byte()}
    del state["weight_scale_inv"]
    with pytest.raises(fp8gemm.ArgumentError, match="ComfyUI's swizzled order"):
        load(state | {"weight_scale": torch.full((256, 7), 127, dtype=torch.uint8)}, frozen=True)
    loaded = load(state | {"weight_scale": torch.full((2, 2), 2.0)}, frozen=True)
    assert torch.equal(values(loaded), 2 * state["weight"].float())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scaling", ["128x128", "tensor"])
def test_values_whose_scales_another_loader_dropped_warn(scaling):
    weight = torch.randn(256, 256) / 50
    data, scales = reference_quantize(weight, scaling, power_of_two=True)
    model = nn.Sequential(nn.Linear(256, 256, bias=False))
    model.load_state_dict({"0.weight": data, "0.weight_scale_inv": scales}, strict=False)
    with pytest.warns(fp8gemm.ScalingWarning, match="FP8 values that have lost their scales"):
        convert(model)
    with pytest.warns(fp8gemm.ScalingWarning, match="FP8 values that have lost their scales"):
        model.load_state_dict(model.state_dict())
    for plain in (
        weight,
        1000 * weight,
        weight.to(E4M3).float(),
        dequantize(data, scales, scaling),
    ):
        model.load_state_dict({"0.weight": plain.bfloat16()})


@pytest.mark.filterwarnings("error")
def test_a_layer_with_no_name_doubts_halves_that_it_did_not_save(tmp_path):
    layer, state = Fp8Linear(200, 704, frozen=True), stored(n=704)
    with pytest.warns(fp8gemm.ScalingWarning, match="would also fit gate and up halves"):
        layer.load_state_dict(state)
    for own in (layer, nn.ModuleDict({"gate_up_proj": layer})):
        own.load_state_dict(own.state_dict())
    save_shards(tmp_path, {"model": stored("o_proj.", n=704)})
    Fp8Linear.from_safetensors(tmp_path, "o_proj")


@pytest.mark.filterwarnings("error")
def test_a_square_projection_that_comes_alone_warns(tmp_path):
    weight, layer = torch.randn(2, 128, 128), Fp8GroupedLinear(2, 128, 128, bias=False)
    with pytest.warns(fp8gemm.ScalingWarning, match="but is square"):
        layer.load_state_dict({"down_proj": weight})
    layer.load_state_dict({"weight": weight.mT})
    assert torch.equal(layer.weight, weight.mT)
    pair = {"b.down_proj": weight, "b.gate_up_proj": torch.randn(2, 256, 128)}
    save_shards(tmp_path, {"model": pair | {"a.fc2": weight.clone()}})
    with pytest.warns(fp8gemm.ScalingWarning, match="but is square"):
        Fp8GroupedLinear.from_safetensors(tmp_path, "a.fc2")
    Fp8GroupedLinear.from_safetensors(tmp_path, "b.down_proj")
