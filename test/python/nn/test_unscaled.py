"""A frozen weight is never taken for a plain one without a word."""

import copy
import io

import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import fp8gemm
from fp8gemm.nn import Fp8Linear, convert
from fp8gemm.testing import dequantize

pytestmark = pytest.mark.filterwarnings("error::fp8gemm.ScalingWarning")


class Owner(nn.Module):
    """It does `use(x, child)`, where other models would call the child."""

    def __init__(self, use, device):
        super().__init__()
        self.use, self.child = use, nn.Linear(128, 16, bias=False, device=device)
        # Quantisation loses nothing of these.
        self.child.weight.data = torch.randint(-2, 3, (16, 128), device=device) * 3.5

    def forward(self, x):
        return self.use(x, self.child)

    def score(self, x):
        return x @ self.child.weight.float().T


def under_autocast(x, child):
    with torch.autocast(x.device.type, torch.bfloat16):
        return nn.functional.linear(x, child.weight).float()


def widened(x, child):
    return x @ child.weight.float().T


def saved_and_loaded(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@torch.library.custom_op("test_unscaled::router", mutates_args=())
def router(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x @ weight.float().T


READS = {
    "float": widened,
    "to": lambda x, child: nn.functional.linear(x, weight=child.weight.to(x.dtype)),
    "views": lambda x, child: x @ child.weight.data.detach()[:].T.contiguous().type_as(x),
    "cat": lambda x, child: x @ torch.cat(child.weight.chunk(2)).float().T,
    "copy": lambda x, child: x @ x.new_empty(16, 128).copy_(child.weight).T,
    "deepcopy": lambda x, child: x @ copy.deepcopy(child.weight).float().T,
    "shallow copy": lambda x, child: x @ copy.copy(child.weight).float().T,
    "tolist": lambda x, child: x @ x.new_tensor(child.weight.tolist()).T,
    "complex": lambda x, child: x @ child.weight.cfloat().real.T,
    "parameters": lambda x, child: x @ next(child.parameters()).float().T,
    "get_parameter": lambda x, child: x @ child.get_parameter("weight").float().T,
    "custom op": lambda x, child: router(x, child.weight),
    "autocast": under_autocast,
}


@pytest.mark.parametrize("read", READS)
def test_an_owner_cannot_compute_with_a_frozen_weight(device, read):
    model, x = Owner(READS[read], device), torch.ones(2, 128, device=device)
    expected, frozen = model(x), copy.deepcopy(model)
    convert(frozen, frozen=True)
    with pytest.raises(fp8gemm.ArgumentError, match=r"leave the layer out with convert"):
        frozen(x)
    convert(model)
    assert torch.equal(model(x), expected)


def scripted(x, child):
    source = "def route(x, w):\n    return x @ w.t().float()\n"
    return torch.jit.CompilationUnit(source).route(x, child.weight)


@pytest.mark.parametrize(
    "read",
    [
        scripted,
        lambda x, child: torch.vmap(lambda row: x @ row.float())(child.weight).T,
        lambda x, child: x @ torch.as_tensor(child.weight, dtype=x.dtype).T,
        lambda x, child: x @ torch.asarray(child.weight.data.T, dtype=x.dtype),
    ],
    ids=["TorchScript", "vmap", "as_tensor", "asarray"],
)
def test_nor_in_ways_that_bypass_torch_function(device, read):
    model, x = Owner(read, device), torch.ones(2, 128, device=device)
    assert torch.equal(model(x), model.child(x))
    convert(model, frozen=True)
    with (
        pytest.warns(fp8gemm.ScalingWarning, match="computes with a frozen layer's weight"),
        pytest.raises(RuntimeError if read is scripted else fp8gemm.ArgumentError),
    ):
        model(x)


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.score,
        saved_and_loaded,
        lambda model: model.to_empty(device=model.child.weight.device),
        lambda model: torch.compile(model, backend="aot_eager"),
        lambda model: (
            model.child.register_forward_hook(lambda m, _, y: widened(y, m)) and model.child
        ),
        lambda model: lambda x: torch.func.functional_call(model, model.state_dict(), x),
        torch.fx.symbolic_trace,
    ],
    ids=["method", "pickled", "to_empty", "compiled", "hook", "functional_call", "fx"],
)
def test_the_weight_stays_guarded(device, use):
    convert(model := Owner(widened, device))
    model.child.freeze()
    with pytest.raises(fp8gemm.ArgumentError, match="computes with a frozen layer's weight"):
        use(model)(torch.ones(2, 128, device=device))
    torch.compiler.reset()


