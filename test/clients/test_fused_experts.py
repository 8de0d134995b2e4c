"""`convert` takes transformers' fused experts."""

import copy
import io

import pytest
import torch
import transformers
from accelerate.utils import set_module_tensor_to_device
from safetensors.torch import save_file
from tiny_models import BF16, SIZES, as_gpt_oss, plain_model
from torch import nn

import fp8gemm
from fp8gemm.nn import Fp8GroupedLinear, convert

# Four operands are rounded to E4M3, which costs each 2.6% of its norm. The first two count twice
# in a product of gate and up, or in a square, and a gradient has those of its own pass too.
OUTPUT_ERROR, GRADIENT_ERROR = 0.08, 0.1


def ungated():
    config = transformers.NemotronHConfig(
        hidden_size=SIZES["hidden_size"], moe_intermediate_size=128, n_routed_experts=3
    )
    experts = transformers.models.nemotron_h.modeling_nemotron_h.NemotronHExperts(config)
    for x in experts.parameters():
        x.data.normal_(std=0.06)
    return experts


def block(kind="experts", **changes):
    torch.manual_seed(0)
    experts = (
        ungated() if kind == "ungated" else plain_model(kind, **changes).model.layers[0].mlp.experts
    )
    experts.config._experts_implementation = "eager"
    return nn.ModuleDict({"experts": experts})


def tokens():
    weights, ids = torch.rand(12, 3).topk(2)
    return torch.randn(12, 256).requires_grad_(), ids, weights.requires_grad_()


def assert_near(ours, theirs, bound):
    assert (ours - theirs).norm() < bound * theirs.norm()


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("kind", ["experts", "gpt-oss", "ungated"])
def test_both_passes_follow_the_original(kind, frozen):
    twin, inputs, dy = block(kind), tokens(), torch.randn(12, 256)
    model = copy.deepcopy(twin)
    parameters = list(model.parameters())
    assert convert(model, frozen=frozen) == ["experts"]
    results = []
    for experts, own in ((model.experts, parameters), (twin.experts, twin.parameters())):
        y = experts(*inputs)
        results.append([y, *torch.autograd.grad(y, [*inputs[::2], *([] if frozen else own)], dy)])
    for ours, theirs in zip(*results, strict=True):
        assert_near(ours, theirs, GRADIENT_ERROR)
    with torch.no_grad():
        assert_near(model.experts(*inputs), results[1][0], OUTPUT_ERROR)


def test_a_whole_model_becomes_fp8(recwarn):
    model = plain_model("experts")
    assert "model.layers.0.mlp.experts" in convert(model, frozen=True)
    wide = [name for name, x in model.named_parameters() if x.numel() > 768 and x.itemsize > 1]
    assert wide == ["model.embed_tokens.weight"]
    assert not recwarn


@pytest.mark.parametrize("kind", ["experts", "gpt-oss"])
@torch.no_grad()
def test_frozen_experts_load_and_keep_their_values(kind):
    source, inputs = block(kind), tokens()
    plain = copy.deepcopy(source.state_dict())
    convert(source, frozen=True)
    expected = source.experts(*inputs)
    for state in (plain, source.state_dict()):
        model = block(kind)
        for x in model.parameters():
            x.zero_()
        convert(model, frozen=True)
        model.load_state_dict(state)
        assert torch.equal(model.experts(*inputs), expected)
    torch.save(model, file := io.BytesIO())
    pickled = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert torch.equal(pickled.experts(*inputs), expected)
    scales = model.to(BF16).experts.down_proj_scale_inv
    assert torch.equal(scales, source.experts.down_proj_scale_inv)


@torch.no_grad()
def test_frozen_experts_take_on_a_checkpoints_format():
    twin, inputs = block("gpt-oss"), tokens()
    model, state = copy.deepcopy(twin), twin.state_dict()
    for name in ("experts.gate_up_proj", "experts.down_proj"):
        tensors, values = as_gpt_oss(name, weight := state.pop(name))
        weight.copy_(values)
        state |= tensors
    convert(model)
    with pytest.raises(fp8gemm.ArgumentError, match="convert with frozen=True before loading"):
        model.load_state_dict(state, strict=False)
    convert(model := block("gpt-oss"), frozen=True)
    with pytest.raises(fp8gemm.ArgumentError, match="together, in one call"):
        model.load_state_dict({x: y for x, y in state.items() if "bias" not in x}, strict=False)
    model.load_state_dict(state)
    assert_near(model.experts(*inputs), twin.experts(*inputs), OUTPUT_ERROR)


@pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
@torch.no_grad()
def test_fp8_must_say_whether_gate_and_up_alternate(tmp_path):
    twin, inputs, name = block("gpt-oss"), tokens(), "experts.gate_up_proj"
    state = twin.state_dict()
    for key in (name, "experts.down_proj"):
        state[key], state[f"{key}_scale_inv"] = fp8gemm.quantize(state[key].mT, "128x128")
    convert(model := copy.deepcopy(twin), frozen=True)
    save_file({x: y.contiguous() for x, y in state.items()}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text('{"model_type": "gpt_oss"}')
    with pytest.raises(fp8gemm.ArgumentError, match="rows could alternate"):
        model.load_state_dict(state)
    with pytest.raises(fp8gemm.ArgumentError, match="rows could alternate"):
        Fp8GroupedLinear.from_safetensors(tmp_path, name)
    model.load_state_dict(state | {f"{name}_is_sorted": torch.tensor(False)})
    assert_near(model.experts(*inputs), twin.experts(*inputs), OUTPUT_ERROR)
    unsorted = {x: y.contiguous() for x, y in state.items()} | {
        f"{name}_is_sorted": torch.tensor(False)
    }
    save_file(unsorted, tmp_path / "model.safetensors")
    kept = Fp8GroupedLinear.from_safetensors(tmp_path, name, interleaved=False)
    assert torch.equal(kept.bias, state[f"{name}_bias"])
    told = Fp8GroupedLinear.from_safetensors(tmp_path, name, interleaved=True)
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    saved = Fp8GroupedLinear.from_safetensors(tmp_path, name)
    assert torch.equal(saved.dequantized_weight(), told.dequantized_weight())
    assert torch.equal(saved.bias, told.bias)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: {"experts.down_proj": x.to(torch.float8_e4m3fn)},
        lambda x: {"experts.down_proj": x.to(torch.int8)},
        lambda x: {"experts.down_proj.weight_scale": x[:, :1, :1]},
    ],
    ids=["fp8", "int8", "scales"],
)
def test_master_weights_take_no_part_of_a_quantised_one(change):
    convert(model := block())
    state = model.state_dict()
    with pytest.raises(fp8gemm.ArgumentError, match="down_proj is quantised"):
        model.load_state_dict(state | change(state["experts.down_proj"]), strict=False)


@torch.no_grad()
def test_unusual_blocks_reach_the_kernel():
    model, inputs = block(), tokens()
    convert(model, frozen=True)
    expected, state = model.experts(*inputs), model.state_dict()
    halved = {x: y.repeat_interleave(2, 1) for x, y in state.items() if "scale" in x}
    model.load_state_dict(state | halved)
    assert model.experts.down_proj_scale_inv.shape == (3, 4, 1)
    assert_near(model.experts(*inputs), expected, 1e-6)


def subclass(experts):
    experts.__class__ = type("Own", (type(experts),), {"forward": lambda *_: None})


def decorated_subclass(experts):
    forward = torch.autocast("cpu")(lambda *_: None)
    experts.__class__ = type("Own", (type(experts),), {"forward": forward})


@pytest.mark.parametrize(
    ("alter", "reason"),
    [
        (lambda x: setattr(x, "_apply_gate", lambda h: h[:, :114].relu()), "an activation that"),
        (lambda x: setattr(x, "has_post_expert_norm", True), "a norm after each expert"),
        (lambda x: setattr(x, "act_fn", nn.PReLU()), "other tensors"),
        (lambda x: setattr(x, "_is_expert_parallel", True), "sharded experts"),
        (lambda x: setattr(x, "forward", abs), "a forward of its own"),
        (subclass, "a forward of its own"),
        (decorated_subclass, "a forward of its own"),
        (lambda x: x.to(torch.float8_e4m3fn), "quantised already"),
        (lambda x: setattr(x.gate_up_proj, "data", torch.ones(9999, 2, 2)), r"more than \d+"),
    ],
)
def test_other_experts_are_left_with_a_reason(alter, reason):
    model = block()
    alter(model.experts)
    with pytest.warns(UserWarning, match=rf"convert left 'experts' \({reason}"):
        assert convert(model, frozen=True) == []


@torch.no_grad()
def test_freezing_leaves_the_original_as_it_was():
    model, inputs = block("gpt-oss"), tokens()
    original = model.experts
    expected = original(*inputs)
    convert(model, frozen=True)
    assert torch.equal(original(*inputs), expected)
    assert model.experts.down_proj_bias is original.down_proj_bias
    assert model.experts.gate_up_proj_bias is original.gate_up_proj_bias


@torch.no_grad()
def test_biases_that_are_saved_alone_fit_frozen_and_plain_experts():
    twin, inputs = block("gpt-oss"), tokens()
    convert(trained := copy.deepcopy(twin), frozen=True)
    convert(frozen := copy.deepcopy(twin), frozen=True)
    trained.experts.gate_up_proj_bias.normal_()
    biases = {name: x for name, x in trained.state_dict().items() if name.endswith("bias")}
    for model in (frozen, twin):
        model.load_state_dict(biases, strict=False)
        assert_near(trained.experts(*inputs), model.experts(*inputs), OUTPUT_ERROR)


