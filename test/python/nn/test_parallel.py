"""The layers under PyTorch's tensor parallelism and FSDP2, on gloo."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from stored_samples import BF16, sample_of, sevens
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.distributed.tensor.placement_types import _StridedShard

import fp8gemm
from fp8gemm.nn import Fp8Linear, convert

pytestmark = pytest.mark.emulator


@pytest.fixture
def mesh(device, monkeypatch, tmp_path):
    """This process alone."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = dist.FileStore(str(tmp_path / "store"), 1)
    dist.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield dist.init_device_mesh("cpu", (1,))
    dist.destroy_process_group()


def run_on_two_ranks(tmp_path, *checks):
    folder = Path(__file__).parent
    paths = os.pathsep.join(map(str, (folder.parent, Path(fp8gemm.__file__).parents[1])))
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": paths}
    script, store = folder / "two_ranks.py", tmp_path / "store"
    ranks = [
        subprocess.Popen([sys.executable, script, rank, store, *checks], env=environment)
        for rank in "01"
    ]
    assert [rank.wait() for rank in ranks] == [0, 0]


def test_two_ranks(device, tmp_path):
    cuts = "either_order", "formats_in_parallel", "cuts_that_scales_cannot_follow"
    run_on_two_ranks(tmp_path, *cuts, "reading_a_shard", "mixed_precision")


@pytest.mark.skipif(torch.__version__ < "2.12", reason="this FSDP2 refuses integer parameters")
def test_fsdp_over_four_bits(device, tmp_path):
    run_on_two_ranks(tmp_path, "mixed_precision_over_four_bits")


def test_a_parallel_model_compiles(device, mesh, compile_):
    model, x = nn.Sequential(nn.Linear(128, 256), nn.Linear(256, 128)), torch.randn(4, 128)
    convert(model)
    model[1].freeze()
    expected = model(x)
    plan = {"0": ColwiseParallel(), "1": RowwiseParallel()}
    parallelize_module(model, mesh, plan, src_data_rank=None)
    assert torch.equal(compile_(model)(x), expected)


def test_a_sharded_layer_loads_its_own_state(device, mesh):
    sample, x = sample_of("blocks"), sevens(device, 3, 256).to(BF16)
    source, layer = (Fp8Linear(256, 160, bias=False, frozen=True) for _ in range(2))
    source.load_state_dict(sample.tensors)
    for module in (source, layer):
        fully_shard(module, mesh=mesh, mp_policy=MixedPrecisionPolicy(param_dtype=BF16))
    layer.load_state_dict(source.state_dict())
    assert type(layer.state_dict()["weight"].to_local()) is torch.Tensor
    assert torch.equal(layer(x), (x.float() @ sample.values.T).to(BF16))


def test_a_sharded_layer_keeps_its_format(mesh):
    layer = fully_shard(Fp8Linear(256, 160, bias=False, frozen=True), mesh=mesh)
    with pytest.raises(fp8gemm.ArgumentError, match="load its format before sharding"):
        layer.load_state_dict(sample_of("mxfp4 packed").tensors)


@pytest.mark.parametrize("frozen", [False, True])
def test_converting_after_fully_shard_is_refused(mesh, frozen):
    model = fully_shard(nn.Sequential(nn.Linear(128, 32)), mesh=mesh)
    convert(model, frozen=frozen)
    with pytest.raises(fp8gemm.ArgumentError, match="before fully_shard"):
        model(torch.ones(2, 128))


@pytest.mark.filterwarnings("ignore::fp8gemm.ScalingWarning")
def test_freezing_after_fully_shard_is_refused(mesh):
    layer = fully_shard(Fp8Linear(128, 32), mesh=mesh).freeze()
    with pytest.raises(fp8gemm.ArgumentError, match="before fully_shard"):
        layer(torch.ones(2, 128))


def test_a_strided_shard_is_refused(mesh):
    layer, placement = Fp8Linear(128, 256), _StridedShard(0, split_factor=2)
    layer.weight = nn.Parameter(DTensor.from_local(layer.weight.detach(), mesh, [placement]))
    with pytest.raises(fp8gemm.ArgumentError, match="but a layer takes Shard or Replicate"):
        layer(DTensor.from_local(torch.ones(2, 128), mesh))