@pytest.mark.parametrize(
    "view",
    [
        lambda w: w.to(w.device),
        lambda w: w.contiguous(),
        lambda w: w.flatten(0, 0),
        lambda w: w.T.to(w.device).T,
        lambda w: torch.stack(list(w)),
        lambda w: torch.stack([row for row in w]),  # noqa: C416
    ],
    ids=["to", "contiguous", "flatten", "transposed", "list", "rows"],
)
def test_compiled_views_stay_guarded(device, view):
    convert(model := Owner(lambda x, c: x @ view(c.weight).float().T, device), frozen=True)
    torch.compiler.reset()
    with pytest.raises(fp8gemm.ArgumentError, match="computes with a frozen layer's weight"):
        torch.compile(model, backend="aot_eager")(torch.ones(2, 128, device=device))
    torch.compiler.reset()


@pytest.mark.parametrize("read", READS)
def test_code_outside_the_model_is_warned(device, read):
    """As a loss function is, which multiplies by the head's weight itself."""
    convert(model := Owner(None, device), frozen=True)
    with pytest.warns(fp8gemm.ScalingWarning, match=r"used as a plain one.* dequantized_weight"):
        READS[read](torch.ones(2, 128, device=device), model.child)


@pytest.mark.parametrize(
    "write",
    [
        torch.Tensor.copy_,
        lambda w, x: setattr(w, "data", x),
        lambda w, _: nn.init.constant_(w, 1),
        lambda w, _: w.data.__setitem__((3, 5), 0.5),
    ],
)
def test_a_loader_that_writes_a_plain_weight_is_warned(device, write):
    convert(model := Owner(None, device), frozen=True)
    with pytest.warns(fp8gemm.ScalingWarning, match="write through load_state_dict"):
        write(model.child.weight, torch.ones(16, 128, device=device))


@pytest.mark.parametrize("write", [torch.Tensor.copy_, lambda to, w: to.__setitem__(0, w.data)])
def test_packing_a_frozen_weight_into_a_buffer_warns(device, write):
    convert(model := Owner(None, device), frozen=True)
    with pytest.warns(fp8gemm.ScalingWarning, match="is copied into a plain tensor"):
        write(model.child.weight.new_empty(2, 16, 128), model.child.weight)


def test_handing_the_weight_to_another_framework_warns(device):
    model = Owner(lambda x, child: x @ torch.from_dlpack(child.weight).float().T, device)
    convert(model, frozen=True)
    with pytest.warns(fp8gemm.ScalingWarning, match="used as a plain one"):
        model(torch.ones(2, 128, device=device))


def assigned(x, child):
    padded = x.new_zeros(32, 128)
    padded[:8] = child.weight[8:]
    return x @ padded.T


def copied_in_bulk(x, child):
    torch._foreach_copy_([wide := x.new_zeros(16, 128)], [child.weight])
    return x @ wide.T


@pytest.mark.parametrize("read", [assigned, copied_in_bulk, lambda x, c: x.new_tensor(c.weight)])
def test_what_dynamo_hides_from_the_guard_is_still_seen(device, read):
    convert(model := Owner(read, device), frozen=True)
    torch.compiler.reset()
    # Which it is depends on the op and on PyTorch's release. Dynamo wraps what is raised within it.
    with pytest.raises(Exception, match="frozen layer's weight"):
        torch.compile(model, backend="aot_eager")(torch.ones(2, 128, device=device))


