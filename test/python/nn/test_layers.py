"""The layers: their outputs, gradients and training, beside BF16 twins."""

import copy

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad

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


def test_the_gradient_of_a_sum_is_exact(device):
    twin = nn.Linear(256, 128, device=device)
    twin.weight.data = (torch.randint(-2, 3, (128, 256)) * 3.5).to(device)
    x = torch.ones(4, 256, device=device, requires_grad=True)
    Fp8Linear.from_linear(twin).freeze()(x).sum().backward()
    assert_same(x.grad, twin.weight.sum(0).expand(4, -1))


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
    assert "torch.ops.fp8gemm.matmul" in str(program.run_decompositions())
    assert_same(program.module()(x[:17]), layer(x[:17]))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_an_exported_layer_still_learns(device, grouped, strict):
    layer = (Fp8GroupedLinear(2, 128, 32) if grouped else Fp8Linear(128, 32)).to(device, BF16)
    routing = [torch.tensor([3, 8], device=device)] * grouped
    x, dy = normal(device, 8, 128), normal(device, 8, 32)
    exported = torch.export.export(layer, (x, *routing), strict=strict).module()
    assert_same(results(exported, x, dy, *routing), results(layer, x, dy, *routing))


@pytest.mark.parametrize("frozen", [False, True])
def test_other_derivatives_are_refused(device, frozen):
    layer, x = Fp8Linear(128, 32, False, device, frozen=frozen), normal(device, 8, 128)
    with forward_ad.dual_level():
        layer(x)
        with pytest.raises(fp8gemm.ArgumentError, match="no forward-mode derivative"):
            layer(forward_ad.make_dual(x, x))
        y = layer(x.requires_grad_())
        with pytest.raises(fp8gemm.ArgumentError, match="no forward-mode derivative"):
            y.backward(forward_ad.make_dual(y.detach(), y.detach()))
    with pytest.raises(fp8gemm.ArgumentError, match="no second derivative"):
        torch.autograd.grad(layer(x).sum(), x, create_graph=True)


def test_each_groups_bias_gradient_is_its_own_sum_in_fp32(device):
    layer = Fp8GroupedLinear(3, 128, 16, device=device)
    with torch.autocast(device.type, torch.float16):
        y = layer(normal(device, 104, 128), torch.tensor([2, 2, 102], device=device))
    dy = torch.full_like(y, 1000)
    dy[0] = torch.inf
    y.backward(dy)
    assert layer.bias.grad.tolist() == [[total] * 16 for total in (torch.inf, 0, 100_000)]


def test_a_change_of_type_spares_a_frozen_weight():
    layer = Fp8Linear(128, 32).freeze()
    changed = copy.deepcopy(layer).type(BF16)
    assert_same(changed.state_dict(), layer.state_dict() | {"bias": layer.bias.to(BF16)})


def test_a_warm_up_covers_a_model_for_every_m(device, compilations):
    model = nn.Sequential(Fp8Linear(256, 48), nn.GELU(), Fp8Linear(48, 16).freeze()).to(device)
    fp8gemm.warm_up([lambda: model(normal(device, 8, 256))], every_m=True, progress=False)
    compilations.clear()
    for m in (1, 8, 150):
        model(normal(device, m, 256))
    assert compilations == []


def test_explain_all_sees_both_passes(device):
    for place in (device, "meta"):
        layer, x, dy = Fp8Linear(256, 32, device=place), normal(place, 8, 256), normal(place, 8, 32)
        kernels = fp8gemm.explain_all(results, layer, x, dy)
        sizes = [(k._problem.n, k._problem.k) for k in kernels if k.schedule]
        assert sizes == [(32, 256), (256, 32), (256, None)]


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


def test_the_input_may_be_passed_by_either_name(device, compile_):
    layer, x = Fp8Linear(128, 32, device=device), normal(device, 4, 128)
    for y in (layer(input=x), layer(x=x), compile_(layer)(input=x)):
        assert_same(y, layer(x))
    for keywords in ({}, {"x": x, "input": x}):
        with pytest.raises(TypeError, match="takes one tensor"):
            layer(**keywords)


def test_bad_arguments(device):
    x, ends = normal(device, 4, 16), torch.tensor([2, 4], device=device)
    with pytest.raises(fp8gemm.ArgumentError, match=r"x has shape \[4, 16\], but the layer has 8"):
        Fp8Linear(8, 8, device=device)(x)
    with pytest.raises(fp8gemm.ArgumentError, match="groups is 0"):
        Fp8GroupedLinear(0, 8, 8)
    layer = Fp8GroupedLinear(2, 16, 8, device=device)
    with pytest.raises(fp8gemm.ArgumentError, match="must hold integers"):
        layer(x, ends.float())
    for arguments in ((x, [2, 4]), (x.tolist(), ends)):
        with pytest.raises(fp8gemm.ArgumentError, match="is of type list, but a layer takes"):
            layer(*arguments)
    for arguments in ((x, ends[:1]), (x, ends[0]), (x, ends[:0])):
        with pytest.raises(fp8gemm.ArgumentError, match="ends has shape"):
            layer(*arguments)
