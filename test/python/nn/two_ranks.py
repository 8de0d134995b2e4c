"""One of the two processes of test_parallel.py. It takes its rank, a file for both, and checks."""

import copy
import datetime
import functools
import sys

import pytest
import torch
import torch.distributed as dist
from stored_samples import BF16, changed, fp8, sample_of, sevens
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import fp8gemm
from fp8gemm.nn import Fp8Linear, convert

CPU = torch.device("cpu")
# gloo cannot scatter FP8, so each rank cuts its own copy.
parallelize = functools.partial(parallelize_module, src_data_rank=None)
STYLES = {
    "columns": lambda: ColwiseParallel(output_layouts=Replicate()),
    "rows": lambda: RowwiseParallel(input_layouts=Replicate()),
}


def frozen(sample):
    n, k = sample.values.shape
    layer = Fp8Linear(k, n, frozen=True)
    layer.load_state_dict(sample.tensors | {"bias": sevens(CPU, n)})
    return layer


def assert_computes(layer, values, bias, call=None):
    """The output and every gradient are those of one process, exactly."""
    x, dy = sevens(CPU, 2, 3, values.shape[1]).requires_grad_(), sevens(CPU, 2, 3, len(values))
    y = (call or layer)(x)
    y.backward(dy)
    assert torch.equal(y, x @ values.T + bias)
    assert torch.equal(x.grad, dy @ values)
    assert torch.equal(layer.bias.grad.full_tensor(), dy.sum((0, 1)))
    if not layer.frozen:
        assert torch.equal(layer.weight.grad.full_tensor(), dy.flatten(0, 1).T @ x.flatten(0, 1))


def either_order(mesh):
    for style in STYLES.values():
        for is_frozen in (False, True):
            for converts_first in (False, True):
                # The cut at 192 falls inside a block, and each block has a scale of its own.
                sizes = (2.0 ** torch.randint(-1, 2, (3, 3))).kron(torch.ones(128, 128))
                values, bias = sevens(CPU, 384, 384) * sizes, sevens(CPU, 384)
                if not is_frozen:
                    values = values / sizes
                model = nn.Sequential(nn.Linear(384, 384))
                model.load_state_dict({"0.weight": values, "0.bias": bias})
                if converts_first:
                    convert(model, frozen=is_frozen)
                parallelize(model, mesh, {"0": style()})
                convert(model, frozen=is_frozen)
                assert model[0].weight.to_local().numel() == values.numel() // 2
                assert torch.equal(model[0].dequantized_weight(), values)
                assert_computes(model[0], values, bias)


def formats_in_parallel(mesh):
    static = changed(sample_of("blocks"), input_scale=torch.tensor(0.25))
    for sample in (static, *map(sample_of, ("rows", "mxfp4 packed", "int4 by 32"))):
        for style in STYLES.values():
            layer = frozen(sample)
            bias = layer.bias.detach().clone()
            parallelize(layer, mesh, style())
            assert_computes(layer, sample.values, bias)


def cuts_that_scales_cannot_follow(mesh):
    for sample, step in ((sample_of("mxfp4 packed", (32, 384)), 128), (fp8((32, 160)), 32)):
        layer, x = frozen(sample), torch.ones(sample.values.shape[1])
        bias, other = layer.bias.detach().clone(), copy.deepcopy(layer)
        with pytest.raises(fp8gemm.ArgumentError, match=f"only at multiples of {step};"):
            parallelize(layer, mesh, STYLES["rows"]())(x)
        parallelize(other, mesh, STYLES["columns"]())
        assert_computes(other, sample.values, bias)


def reading_a_shard(mesh):
    class Router(nn.Sequential):
        def forward(self):
            return self[0].weight.float()

    convert(model := Router(nn.Linear(128, 256)), frozen=True)
    parallelize(model[0], mesh, STYLES["columns"]())
    with pytest.warns(fp8gemm.ScalingWarning, match="whose use tracing or sharding hides"):
        model()


def mixed_precision(mesh):
    """BF16 would round these scales. The shards are uneven."""
    awkward = fp8((129, 256), store=lambda x: x * 1.003)
    static = changed(awkward, input_scale=torch.tensor(0.0317))
    assert_sharding_is_exact(mesh, awkward, static)


def mixed_precision_over_four_bits(mesh):
    assert_sharding_is_exact(mesh, sample_of("int4 by 32", (129, 256)))


def assert_sharding_is_exact(mesh, *samples):
    for sample in samples:
        for starts_empty in (False, True):
            plain = frozen(sample)
            layer = copy.deepcopy(plain).to("meta" if starts_empty else CPU)
            fully_shard(layer, mesh=mesh, mp_policy=MixedPrecisionPolicy(param_dtype=BF16))
            if starts_empty:
                for name, shard in layer.to_empty(device=CPU).state_dict().items():
                    parts = plain.state_dict()[name].chunk(2)
                    if dist.get_rank() < len(parts):
                        shard.to_local().copy_(parts[dist.get_rank()])
            for _ in range(2):
                x = torch.randn(4, 256, dtype=BF16, requires_grad=True)
                dy = torch.randn(4, len(sample.values), dtype=BF16)
                ours, theirs = layer(x), plain(x)
                assert torch.equal(ours, theirs)
                assert torch.equal(*(torch.autograd.grad(y, x, dy)[0] for y in (ours, theirs)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    fp8gemm.configure_emulator(sm_count=4)
    store, timeout = dist.FileStore(sys.argv[2], 2), datetime.timedelta(minutes=2)
    dist.init_process_group(
        "gloo", store=store, rank=int(sys.argv[1]), world_size=2, timeout=timeout
    )
    mesh = dist.init_device_mesh("cpu", (2,))
    torch.manual_seed(0)
    for check in sys.argv[3:]:
        globals()[check](mesh)
    dist.destroy_process_group()