def test_the_owner_of_a_layer_that_was_made_by_hand_is_warned(device):
    model = Owner(widened, device)
    model.child = Fp8Linear(128, 16, device=device, frozen=True)
    with pytest.warns(fp8gemm.ScalingWarning, match="used as a plain one"):
        model(torch.ones(2, 128, device=device))
    torch.compiler.reset()
    with pytest.warns(fp8gemm.ScalingWarning, match="whose use tracing or sharding hides"):
        torch.compile(model, backend="aot_eager", fullgraph=True)(torch.ones(2, 128, device=device))
    torch.compile(model.child, backend="aot_eager", fullgraph=True)(
        torch.ones(2, 128, device=device)
    )
    torch.compiler.reset()


@pytest.mark.parametrize(
    "use",
    [
        lambda x, c: x.to(c.weight.dtype),
        lambda x, c: c.weight.new_empty(x.shape).copy_(x),
    ],
)
@pytest.mark.parametrize("compiled", [False, True])
def test_an_owner_that_rounds_to_the_weights_type_is_warned(device, compile_, use, compiled):
    convert(model := Owner(use, device), frozen=True)
    assert model.child.weight.dtype == torch.float8_e4m3fn
    model = compile_(model, fullgraph=True) if compiled else model
    with pytest.warns(fp8gemm.ScalingWarning, match="reads the type of a frozen layer's weight"):
        model(torch.ones(2, 128, device=device))


def test_so_is_one_that_reads_the_name_of_that_type(device):
    convert(model := Owner(lambda _, child: child.weight.type(), device), frozen=True)
    with pytest.warns(fp8gemm.ScalingWarning, match="reads the type of a frozen layer's weight"):
        model(None)


def test_exporting_an_owner_that_reads_the_weight_warns(device):
    convert(model := Owner(widened, device), frozen=True)
    with pytest.warns(fp8gemm.ScalingWarning, match="whose use tracing or sharding hides"):
        torch.export.export(model, (torch.ones(2, 128, device=device),), strict=False)


@pytest.mark.parametrize(
    "thaw", [nn.Module.requires_grad_, lambda layer: setattr(layer.weight, "requires_grad", True)]
)
def test_a_frozen_weight_that_is_meant_to_learn_warns(device, thaw):
    convert(model := Owner(None, device), frozen=True)
    with pytest.warns(UserWarning, match="set to require a gradient, but never gets one"):
        thaw(model.child)


def test_dispatch_modes_and_compilers_take_a_converted_layer(device):
    convert(model := nn.Sequential(nn.Linear(128, 16, device=device)), frozen=True)
    x = torch.randn(2, 128, device=device)
    with torch.no_grad():
        assert torch.equal(make_fx(model)(x)(x), model(x))
    assert torch.equal(torch.compile(model, backend="aot_eager", fullgraph=True)(x), model(x))
    with FakeTensorMode(allow_non_fake_inputs=True):
        assert model(torch.empty(3, 128, device=device)).shape == (3, 16)


def test_what_is_stored_needs_no_class_of_ours(device):
    convert(model := Owner(None, device), frozen=True)
    for state in (model.state_dict(), dict(model.named_parameters())):
        torch.save(state, file := io.BytesIO())
        weight = torch.load(io.BytesIO(file.getvalue()), weights_only=True)["child.weight"]
        assert type(weight) in (torch.Tensor, nn.Parameter)
        assert torch.equal(weight.view(torch.uint8), model.child.weight.view(torch.uint8))


def inspects(x, child):
    weight = child.weight
    return child(x.to(weight.device)) + weight.new_zeros(weight.shape[0], dtype=x.dtype)


