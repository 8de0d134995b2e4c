"""PEFT's adapters over the layers."""

import copy

import pytest
import torch
from peft import LoraConfig, PeftModel, RoadConfig, get_peft_model
from tiny_models import in_blocks, in_mxfp4, in_rows, plain_model
from torch import nn

import fp8gemm
from fp8gemm.nn import Fp8Linear, convert

STORES = [in_blocks, in_rows, in_mxfp4]


def frozen_and_twin(store):
    torch.manual_seed(0)
    tensors, values = store("0.weight", torch.randn(128, 256) / 16)
    model = nn.Sequential(Fp8Linear(256, 128, bias=False, frozen=True))
    twin = nn.Sequential(nn.Linear(256, 128, bias=False))
    model.load_state_dict(tensors)
    twin.load_state_dict({"0.weight": values})
    return model, twin


def adapted(model, **options):
    torch.manual_seed(1)
    options = {"init_lora_weights": False} | options
    return get_peft_model(model, LoraConfig(target_modules=["0"], **options))


def results(model, x, dy):
    y = model(x)
    return y, *torch.autograd.grad(y, [x, *(p for p in model.parameters() if p.requires_grad)], dy)


@pytest.mark.parametrize("store", STORES)
def test_lora_learns_over_a_frozen_layer(store):
    model, twin = map(adapted, frozen_and_twin(store))
    x, dy = torch.randn(8, 256, requires_grad=True), torch.randn(8, 128)
    ours, theirs = results(model, x, dy), results(twin, x, dy)
    for actual, expected in zip(ours[:2], theirs[:2], strict=True):
        assert (actual - expected).norm() < 0.045 * expected.norm()
    # The adapter itself is never rounded.
    assert len(ours) == 4
    torch.testing.assert_close(ours[2:], theirs[2:], rtol=0, atol=0)


@pytest.mark.parametrize("store", [in_blocks, in_mxfp4])
@pytest.mark.parametrize(
    "use",
    [
        lambda model: adapted(model).merge_and_unload(),
        lambda model: adapted(model).merge_and_unload(safe_merge=True),
        lambda model: adapted(model, use_dora=True),
        lambda model: get_peft_model(model, RoadConfig(target_modules=["0"])).merge_and_unload(),
    ],
    ids=["merge", "safe merge", "dora", "rotation"],
)
def test_what_computes_with_a_frozen_weight_is_refused(store, use):
    with pytest.raises(fp8gemm.ArgumentError, match="merge an adapter after convert"):
        use(frozen_and_twin(store)[0])


def test_an_adapter_merges_into_a_master_weight():
    _, twin = frozen_and_twin(in_blocks)
    convert(model := copy.deepcopy(twin))
    ours, theirs = (adapted(x).merge_and_unload()[0] for x in (model, twin))
    assert type(ours) is Fp8Linear
    assert torch.equal(ours.weight, theirs.weight)


@pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
def test_an_adapter_that_saves_a_frozen_head_merges_as_advised(tmp_path):
    """PEFT saves the weight of an adapted lm_head too, and so its FP8 values and scales."""
    convert(frozen := plain_model("dense"), frozen=True)
    config = LoraConfig(target_modules=["lm_head"], init_lora_weights=False)
    trained = get_peft_model(frozen, config)
    head = trained.lm_head
    expected = head.base_layer.dequantized_weight() + head.get_delta_weight("default")
    with pytest.warns(UserWarning, match="save_embedding_layers"):
        trained.save_pretrained(tmp_path)
    convert(model := plain_model("dense"))
    merged = PeftModel.from_pretrained(model, tmp_path).merge_and_unload()
    torch.testing.assert_close(merged.lm_head.weight, expected)


@pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")
def test_transformers_saves_an_adapter_without_a_warning(tmp_path):
    convert(model := plain_model("dense"), frozen=True)
    model.add_adapter(LoraConfig(target_modules=["q_proj"]))
    model.save_pretrained(tmp_path)
    assert [x.name for x in tmp_path.glob("*.safetensors")] == ["adapter_model.safetensors"]
