"""Decodes and prefills a whole model in transformers: in BF16, on fp8gemm, and on the peers."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch

import fp8gemm.nn
from fp8gemm.bench import transformer_peers
from fp8gemm.bench.contenders import OURS
from fp8gemm.bench.measure import open_gpu
from fp8gemm.bench.moe_layers import Layer
from fp8gemm.bench.supervisor import prepare_in_parallel
from fp8gemm.bench.timing import Graph, take_turns
from fp8gemm.testing.checks import CheckError

# Qwen3-30B-A3B.
ARCHITECTURE: dict[str, Any] = {
    "vocab_size": 151936,
    "hidden_size": 2048,
    "num_hidden_layers": 48,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 768,
    "norm_topk_prob": True,
}
BF16 = "bf16"
# The distance from the logits in BF16, over what the layers add to those. Rounding changes the
# choice of some experts, which counts for most of it. Layers that do nothing are off by 1.
_NORM_BOUND = 0.5
# transformers' ways to run BF16 experts. The first copies the weights for each token.
_GATHERED, _GROUPED = "batched_mm", "grouped_mm"
_MOST_GATHERED_TOKENS = 8


class Step(NamedTuple):
    """One call of the model, which fills the last `tokens` places of each sequence's cache."""

    name: str
    batch: int
    tokens: int
    context: int


STEPS = [
    *(Step(f"decode, batch {batch}", batch, 1, 1024) for batch in (1, 8, 64)),
    Step("prefill, 4,096 tokens", 1, 4096, 4096),
]

_Setup = Callable[[], AbstractContextManager[object]]


def report(peers: Sequence[str]) -> None:
    print("Compiling kernels...", file=sys.stderr, flush=True)
    prepare_in_parallel(STEPS, functools.partial(_fill_caches, peers), len(STEPS), timeout=300)
    with open_gpu() as (device, card):
        seconds = measure(build_model(device), peers, STEPS)
    names = list(seconds[STEPS[0]])
    print(f"Tokens per second on one {card}\n")
    print("| Step |", " | ".join(names), "|\n|---|" + "---:|" * len(names))
    for step, times in seconds.items():
        rates = (f"{step.batch * step.tokens / times[name]:,.0f}" for name in names)
        print(f"| {step.name} |", " | ".join(rates), "|")
    rivals = {"BF16": [BF16], "the faster peer": [x for x in names if x not in (OURS, BF16)]}
    for label, others in filter(lambda item: item[1], rivals.items()):
        ratios = [min(times[x] for x in others) / times[OURS] for times in seconds.values()]
        listed = ", ".join(f"{ratio:.3f}" for ratio in ratios)
        print(f"\nSpeed over {label}: {listed}; mean {statistics.geometric_mean(ratios):.3f}")


def _fill_caches(peers: Sequence[str], step: Step) -> None:
    """One layer has all of the kernels."""
    with open_gpu() as (device, _):
        measure(build_model(device, num_hidden_layers=1), peers, [step])


def measure(
    model: Any, peers: Sequence[str], steps: Sequence[Step]
) -> dict[Step, dict[str, float]]:
    """The seconds of each contender. The model is converted on the way, as both would not fit."""
    seconds, logits = {}, {}
    with _fused_norms():
        for step in steps:
            seconds[step], logits[step] = _race(model, step, _bf16_setups(model, step), None)
        fp8gemm.nn.convert(model.model.layers, frozen=True)
        for step in steps:
            times, _ = _race(model, step, _fp8_setups(model, step, peers), logits[step])
            seconds[step] = times | seconds[step]
    return seconds


def build_model(device: torch.device, **changes: Any) -> Any:
    transformers = importlib.import_module("transformers")
    # Each step fills the cache to its end. A name that has no masks lets attention leave them out.
    transformers.AttentionInterface.register("unmasked", transformers.AttentionInterface()["sdpa"])
    config = transformers.Qwen3MoeConfig(**ARCHITECTURE | changes)
    torch.manual_seed(0)
    with device:
        model = transformers.AutoModelForCausalLM.from_config(
            config, dtype=torch.bfloat16, attn_implementation="unmasked"
        )
    for name, weight in model.requires_grad_(False).named_parameters():
        # Attention averages over tokens. At full strength it would send all to the same experts.
        gain = {"o_proj": 0.25, "experts": 0.8}.get(name.split(".")[-2], 1)
        if weight.ndim > 1:
            weight.normal_(std=1 if "embed" in name else gain / math.sqrt(weight.shape[-1]))
    return model.eval()