def inspects_data(x, child):
    return child(x.to(child.weight.data.device))


def multiplies(x, child):
    a = fp8gemm.quantize(x)
    return fp8gemm.matmul(*a, child.weight, child.weight_scale_inv, out_dtype=x.dtype)


def moves(x, child):
    weight = torch.cat([child.weight.T.to(x.device).T[:8], child.weight.mT.T[8:].contiguous()])
    return fp8gemm.matmul(*fp8gemm.quantize(x), weight, child.weight_scale_inv, out_dtype=x.dtype)


def passes_on(x, child):
    _, scales = child.parameters()
    return fp8gemm.matmul(*fp8gemm.quantize(x), child.weight, scales, out_dtype=x.dtype)


def scales_by_hand(x, child):
    return x @ (child.weight.float() * child.weight_scale_inv).T


@pytest.mark.parametrize(
    "use", [inspects, inspects_data, multiplies, moves, passes_on, scales_by_hand]
)
def test_right_uses_of_a_frozen_weight_still_work(device, compile_, use):
    model, x = Owner(use, device), torch.full((2, 128), 7.0, device=device)
    weight = model.child.weight.detach()
    convert(model, frozen=True)
    assert torch.equal(model(x), x @ weight.T)
    assert torch.equal(compile_(model, fullgraph=use is not scales_by_hand)(x), x @ weight.T)
    assert model.child.weight is model.get_parameter("child.weight")
    assert isinstance(model.child.weight, nn.Parameter)
    assert torch.equal(dequantize(*model.state_dict().values(), "128x128"), weight)


def test_an_owner_may_pass_the_weight_to_compiled_code(device, compile_):
    def multiply(x, weight, child):
        return fp8gemm.matmul(
            *fp8gemm.quantize(x), weight, child.weight_scale_inv, out_dtype=x.dtype
        )

    compiled, x = compile_(multiply), torch.full((2, 128), 7.0, device=device)
    convert(model := Owner(lambda x, c: compiled(x, c.weight, c), device), frozen=True)
    assert torch.equal(model(x), model.child(x))


@pytest.mark.parametrize("is_converted", [False, True])
def test_compiled_code_that_names_the_scales_is_not_warned(device, compile_, is_converted):
    def use(x, child):
        a = fp8gemm.quantize(x, dtype=child.weight.dtype)
        return fp8gemm.matmul(*a, child.weight, child.weight_scale_inv, out_dtype=x.dtype)

    model, x = Owner(use, device), torch.full((2, 128), 7.0, device=device)
    if not is_converted:
        model.child = Fp8Linear(128, 16, bias=False, device=device).freeze()
    convert(model, frozen=True)
    assert torch.equal(compile_(model)(x), model.child(x))


def test_an_owner_may_replace_a_frozen_weights_data(device):
    def replace(x, child):
        child.weight.data, child.weight.note = x, "loaded"

    convert(model := Owner(replace, device), frozen=True)
    model(torch.ones(16, 128, device=device).to(torch.float8_e4m3fn))
    assert (model.child.weight.view(torch.uint8) == 0x38).all()
    assert model.child.weight.note == "loaded"


def test_a_weight_of_a_subclass_is_guarded_too(device):
    class Tagged(torch.Tensor):
        pass

    model = Owner(widened, device)
    model.child.weight = nn.Parameter(model.child.weight.data.as_subclass(Tagged))
    convert(model, frozen=True)
    with pytest.raises(fp8gemm.ArgumentError, match="computes with a frozen layer's weight"):
        model(torch.ones(2, 128, device=device))


def test_inductor_may_freeze_a_converted_layer(device):
    convert(model := nn.Sequential(nn.Linear(128, 16, device=device)).eval(), frozen=True)
    x = torch.randn(2, 128, device=device)
    torch.compiler.reset()
    with torch.no_grad():
        assert torch.equal(torch.compile(model, options={"freezing": True})(x), model(x))
