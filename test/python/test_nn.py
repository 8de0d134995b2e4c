"""The layers: their outputs, gradients and training, beside BF16 twins."""

import copy

import pytest
import torch
from torch import nn

import fp8gemm
from fp8gemm.nn import Fp8GroupedLinear, Fp8Linear, convert

# Rounding to E4M3 costs each operand 2.6% of its norm, and so a product 3.7%.
FP8_ERROR = 0.045
BF16 = torch.bfloat16


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def normal(device, *shape, dtype=BF16):
    """Drawn on the CPU, so that the emulator and a GPU see the same numbers."""
    return torch.randn(shape).to(device, dtype)


def results(layer, x, dy, *routing):
    """The output, and the gradients of the input and of each parameter that learns."""
    x = x.detach().requires_grad_()
    y = layer(x, *routing)
    return y, *torch.autograd.grad(y, [x, *(p for p in layer.parameters() if p.requires_grad)], dy)


def assert_near(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert (ours.double() - theirs).norm() <= FP8_ERROR * theirs.double().norm()


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


class GroupedTwin(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, x, ends):
        *groups, rest = x.tensor_split(ends.tolist())
        parts = map(nn.functional.linear, groups, self.weight, self.bias)
        return torch.cat([*parts, x.new_zeros(len(rest), self.weight.shape[1])])


@pytest.mark.parametrize("leading", [(), (1,), (3, 50), (0, 2)], ids=str)
def test_gradients_follow_a_bf16_layer(device, leading):
    twin = nn.Linear(200, 136).to(device, BF16)
    x, dy = normal(device, *leading, 200), normal(device, *leading, 136)
    assert_near(results(Fp8Linear.from_linear(twin), x, dy), results(twin, x, dy))


def test_tiny_gradients_keep_their_precision(device):
    twin = nn.Linear(200, 136).to(device, BF16)
    x, dy = normal(device, 40, 200), 1e-12 * normal(device, 40, 136)
    assert_near(results(Fp8Linear.from_linear(twin), x, dy), results(twin, x, dy))


def test_odd_sizes_and_strides_without_a_bias(device):
    twin = nn.Linear(37, 51, bias=False).to(device)
    x, dy = normal(device, 37, 30, dtype=torch.float32).T, torch.ones((), device=device)
    layer, dy = Fp8Linear.from_linear(twin), dy.expand(30, 51)
    assert_near(results(layer, x, dy), results(twin, x, dy))


def test_autocast_keeps_an_fp32_master_weight(device):
    twin = nn.Linear(200, 136).to(device)
    x, dy = normal(device, 40, 200, dtype=torch.float32), normal(device, 40, 136)
    layer = Fp8Linear.from_linear(twin)
    with torch.autocast(device.type, BF16):
        assert_near(results(layer, x, dy), results(twin, x, dy))


@pytest.mark.parametrize("ends", [[130, 130, 190], [0, 1, 150], [0, 0, 0]], ids=str)
def test_grouped_gradients_follow_bf16_layers(device, ends):
    layer = Fp8GroupedLinear(3, 200, 136, dtype=BF16).to(device)
    x, dy = normal(device, 190, 200), normal(device, 190, 136)
    x[ends[-1] :] = dy[ends[-1] :] = torch.nan
    ends = torch.tensor(ends, device=device)
    ours, theirs = results(layer, x, dy, ends), results(GroupedTwin(layer), x, dy, ends)
    assert_near(ours, theirs)
    for gradients in zip(ours[2:], theirs[2:], strict=True):
        assert_near(*gradients)  # Group by group.


def test_nonsense_in_ends_is_clamped_alike_in_both_passes(device):
    layer = Fp8GroupedLinear(3, 200, 136, dtype=BF16).to(device)
    x, dy = normal(device, 60, 200), normal(device, 60, 136)
    wild, clamped = torch.tensor([[20, -5, 999], [20, 20, 60]], device=device)
    assert_same(results(layer, x, dy, wild), results(layer, x, dy, clamped))


@pytest.mark.parametrize("grouped", [False, True])
def test_freezing_changes_neither_the_output_nor_the_gradients_that_remain(device, grouped):
    layer = Fp8GroupedLinear(3, 200, 136) if grouped else Fp8Linear(200, 136)
    routing = [torch.tensor([20, 20, 40], device=device)] * grouped
    x, dy = normal(device, 40, 200), normal(device, 40, 136)
    y, dx, _, dbias = results(layer.to(device, BF16), x, dy, *routing)
    assert_same(results(layer.freeze(), x, dy, *routing), (y, dx, dbias))
    assert layer.weight.dtype == torch.float8_e4m3fn

    layer.requires_grad_()(x, *routing).backward(dy)
    assert layer.weight.grad is layer.weight_scale_inv.grad is None


def test_the_backward_pass_keeps_x_in_fp8_only(device):
    layer, saved = Fp8Linear(200, 136, dtype=BF16).to(device), []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, id):
        layer(normal(device, 256, 200))
    assert sum(t.nbytes for t in saved if t is not layer.weight) == 200 * (256 + 2 * 4)


