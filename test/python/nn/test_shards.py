"""Which of a checkpoint's files each tensor is read from."""

import pytest
import torch
from safetensors.torch import save_file, save_model
from stored_samples import save_shards, stored, values
from torch import nn

import fp8gemm
from fp8gemm.nn import Fp8GroupedLinear, Fp8Linear
from fp8gemm.nn._safetensors import check_copies_agree


def test_experts_are_joined_and_stacked_across_shards(tmp_path):
    state = {}
    for expert in range(3):
        state |= stored(f"experts.{expert}.gate.") | stored(f"experts.{expert}.up.")
    for shard in range(2):
        save_file(dict(list(state.items())[shard::2]), tmp_path / f"{shard}.safetensors")
    layer = Fp8GroupedLinear.from_safetensors(
        tmp_path, "experts.{}.gate", "experts.{}.up", experts=range(1, 3)
    )
    assert (layer.groups, layer.out_features, layer.in_features) == (2, 512, 200)
    gate, up = values(layer.state_dict())[1].chunk(2)
    assert torch.equal(gate, values(state, "experts.2.gate."))
    assert torch.equal(up, values(state, "experts.2.up."))

    save_file(layer.state_dict(), path := tmp_path / "stacked")
    assert torch.equal(Fp8GroupedLinear.from_safetensors(path).bias, layer.bias)


@pytest.mark.parametrize("stale", ["1", "3"])
@pytest.mark.parametrize("name", ["", "model.safetensors.index.json"])
def test_the_index_says_which_copy_counts(tmp_path, stale, name):
    new = stored("a.")
    plain = {"b.weight": values(stored())}
    shards = {"2": new | plain, stale: stored("a.") | stored("b.") | stored("c.")}
    index = dict.fromkeys(new | plain, "2") | dict.fromkeys(stored("c."), stale)
    save_shards(tmp_path, shards, index | {"d.weight": "not downloaded"})
    a, b = (Fp8Linear.from_safetensors(tmp_path / name, layer) for layer in "ab")
    assert torch.equal(values(a.state_dict()), values(new, "a."))
    assert torch.equal(a.bias, new["a.bias"])
    assert torch.equal(values(b.state_dict()), plain["b.weight"])
    assert b.bias is None


def test_what_the_index_omits_is_still_found(tmp_path):
    a, b = stored("a."), stored("b.")
    save_shards(tmp_path, {"1": a, "extra": b}, {"a.weight": "1"})
    layer = Fp8Linear.from_safetensors(tmp_path, "a")
    assert torch.equal(values(layer.state_dict()), values(a, "a."))
    with pytest.warns(UserWarning, match=r"omits b\.weight, so it is read from .*extra"):
        layer = Fp8Linear.from_safetensors(tmp_path, "b")
    assert torch.equal(values(layer.state_dict()), values(b, "b."))


def test_a_layer_goes_on_in_the_next_shard(tmp_path):
    a, stale = stored("a."), stored("a.")
    rest = {key: x for key, x in a.items() if key != "a.weight"}
    shards = {"1": {"a.weight": a["a.weight"]}, "2": rest, "model": stale}
    save_shards(tmp_path, shards, {"a.weight": "1"} | dict.fromkeys(rest, "2"))
    for name, state in (("1", a), ("model", stale)):
        layer = Fp8Linear.from_safetensors(tmp_path / f"{name}.safetensors", "a")
        assert torch.equal(values(layer.state_dict()), values(state, "a."))
        assert torch.equal(layer.bias, state["a.bias"])


@pytest.mark.parametrize("variant", ["", ".fp16"])
def test_an_unsharded_file_beside_an_index(tmp_path, variant):
    def bias(name, layer):
        return Fp8Linear.from_safetensors(tmp_path / name, layer).bias

    same = stored("a.")
    whole, shard = same | stored("b."), same | stored("b.")
    save_shards(tmp_path, {f"model{variant}": whole, "1": shard}, dict.fromkeys(shard, "1"))
    index = f"model.safetensors.index{variant}.json"
    (tmp_path / "model.safetensors.index.json").rename(tmp_path / index)
    assert torch.equal(bias("", "a"), same["a.bias"])
    with pytest.raises(fp8gemm.ArgumentError, match=r"differs between .* and .*model\."):
        bias("", "b")
    assert torch.equal(bias(f"model{variant}.safetensors", "b"), whole["b.bias"])
    assert torch.equal(bias(index, "b"), shard["b.bias"])
    # Transformers deletes old shards when it saves, but leaves their index.
    (tmp_path / "1.safetensors").unlink()
    assert torch.equal(bias("", "b"), whole["b.bias"])


def test_what_the_index_omits_is_found_in_another_shard(tmp_path):
    a, b = stored("a."), stored("b.")
    weight = {"a.weight": a.pop("a.weight")}
    index = {"a.weight": "1", "c.weight": "2 not downloaded"} | dict.fromkeys(b, "3")
    save_shards(tmp_path, {"1": weight, "3": a | b}, index)
    layer = Fp8Linear.from_safetensors(tmp_path, "a")
    assert torch.equal(values(layer.state_dict()), values(a | weight, "a."))
    assert torch.equal(layer.bias, a["a.bias"])


def test_the_configuration_may_name_the_file(tmp_path):
    stale, new = stored("a."), stored("a.")
    save_shards(tmp_path, {"1": stale, "tuned": new}, dict.fromkeys(stale, "1"))
    (tmp_path / "config.json").write_text('{"transformers_weights": "tuned.safetensors"}')
    assert torch.equal(Fp8Linear.from_safetensors(tmp_path, "a").bias, new["a.bias"])


