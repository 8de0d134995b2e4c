"""A frozen weight is never run with another's scales without a word."""

import copy
import warnings

import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import save_file
from torch import nn

import fp8gemm
from fp8gemm.nn import Fp8Linear, convert

pytestmark = pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
STALE = {"expected_warning": fp8gemm.ScalingWarning, "match": "got only one of its weight and"}


def frozen_model(device):
    convert(model := nn.Sequential(nn.Linear(128, 16, bias=False, device=device)), frozen=True)
    return model


def replace_weight(layer, weight):
    """As accelerate does."""
    layer._parameters["weight"] = nn.Parameter(weight, requires_grad=False)


def tie_weight(layer, weight):
    layer.weight = Fp8Linear(128, 16, device=weight.device).freeze().weight


def load_weight(layer, weight):
    layer.load_state_dict({"weight": weight}, strict=False)


def load_scales(layer, _):
    layer.load_state_dict({"weight_scale_inv": torch.ones(1, 1)}, strict=False)


def copy_weight(layer, weight):
    layer.weight.data.copy_(weight)


def copy_into_state(layer, weight):
    """As nanoGPT loads a checkpoint."""
    layer.state_dict()["weight"].copy_(weight.bfloat16())


def set_data(layer, weight):
    layer.weight.data = weight


LOADS = replace_weight, tie_weight, load_weight, load_scales, copy_weight, copy_into_state, set_data


@pytest.mark.parametrize("load", LOADS)
@pytest.mark.parametrize("origin", ["converted", "copied", "meta"])
def test_half_of_a_new_pair_warns(device, origin, load):
    model = frozen_model("meta" if origin == "meta" else device)
    model = copy.deepcopy(model) if origin == "copied" else model
    model = model.to_empty(device=device) if origin == "meta" else model
    x, weight = torch.full((2, 128), 7.0, device=device), torch.full((16, 128), 3.5, device=device)
    # `to_empty` may have left these very values.
    weight = weight if model[0].weight.view(torch.int8)[0, 0] < 0 else -weight
    with warnings.catch_warnings():
        # Or values that look like anything.
        warnings.filterwarnings("ignore", "a frozen layer's weight looks like")
        model(x)
    load(model[0], weight.to(torch.float8_e4m3fn))
    with pytest.warns(**STALE):
        model.to(device)(x)
    model[0].load_state_dict(
        {"weight": weight.to(torch.float8_e4m3fn), "weight_scale_inv": torch.ones(1, 1)}
    )
    assert torch.equal(model(x), x @ weight.T)


@pytest.mark.parametrize("rows", [slice(8), list(range(15, -1, -1))], ids=["pruned", "reordered"])
def test_rearranging_a_weight_without_its_scales_warns(device, rows):
    model, x = frozen_model(device), torch.ones(2, 128, device=device)
    weight = model[0].weight
    weight.data = weight.data.clone()
    model(x)
    weight.data = weight.data[rows]
    model[0].out_features = len(weight)
    with pytest.warns(**STALE):
        model(x)


def test_compiling_or_copying_half_of_a_pair_warns(device, compile_):
    model = frozen_model(device)
    copy_into_state(model[0], torch.ones(16, 128, device=device))
    with pytest.warns(**STALE):
        compile_(model, fullgraph=True)(torch.ones(2, 128, device=device))
    with pytest.warns(**STALE):
        copy.deepcopy(model)


@pytest.mark.parametrize("through", [torch.Tensor.detach, lambda x: x.data], ids=["detach", "data"])
@pytest.mark.parametrize("step", [1, -1], ids=["weight first", "scales first"])
def test_a_loader_may_copy_both(device, through, step):
    model, other = frozen_model(device), frozen_model(device)
    x = torch.randn(2, 128, device=device)
    # The second time, neither changes.
    for _ in range(2):
        for name, value in list(other.state_dict().items())[::step]:
            through(model.get_parameter(name)).copy_(value)
        assert torch.equal(model(x), other(x))


def test_a_new_weight_may_come_with_the_same_scales(device):
    model, x = frozen_model(device), torch.randn(2, 128, device=device)
    before, (weight, scales) = model(x), model.state_dict().values()
    weight.copy_(-weight.float())
    scales.copy_(scales.clone())
    assert torch.equal(model(x), -before)


def test_a_layer_may_be_frozen_under_inference_mode(device):
    with torch.inference_mode():
        convert(model := nn.Sequential(nn.Linear(128, 16, device=device)))
        expected = model(x := torch.randn(2, 128, device=device))
        model[0].freeze()
        assert torch.equal(model(x), expected)
        copy_into_state(model[0], torch.ones(16, 128, device=device))
        with pytest.warns(**STALE):
            model(x)


def test_a_hook_may_offload_a_frozen_weight(device):
    convert(model := nn.Sequential(nn.Linear(128, 16, device=device)), frozen=True)
    model[0].register_forward_hook(lambda layer, *_: replace_weight(layer, layer.weight.to("meta")))
    model(torch.ones(2, 128, device=device))
    assert model[0].weight.is_meta


def test_saving_half_of_a_pair_warns(device):
    model = frozen_model(device)
    copy_into_state(model[0], torch.ones(16, 128, device=device))
    with pytest.warns(**STALE):
        model.state_dict()


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_loading_the_layers_own_scales_beside_a_new_weight_warns(device, tmp_path):
    model, x = frozen_model(device), torch.randn(2, 128, device=device)
    before, state = model(x), model.state_dict()
    model.load_state_dict(state)
    assert torch.equal(model(x), before)
    dcp.save({"0.weight": torch.randn(16, 128)}, checkpoint_id=tmp_path)
    partial = dcp.DefaultLoadPlanner(allow_partial_load=True)
    dcp.load(state, checkpoint_id=tmp_path, planner=partial)
    with pytest.warns(**STALE):
        model.load_state_dict(state)