@pytest.mark.parametrize("inner", [96, 352])
@torch.no_grad()
def test_experts_whose_halves_end_inside_a_block_load_their_own_state(inner):
    model, inputs = block(moe_intermediate_size=inner), tokens()
    convert(model, frozen=True)
    expected = model.experts(*inputs)
    model.load_state_dict(model.state_dict())
    assert model.experts.gate_up_proj_scale_inv.shape[1] == 2 * inner // 32
    assert_near(model.experts(*inputs), expected, 1e-6)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("absent", [-1, 3])
def test_an_id_of_no_expert_adds_nothing_to_a_pass_that_learns(frozen, absent):
    convert(model := block(), frozen=frozen)
    x, ids, weights = tokens()
    expected = model.experts(x, ids[:, :1], weights[:, :1])
    ids[:, 1], weights.data[:, 1] = absent, torch.nan
    assert torch.equal(model.experts(x, ids, weights), expected)


def test_fp16_does_not_overflow_before_the_routing_weights():
    twin, (x, ids, weights) = block(), tokens()
    convert(model := copy.deepcopy(twin))
    x, weights = x * 1000, weights / 1000
    assert twin.experts(x, ids, torch.ones(12, 2)).max() > torch.finfo(torch.float16).max
    assert_near(model.experts(x.half(), ids, weights), twin.experts(x, ids, weights), OUTPUT_ERROR)


@torch.no_grad()
def test_a_plain_weight_from_accelerate_warns():
    plain = block().state_dict()["experts.down_proj"]
    convert(model := block(), frozen=True)
    set_module_tensor_to_device(model, "experts.down_proj", "cpu", value=plain)
    with pytest.warns(fp8gemm.ScalingWarning, match="got only one of its weight and"):
        model.experts(*tokens())


@torch.no_grad()
def test_mxfp4_blocks_keep_the_order_of_experts_that_do_not_interleave():
    twin, inputs = block(), tokens()
    convert(model := copy.deepcopy(twin), frozen=True)
    state = {}
    for name, weight in twin.state_dict().items():
        tensors, values = as_gpt_oss(name, weight.mT)
        weight.copy_(values.mT)
        state |= tensors
    model.load_state_dict(state)
    assert_near(model.experts(*inputs), twin.experts(*inputs), OUTPUT_ERROR)


@torch.no_grad()
def test_experts_that_another_loader_has_mismatched_warn():
    master, inputs = block(), tokens()
    convert(frozen := copy.deepcopy(master), frozen=True)
    plain = master.experts.down_proj.clone()
    master.load_state_dict(frozen.state_dict(), strict=False)
    convert(master)
    with pytest.warns(fp8gemm.ScalingWarning, match="down_proj looks like FP8 values that have"):
        master.experts(*inputs)
    frozen.state_dict()["experts.down_proj"].data.copy_(plain)
    with pytest.warns(fp8gemm.ScalingWarning, match="looks like a plain one that was cast to FP8"):
        frozen.experts(*inputs)


@pytest.mark.parametrize("kind", ["experts", "gpt-oss"])
def test_experts_that_were_exported_for_inference_have_gradients(kind):
    convert(model := block(kind), frozen=True)
    inputs = tokens()
    with torch.no_grad():
        exported = torch.export.export(model.experts, inputs).module()
        assert torch.equal(exported(*inputs), model.experts(*inputs))
    ours, eager = (
        torch.autograd.grad(x(*inputs).sum(), inputs[::2]) for x in (exported, model.experts)
    )
    assert all(map(torch.equal, ours, eager))


@pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
def test_a_square_projection_of_a_model_that_stores_it_transposed():
    model = block("gpt-oss", intermediate_size=SIZES["hidden_size"])
    plain = copy.deepcopy(model.state_dict())
    convert(model, frozen=True)
    own = copy.deepcopy(model.state_dict())
    calibrated = plain | {"experts.down_proj_input_scale": torch.tensor(0.1)}
    for state in (own, calibrated):
        model.load_state_dict(state)
        assert torch.equal(model.state_dict()["experts.down_proj"], own["experts.down_proj"])
    quantised = {name: x for name, x in own.items() if "down_proj" in name}
    with pytest.warns(fp8gemm.ScalingWarning, match=r"down_proj is read as \[G, N, K\], but is sq"):
        model.load_state_dict(plain | quantised)
    stored = {name: x.mT if x.ndim == 3 else x for name, x in own.items()}
    with pytest.raises(fp8gemm.ArgumentError, match=r"transpose each .* even if it is square"):
        model.load_state_dict(stored)