def test_the_token_count_compiles_no_new_kernels(device, compilations):
    layer = Fp8Linear(200, 136, dtype=BF16).to(device)
    for m in (33, 34, 35):
        compilations.clear()
        results(layer, normal(device, m, 200), normal(device, m, 136))
    assert compilations == []


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_one_compiled_graph_serves_several_m(device, compile_, grouped, frozen):
    layer = Fp8GroupedLinear(3, 200, 136) if grouped else Fp8Linear(200, 136)
    layer = (layer.freeze() if frozen else layer).to(device, BF16)
    compiled = compile_(layer, dynamic=True)
    # Where a weight learns, PyTorch does specialise on m <= 128 and on m % 16 == 0.
    for m in (41, 7, 128) if frozen else (41, 7, 100):
        routing = [torch.tensor([5, 5, m], device=device)] * grouped
        arguments = normal(device, m, 200), normal(device, m, 136), *routing
        *ours, dbias = results(compiled, *arguments)
        *eager, eager_dbias = results(layer, *arguments)
        assert_same(ours, eager)
        # Inductor sums in an order of its own.
        torch.testing.assert_close(dbias, eager_dbias)
        torch.compiler.set_stance("fail_on_recompile")


def test_export(device):
    layer, x = Fp8Linear(200, 136).freeze().to(device, BF16), normal(device, 40, 200)
    program = torch.export.export(layer, (x,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    assert "torch.ops.fp8gemm.matmul" in str(program)
    assert_same(program.module()(x[:17]), layer(x[:17]))


@pytest.mark.gpu
def test_a_graph_of_both_passes_follows_changed_routing(device):
    """Capture would also fail if anything waited for the GPU."""
    layer = Fp8GroupedLinear(4, 520, 264, dtype=BF16).to(device)
    x, dy = normal(device, 700, 520), normal(device, 700, 264)
    ends = torch.tensor([100, 200, 300, 700], device=device)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        results(layer, x, dy, ends)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = results(layer, x, dy, ends)
    for routing in ([0, 0, 650, 650], [1, 130, 259, 700], [0, 0, 0, 0]):
        ends.copy_(torch.tensor(routing))
        graph.replay()
        assert_near(captured, results(GroupedTwin(layer), x, dy, ends))


def test_training_follows_the_bf16_twin(device):
    def network():
        return nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 16)).to(device)

    def train(model):
        optimizer, losses = torch.optim.Adam(model.parameters(), 5e-3), []
        for x in batches:
            with torch.autocast(device.type, BF16):
                loss = (model(x) - teacher(x)).float().square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return torch.tensor(losses)

    teacher, twin = network().requires_grad_(False), network()
    batches, model = normal(device, 30, 64, 32), copy.deepcopy(twin)
    assert convert(model) == ["0", "2"]
    ours, theirs = train(model), train(twin)
    assert theirs[-1] < theirs[0] / 5
    torch.testing.assert_close(ours, theirs, rtol=0.05, atol=0)


def test_convert_keeps_what_is_shared_and_skips_subclasses():
    shared, attention = nn.Linear(8, 8), nn.MultiheadAttention(8, 1)
    model = nn.ModuleDict({"a": shared, "b": shared, "c": nn.Linear(8, 8), "d": attention})
    assert convert(model.eval(), where=lambda name: name != "c") == ["a", "b"]
    assert model.a is model.b
    assert model.a.weight is shared.weight
    assert not model.a.training
    assert convert(model, frozen=True) == ["c"]
    assert model.c.frozen


def test_bad_arguments(device):
    x, ends = normal(device, 4, 16), torch.tensor([2, 4], device=device)
    with pytest.raises(fp8gemm.ArgumentError, match=r"x has shape \[4, 16\], but the layer has 8"):
        Fp8Linear(8, 8, device=device)(x)
    with pytest.raises(fp8gemm.ArgumentError, match="groups is 0"):
        Fp8GroupedLinear(0, 8, 8)
    layer = Fp8GroupedLinear(2, 16, 8, device=device)
    with pytest.raises(fp8gemm.ArgumentError, match="must hold integers"):
        layer(x, ends.float())
    for arguments in ((x, ends[:1]), (x, ends[0]), (x, ends[:0])):
        with pytest.raises(fp8gemm.ArgumentError, match="ends has shape"):
            layer(*arguments)