@pytest.mark.parametrize("frozen", [False, True])
def test_converting_a_layer_that_was_built_from_frozen_weights_warns(device, frozen):
    fused = nn.Linear(128, 32, bias=False, device=device)
    halves = [frozen_model(device).state_dict()["0.weight"] for _ in range(2)]
    fused.weight = nn.Parameter(torch.cat(halves), requires_grad=False)
    with pytest.warns(fp8gemm.ScalingWarning, match="is FP8 but has no weight_scale_inv"):
        convert(nn.Sequential(fused), frozen=frozen)


def test_so_does_freezing_one(device):
    layer = Fp8Linear(128, 16, device=device)
    replace_weight(layer, frozen_model(device)[0].weight)
    with pytest.warns(fp8gemm.ScalingWarning, match="is FP8 but has no weight_scale_inv"):
        layer.freeze()


@pytest.mark.parametrize("compiled", [False, True])
def test_fp8_values_that_are_written_into_a_master_weight_warn(device, compile_, compiled):
    convert(model := nn.Sequential(nn.Linear(128, 16, bias=False, device=device)))
    model[0].weight.data.copy_(frozen_model(device).state_dict()["0.weight"])
    with pytest.warns(fp8gemm.ScalingWarning, match="FP8 values that have lost their scales"):
        (compile_(model) if compiled else model)(torch.ones(2, 128, device=device))


def test_a_plain_weight_that_was_cast_where_no_version_shows_it_warns(device):
    layer = Fp8Linear(128, 16, device=device).freeze()
    x, cast = torch.ones(2, 128, device=device), "looks like a plain one that was cast to FP8"
    layer.weight.data.copy_(torch.randn(16, 128) / 50)
    with pytest.warns(fp8gemm.ScalingWarning, match=cast):
        layer(x)
    # As accelerate does.
    for name, old in list(layer.named_parameters()):
        layer._parameters[name] = nn.Parameter(old.detach().clone(), requires_grad=False)
    with pytest.warns(fp8gemm.ScalingWarning, match=cast):
        layer(x)


def test_a_changed_weight_beside_a_copy_of_the_layers_scales_warns(device):
    convert(model := nn.Sequential(nn.Linear(256, 256, bias=False, device=device)), frozen=True)
    model.load_state_dict(state := copy.deepcopy(model.state_dict()))
    state["0.weight"].view(torch.uint8)[1, 1] ^= 0x80
    with pytest.warns(**STALE):
        model.load_state_dict(state)


def test_a_shard_that_ends_inside_a_block_warns(device):
    layer = Fp8Linear(128, 704, bias=False, device=device).freeze()
    x = torch.randn(2, 128, device=device)
    whole, weight, scales = layer(x), layer.weight.data, layer.weight_scale_inv.data

    def cut(rows, blocks):
        return torch.func.functional_call(layer, {"weight": rows, "weight_scale_inv": blocks}, x)

    assert torch.equal(cut(weight[128:384], scales[1:3]), whole[:, 128:384])
    with pytest.warns(fp8gemm.ScalingWarning, match="cut to 352 rows, which end inside a block"):
        cut(weight.chunk(2)[1], scales.chunk(2)[1])


def test_memory_that_held_the_scales_is_not_taken_for_old_ones(tmp_path, monkeypatch):
    state = Fp8Linear(256, 256, bias=False).freeze().state_dict()
    save_file(state, tmp_path / "a.safetensors")

    def reusing(x, **keywords):
        same = (y for y in state.values() if y.shape == x.shape and x.itemsize == 4)
        return next(same, torch.zeros(x.shape, dtype=x.dtype)).clone().view(x.dtype)

    monkeypatch.setattr(torch, "empty_like", reusing)
    layer = Fp8Linear.from_safetensors(tmp_path)
    assert torch.equal(layer.weight_scale_inv, state["weight_scale_inv"])


@pytest.mark.gpu
@pytest.mark.filterwarnings("error:a layer that has run")
def test_another_format_warns_that_graphs_are_stale(device):
    layer = Fp8Linear(256, 16, bias=False, device=device).freeze()
    layer(torch.ones(2, 256, device=device))
    layer.load_state_dict({"weight": torch.randn(16, 256)})
    data, scales = fp8gemm.quantize(torch.randn(16, 256, device=device), "row")
    with pytest.warns(UserWarning, match="capture any CUDA graph that holds it again"):
        layer.load_state_dict({"weight": data, "weight_scale_inv": scales})


@pytest.mark.gpu
@pytest.mark.filterwarnings("error:a layer that has run")
def test_so_do_freezing_and_widening(device):
    x, master = torch.ones(2, 256, device=device), Fp8Linear(256, 64, bias=False, device=device)
    narrow = copy.deepcopy(master).freeze()
    data, scales = fp8gemm.quantize(master.weight.detach(), "32x32")
    narrow.load_state_dict({"weight": data, "weight_scale_inv": scales})
    for layer, change in ((master, master.freeze), (narrow, narrow.widen_blocks)):
        layer(x)
        with pytest.warns(UserWarning, match="capture any CUDA graph that holds it again"):
            change()
        change()
