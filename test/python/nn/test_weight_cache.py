"""What a training step quantises, and what `cached_weights` spares it."""

import collections
import functools

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import fp8gemm
import fp8gemm.torch_ops
from fp8gemm.nn import Fp8Linear, cached_weights


@pytest.fixture
def passes(monkeypatch):
    """How often a tensor of each shape is read to be quantised."""
    counts = collections.Counter()

    def count(original, x, *args, **kwargs):
        counts[tuple(x.shape)] += 1
        return original(x, *args, **kwargs)

    for name in ("quantize", "quantize_both"):
        monkeypatch.setattr(fp8gemm, name, functools.partial(count, getattr(fp8gemm, name)))
    return counts


@pytest.fixture
def layer(device):
    torch.manual_seed(0)
    return Fp8Linear(48, 24, bias=False, device=device)


def step(layer, tokens, run=None):
    x = torch.linspace(-1, 1, tokens * 48).view(tokens, 48).to(layer.weight).requires_grad_()
    y = (run or layer)(x)
    return y, *torch.autograd.grad(y.square().sum(), (x, layer.weight))


@pytest.mark.parametrize(("tokens", "of_weight"), [(40, 1), (8, 2)])
def test_a_step_keeps_no_weight_that_is_larger_than_its_input(layer, passes, tokens, of_weight):
    step(layer, tokens)
    assert passes == {(tokens, 48): 1, (tokens, 24): 1, (24, 48): of_weight}


@pytest.mark.parametrize("tokens", [8, 40])
def test_a_weight_is_quantised_once_until_it_changes(layer, passes, tokens):
    expected = step(layer, tokens)
    passes.clear()
    with cached_weights():
        for _ in range(2):
            torch.testing.assert_close(step(layer, tokens), expected, rtol=0, atol=0)
        assert passes[24, 48] == 1
        with torch.no_grad():
            layer.weight.mul_(2)
        assert torch.equal(step(layer, tokens)[0], 2 * expected[0])


def test_nothing_outlives_the_block(layer):
    with cached_weights():
        (before, *_) = step(layer, 8)
    # No version counts this.
    layer.weight.data.mul_(2)
    assert torch.equal(step(layer, 8)[0], 2 * before)
    with cached_weights():
        assert torch.equal(step(layer, 8)[0], 2 * before)


def test_a_checkpoint_may_be_recomputed_outside_the_block(layer):
    def run(x):
        with cached_weights():
            return checkpoint(layer, x, use_reentrant=False)

    torch.testing.assert_close(step(layer, 8, run), step(layer, 8), rtol=0, atol=0)


def test_a_fused_optimiser_renews_the_copies(layer):
    optimizer = torch.optim.SGD(layer.parameters(), lr=1, fused=True)
    with cached_weights():
        (before, *_) = step(layer, 8)
        layer.weight.grad = -layer.weight.detach()
        optimizer.step()
        assert torch.equal(step(layer, 8)[0], 2 * before)


def test_an_inference_tensor_may_change(device):
    with torch.inference_mode(), cached_weights():
        layer, x = Fp8Linear(48, 24, bias=False, device=device), torch.ones(8, 48, device=device)
        before = layer(x)
        layer.weight.mul_(2)
        assert torch.equal(layer(x), 2 * before)


@torch.no_grad()
def test_a_traced_graph_follows_the_weight(layer):
    x = torch.ones(8, 48).to(layer.weight)
    with cached_weights():
        before, graph = layer(x), make_fx(layer)(x)
    layer.weight.mul_(2)
    assert torch.equal(graph(x), 2 * before)


def test_selective_checkpointing_may_save_what_is_quantised(layer):
    saved = [torch.ops.fp8gemm.quantize_both.default]
    contexts = functools.partial(create_selective_checkpoint_contexts, saved)

    def twice(x):
        return layer(layer(x).repeat(1, 2)).sin()

    with cached_weights():
        run = functools.partial(checkpoint, twice, use_reentrant=False, context_fn=contexts)
        actual = step(layer, 40, run)
    torch.testing.assert_close(actual, step(layer, 40, twice), rtol=0, atol=0)


def test_a_warm_up_leaves_nothing_in_the_cache(layer):
    expected = step(layer, 8)
    with cached_weights():
        fp8gemm.warm_up([lambda: step(layer, 8)], progress=False)
        assert all(map(torch.equal, step(layer, 8), expected))


def test_zeros_that_outlive_a_warm_up_warn(device):
    x, kept = torch.ones(8, 128, device=device), []
    with pytest.warns(UserWarning, match="kept the result of an op that was not launched"):
        fp8gemm.warm_up([lambda: kept.append(fp8gemm.quantize(x))], progress=False)


@pytest.mark.filterwarnings("error:the function has kept")
@torch.no_grad()
def test_a_constant_that_inductor_folds_during_a_warm_up_is_real(device):
    layer, x = (
        Fp8Linear(128, 16, bias=False, device=device).eval(),
        torch.ones(8, 128, device=device),
    )
    compiled = torch.compile(layer)
    with torch._inductor.config.patch(freezing=True):
        fp8gemm.warm_up([lambda: compiled(x)], progress=False)
        assert torch.equal(compiled(x), layer(x))
    torch.compiler.reset()


@pytest.mark.gpu
def test_a_stream_with_an_earlier_ones_handle_waits_for_the_copy(layer, monkeypatch):
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    monkeypatch.setattr(torch.cuda.Stream, "__eq__", lambda *_: True)
    x = torch.ones(8, 48).to(layer.weight)
    # The first round loads kernels and allocates, which waits.
    for _ in range(2):
        with torch.no_grad(), cached_weights():
            expected = -layer(x)
            layer.weight.neg_()
            torch.cuda.synchronize()
            with torch.cuda.stream(first):
                torch.cuda._sleep(200_000_000)
                layer(x)
            with torch.cuda.stream(second):
                assert torch.equal(layer(x), expected)
            torch.cuda.synchronize()


@pytest.mark.gpu
@torch.no_grad()
def test_a_graph_that_is_captured_during_a_warm_up_has_the_kernels(layer):
    x = torch.ones(8, 48).to(layer.weight)
    compiled = torch.compile(layer, mode="reduce-overhead")
    compiled(x)
    fp8gemm.warm_up([lambda: compiled(x)], progress=False)
    assert torch.equal(compiled(x), layer(x))
    torch.compiler.reset()


def test_a_thread_gets_its_own_copy_whatever_another_stores(layer, monkeypatch):
    class Overwritten(dict):
        def __setitem__(self, weight, entry):
            super().__setitem__(weight, ("another stream's", (), None))

    expected = step(layer, 8)
    monkeypatch.setattr("fp8gemm.nn._weight_cache.WeakIdKeyDictionary", Overwritten)
    with cached_weights():
        assert all(map(torch.equal, step(layer, 8), expected))