@contextlib.contextmanager
def _fused_norms() -> Iterator[None]:
    """Compiles the norms and the rotary embedding, for all contenders, as any engine fuses them."""
    source: Any = importlib.import_module("transformers.models.qwen3_moe.modeling_qwen3_moe")
    norm = source.Qwen3MoeRMSNorm
    originals = norm.forward, source.apply_rotary_pos_emb
    norm.forward, source.apply_rotary_pos_emb = (torch.compile(x, dynamic=False) for x in originals)
    try:
        with torch._dynamo.config.patch(recompile_limit=64):
            yield
    finally:
        norm.forward, source.apply_rotary_pos_emb = originals


def _bf16_setups(model: Any, step: Step) -> dict[str, _Setup]:
    def choose(way: str) -> AbstractContextManager[object]:
        model.set_experts_implementation(way)
        return contextlib.nullcontext()

    ways = [_GROUPED] + [_GATHERED] * (step.batch * step.tokens <= _MOST_GATHERED_TOKENS)
    return {f"{BF16}: {way}": functools.partial(choose, way) for way in ways}


def _fp8_setups(model: Any, step: Step, peers: Sequence[str]) -> dict[str, _Setup]:
    config, setups = model.config, dict[str, _Setup]({OURS: contextlib.nullcontext})
    layer = Layer(
        experts=config.num_experts,
        top_k=config.num_experts_per_tok,
        tokens=step.batch * step.tokens,
        hidden=config.hidden_size,
        intermediate=config.moe_intermediate_size,
    )
    for name, experts in transformer_peers.list_experts(peers, layer).items():
        setups[name] = functools.partial(transformer_peers.swapped_in, model, experts)
    return setups


def _race(
    model: Any, step: Step, setups: dict[str, _Setup], expected: torch.Tensor | None
) -> tuple[dict[str, float], torch.Tensor]:
    """The time of each contender's best variant, and the logits that all were checked against."""
    call = _Call(model, step)
    graphs = {}
    for name, setup in setups.items():
        with setup():
            call(None)
            graphs[name] = Graph(call, [None])
        # What is checked is the graph that is timed.
        call.logits.fill_(math.nan)
        graphs[name].seconds_per_call()
        expected = call.logits.clone() if expected is None else expected
        error = float((call.logits - expected).norm() / (call.without_layers() - expected).norm())
        print(f"{step.name}, {name}: the logits differ by {error:.3f}", file=sys.stderr)
        if not error <= _NORM_BOUND:
            raise CheckError(f"{name} is wrong: its logits differ by {error:.2f}")
    assert expected is not None
    best: dict[str, float] = {}
    for name, seconds in take_turns(graphs).items():
        contender = name.partition(":")[0]
        best[contender] = min(seconds, best.get(contender, math.inf))
    return best, expected


class _Call:
    """The same step again and again, on seeded tokens and a seeded cache."""

    def __init__(self, model: Any, step: Step) -> None:
        config, device, past = model.config, model.device, step.context - step.tokens
        torch.manual_seed(0)
        self._model, self._tokens = model, step.tokens
        self._ids = torch.randint(config.vocab_size, (step.batch, step.tokens), device=device)
        self._cache = importlib.import_module("transformers").StaticCache(config, step.context)
        shape = 2, step.batch, config.num_key_value_heads, past, config.head_dim
        for layer in range(config.num_hidden_layers):
            self._cache.update(*torch.randn(shape, dtype=model.dtype, device=device), layer)
        self.logits = torch.empty(step.batch, 1, config.vocab_size, device=device)

    def without_layers(self) -> torch.Tensor:
        body = self._model.model
        logits: torch.Tensor = self._model.lm_head(body.norm(body.embed_tokens(self._ids[:, -1:])))
        return logits

    def __call__(self, _: None) -> None:
        self.logits.copy_(self._model(self._ids, cache=self._cache, logits_to_keep=1).logits)
        torch._foreach_sub_([x.cumulative_length for x in self._cache.layers], self._tokens)
