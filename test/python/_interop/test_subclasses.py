"""What `nn.Linear` takes either works, or is refused by its type.

A plain tensor of the same layout goes first, so that there is a plan to be found by mistake.
"""

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as collectives
from torch.distributed.tensor import Replicate, distribute_tensor

import fp8gemm
from fp8gemm._dispatch import replay
from fp8gemm.nn import Fp8Linear

pytestmark = pytest.mark.emulator


@pytest.fixture(autouse=True, params=["native", "python"])
def _replayed_by(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(replay, "extension", lambda: None)


@pytest.fixture
def mesh(monkeypatch):
    """This process alone."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield dist.init_device_mesh("cpu", (1,))
    dist.destroy_process_group()


@pytest.fixture
def layer(device):
    layer = Fp8Linear(128, 32).freeze().requires_grad_(False)
    for rows in (8, 5) * 2:
        layer(torch.ones(rows, 128))
    return layer


def pending(x, mesh):
    result = collectives.all_to_all_single(x, None, None, mesh.get_group())
    assert type(result) is collectives.AsyncCollectiveTensor
    return result


class Tagged(torch.Tensor):
    """As the parameters of many libraries are."""


class Doubled(torch.Tensor):
    """Its memory holds half of each value."""

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        with torch.utils._mode_utils.no_dispatch():
            return func(2 * args[0].as_subclass(torch.Tensor), *args[1:], **(kwargs or {}))


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x[3:], lambda x: x.view(2, 4, 128)[1]], ids=["all", "end", "3d"]
)
def test_a_collectives_result_is_waited_for(layer, mesh, view):
    x = torch.randn(8, 128)
    for _ in range(2):
        assert torch.equal(layer(view(pending(x, mesh))), layer(view(x)))
    assert (fp8gemm.Array(view(pending(x, mesh))).numpy() == view(x).numpy()).all()


def test_gradients_pass_a_collectives_result(device, mesh):
    layer, x, dy = Fp8Linear(128, 32), torch.randn(8, 128), torch.randn(8, 32)

    def gradients(wrap):
        leaf = wrap(x.clone()).requires_grad_()
        return torch.autograd.grad(layer(leaf), [leaf, *layer.parameters()], wrap(dy))

    for expected, actual in zip(
        gradients(lambda x: x), gradients(lambda x: pending(x, mesh)), strict=True
    ):
        assert torch.equal(actual, expected)


def test_every_argument_may_be_a_collectives_result_but_out(layer):
    arguments = *fp8gemm.quantize(torch.randn(8, 128)), layer.weight, layer.weight_scale_inv
    expected = fp8gemm.matmul(*arguments, bias=layer.bias)
    waiting = [collectives.AsyncCollectiveTensor(x.detach()) for x in (*arguments, layer.bias)]
    assert torch.equal(fp8gemm.matmul(*waiting[:4], bias=waiting[4]), expected)
    fp8gemm.matmul(*arguments, out=expected)
    with pytest.raises(fp8gemm.ArgumentError, match="out is of type AsyncCollectiveTensor"):
        fp8gemm.matmul(*arguments, out=collectives.AsyncCollectiveTensor(expected))


def test_a_dtensor_is_refused(layer, mesh):
    x = torch.randn(8, 128)
    distributed = distribute_tensor(x, mesh, [Replicate()])
    for given in (distributed, distributed[3:]):
        with pytest.raises(fp8gemm.ArgumentError, match=r"x is of type DTensor.*full_tensor"):
            layer(given)
    with pytest.raises(fp8gemm.ArgumentError, match="array is of type DTensor"):
        fp8gemm.Array(distributed)
    operands = *fp8gemm.quantize(x), *fp8gemm.quantize(torch.ones(128, 128))
    for out in (distributed, x.to_sparse()):
        with pytest.raises(fp8gemm.ArgumentError, match="copy the result back"):
            fp8gemm.matmul(*operands, out=out)
    assert torch.equal(layer(distributed.full_tensor()), layer(x))


def test_a_subclass_with_ordinary_memory_works(layer):
    x = torch.randn(8, 128)
    for _ in range(2):
        assert torch.equal(layer(x.as_subclass(Tagged)[3:]), layer(x[3:]))


def test_an_input_that_may_override_linear_warns(layer):
    class Own(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return super().__torch_function__(func, types, args, kwargs or {})

    x = torch.randn(8, 128)
    with pytest.warns(UserWarning, match="x is of type Own, whose __torch_function__ a layer"):
        assert torch.equal(layer(x.as_subclass(Own)), layer(x))


def freed(x):
    rows = x[3:]
    x.untyped_storage().resize_(0)
    return rows


@pytest.mark.filterwarnings("ignore:.*(prototype|beta)")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: torch.Tensor._make_subclass(Doubled, x), "of type Doubled"),
        (lambda x: torch.masked.masked_tensor(x, x > 0), "of type MaskedTensor"),
        (lambda x: torch.nested.nested_tensor([x, x[3:]]), "a nested tensor"),
        (lambda x: torch.nested.nested_tensor([x, x[3:]], layout=torch.jagged), "a nested tensor"),
        (lambda x: x.to_sparse(), "in torch.sparse_coo"),
        (lambda x: x.to_sparse_csr(), "in torch.sparse_csr"),
        (lambda x: torch._efficientzerotensor(x.shape), "no memory of its own"),
        (lambda x: torch._efficientzerotensor(x.shape)[3:], "no memory of its own"),
        (lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8), r"x\.dequantize\(\)"),
        (freed, "no memory of its own"),
    ],
)
def test_other_tensors_are_refused(layer, make, message):
    for function in (layer, fp8gemm.quantize):
        function(torch.ones(8, 128))
        with pytest.raises(fp8gemm.ArgumentError, match=message):
            function(make(torch.randn(8, 128)))


@pytest.mark.parametrize("transform", [torch.vmap, torch.func.functionalize])
def test_transforms_are_refused(layer, transform):
    x = torch.randn(2, 8, 128) if transform is torch.vmap else torch.randn(8, 128)
    with pytest.raises(fp8gemm.ArgumentError, match=r"as under torch\.func"):
        transform(lambda x: layer(x[3:]))(x)


@pytest.mark.parametrize("transform", [torch.vmap, torch.func.jacrev])
def test_transforms_are_refused_in_training(transform):
    with pytest.raises(fp8gemm.ArgumentError, match=r"as under torch\.func"):
        transform(fp8gemm.nn.Fp8Linear(128, 8))(torch.randn(2, 128))