def test_without_an_index_copies_must_agree(tmp_path):
    a = stored("a.")
    save_shards(tmp_path, {"1": a | stored("b."), "2": a | stored("b.")})
    assert torch.equal(Fp8Linear.from_safetensors(tmp_path, "a").bias, a["a.bias"])
    with pytest.raises(fp8gemm.ArgumentError, match=r"b\.\w+ differs between .*1\.safet.* and "):
        Fp8Linear.from_safetensors(tmp_path, "b")


def test_an_index_that_does_not_fit_its_shards(tmp_path):
    index = {"a.weight": "2", "b.weight": "3"}
    save_shards(tmp_path, {"1": stored("a.") | stored("b."), "2": stored("c.")}, index)
    with pytest.raises(fp8gemm.ArgumentError, match=r"puts a\.weight in .*2\.safetensors, which"):
        Fp8Linear.from_safetensors(tmp_path, "a")
    with pytest.raises(FileNotFoundError, match=r"3\.safetensors"):
        Fp8Linear.from_safetensors(tmp_path, "b")
    (tmp_path / "model.safetensors.index.json").write_text("[]")
    with pytest.raises(fp8gemm.ArgumentError, match=r"index\.json is damaged"):
        Fp8Linear.from_safetensors(tmp_path, "c")


def test_numbered_shards_need_no_index(tmp_path):
    a = stored("a.")
    first = {key: x for key, x in a.items() if key != "a.bias"}
    save_shards(tmp_path, {"m-01-of-02": first, "m-02-of-02": {"a.bias": a["a.bias"]}})
    layer = Fp8Linear.from_safetensors(tmp_path / "m-01-of-02.safetensors", "a")
    assert torch.equal(layer.bias, a["a.bias"])


def test_a_sharded_variant_does_not_override_the_default_file(tmp_path):
    shards = {"model": stored("a."), "model.ema-1": stored("a.")}
    save_shards(tmp_path, shards, dict.fromkeys(stored("a."), "model.ema-1"))
    index = tmp_path / "model.safetensors.index.json"
    index.rename(index.with_suffix(".ema.json"))
    with pytest.raises(fp8gemm.ArgumentError, match="differs between"):
        Fp8Linear.from_safetensors(tmp_path, "a")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", ["", "model-00001-of-00002.safetensors"])
def test_missing_shards_with_no_index_warn(tmp_path, path):
    state = stored("a.")
    del state["a.bias"]
    save_shards(tmp_path, {"model-00001-of-00002": state})
    with pytest.warns(UserWarning, match="lacks some shards and their index"):
        Fp8Linear.from_safetensors(tmp_path / path, "a")
    save_shards(tmp_path, {}, dict.fromkeys(state, "model-00001-of-00002"))
    assert Fp8Linear.from_safetensors(tmp_path / path, "a").bias is None


def test_naming_a_shard_whose_copy_is_stale_warns(tmp_path):
    old, other = stored("a."), stored("b.")
    index = dict.fromkeys(old, "2") | dict.fromkeys(other, "1")
    save_shards(tmp_path, {"1": old | other, "2": stored("a.")}, index)
    with pytest.warns(
        UserWarning, match=r"may be stale, since the checkpoint has it in .*2\.safet"
    ):
        layer = Fp8Linear.from_safetensors(tmp_path / "1.safetensors", "a")
    assert torch.equal(layer.bias, old["a.bias"])


def test_an_index_of_another_name_does_not_override_the_default_file(tmp_path):
    save_shards(
        tmp_path, {"1": (old := stored("a.")), "model": stored("a.")}, dict.fromkeys(old, "1")
    )
    (tmp_path / "model.safetensors.index.json").rename(tmp_path / "other.safetensors.index.json")
    with pytest.raises(fp8gemm.ArgumentError, match="differs between"):
        Fp8Linear.from_safetensors(tmp_path, "a")


def test_a_variants_index_whose_shards_are_gone_is_ignored(tmp_path):
    save_shards(tmp_path, {}, dict.fromkeys(state := stored("a."), "gone"))
    (index := tmp_path / "model.safetensors.index.json").rename(index.with_suffix(".fp16.json"))
    save_shards(tmp_path, {"1": state}, dict.fromkeys(state, "1"))
    assert torch.equal(Fp8Linear.from_safetensors(tmp_path, "a").bias, state["a.bias"])


def test_a_tied_bias_is_found_under_its_other_name(tmp_path):
    """As in RoBERTa's head."""
    head = nn.ModuleDict({"decoder": nn.Linear(128, 16)})
    head.bias = head.decoder.bias
    save_model(head, tmp_path / "model.safetensors")
    assert torch.equal(Fp8Linear.from_safetensors(tmp_path, "decoder").bias, head.bias)


def test_the_index_may_lie_above_the_shard_that_is_named(tmp_path):
    a = stored("a.")
    bias = {"a.bias": a.pop("a.bias")}
    (tmp_path / "parts").mkdir()
    index = dict.fromkeys(a, "parts/1") | {"a.bias": "parts/2"}
    save_shards(tmp_path, {"parts/1": a, "parts/2": bias}, index)
    layer = Fp8Linear.from_safetensors(tmp_path / "parts/1.safetensors", "a")
    assert torch.equal(layer.bias, bias["a.bias"])


def test_a_dot_in_a_files_name_does_not_hide_its_index(tmp_path):
    new = stored("a.")
    save_shards(tmp_path, {"qwen2.5": stored("a."), "1": new}, dict.fromkeys(new, "1"))
    (tmp_path / "model.safetensors.index.json").rename(tmp_path / "qwen2.5.safetensors.index.json")
    with pytest.raises(fp8gemm.ArgumentError, match="differs between"):
        check_copies_agree([tmp_path / "qwen2.5.safetensors"])
