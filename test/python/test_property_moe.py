"""Random expert layers, on both paths and under the schedules that the selector offers.

Each is compared with `expert_parts`: bit for bit under `batch_invariant`, and otherwise within the
rounding of FP32 sums. For that the first matmul gets exact data, so that its result is the same in
any order. See --property-cases and --property-seed.
"""

import math
import random
from typing import get_args

import pytest
import torch

import fp8gemm
from common import E4M3, E5M2, E8M0, same_bits
from expert_parts import Parts
from fp8gemm._compile.selection import rank_layer_schedules
from fp8gemm._dispatch.rehearsal import find_plans
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS
from fp8gemm._ir.experts import ExpertPath
from fp8gemm._ir.shapes import round_up, scale_shape
from fp8gemm._torch.quantization import dequantize_packed
from fp8gemm.testing import Case, Output, dequantize, reference_quantize
from fp8gemm.testing.experts import local_ids
from fp8gemm.testing.four_bits import draw_weights, pack_exactly
from fp8gemm.testing.storage import POISON, Storage, poisoned

WIDE = [torch.bfloat16, torch.bfloat16, torch.float16, torch.float32]
INTEGERS = [torch.int8, torch.int16, torch.uint8, torch.uint16, torch.uint32, torch.uint64]


@pytest.mark.filterwarnings("ignore::fp8gemm.RepackWarning")
@pytest.mark.usefixtures("guarded_workspaces")
def test_random_layer(device, property_seed):
    draw = random.Random(f"layer {property_seed}")
    layer = RandomLayer(draw, device)
    arguments, (tokens, hidden) = layer.arguments, layer.shape
    parts = Parts(**arguments)

    output = Output(
        Case(tokens, hidden, 1, out_dtype=layer.dtype, out_storage=layer.storage()), device
    )
    call = arguments | {"out": output.tensor, "max_sms": draw.choice([None, None, 2, 3, 6])}
    call |= {"dependent_launch": draw.random() < 0.3, "expected_m": draw.choice([None, None, 1, 9])}
    for name in draw.sample(["x", "addend"], 2):
        given = arguments.get(name)
        if getattr(given, "dtype", None) == layer.dtype and draw.random() < 0.3:
            call[name] = output.tensor.copy_(given)
            break
    call |= _path_and_schedules(draw, call)
    fp8gemm.configure_emulator(sm_count=draw.choice([2, 3, 4, 7]), seed=property_seed)
    print(f"{tokens} tokens", fp8gemm.explain(fp8gemm.moe, **call).ir, sep="\n")
    out = fp8gemm.moe(**call)

    output.check_surroundings()
    x = arguments["x"]
    rounding = {"round_terms": (layer.dtype if isinstance(x, tuple) else x.dtype) == torch.bfloat16}
    if arguments["batch_invariant"]:
        expected = parts.combine(layer.dtype, **rounding)
        assert expected.isfinite().all()
        assert same_bits(out, expected), (out != expected).nonzero()
    else:
        pair = arguments["w2"], arguments["w2_scales"]
        is_fp8 = pair[0].is_floating_point()
        w2 = dequantize(*pair, layer.w2_scaling) if is_fp8 else dequantize_packed(*pair)
        expected, error = parts.bounds(w2, arguments.get("w2_bias"), layer.dtype, **rounding)
        is_right = (out - expected).abs() <= error
        assert is_right.all(), (~is_right).nonzero()


def _path_and_schedules(draw, call):
    if draw.random() < 0.3:
        return {}
    forced = {"path": draw.choice(get_args(ExpertPath))}
    (plan,) = find_plans(lambda: fp8gemm.moe(**call, **forced))
    query, tokens = plan.layers[0]
    # A schedule that is offered for other numbers of tokens must be right for these too.
    rankings = rank_layer_schedules(query, draw.choice([tokens, tokens, 2, 4000]), count=None)
    for name, ranking in zip(("w1_schedule", "w2_schedule"), rankings, strict=True):
        if draw.random() < 0.75:
            forced[name] = draw.choice(ranking.candidates).schedule
    return forced


class RandomLayer:
    """The arguments of a call that decide its result. Whatever it should not read is NaN."""

    def __init__(self, draw, device):
        self._draw, self._device = draw, device
        self._generator = torch.Generator().manual_seed(draw.getrandbits(32))
        # A GPU has the time for more tiles and longer rings.
        large = device.type == "cuda" and draw.random() < 0.5
        experts = draw.choice([1, 2, 3, 5, 8, *([33, 130] if large else [])])
        choices = draw.choice([1, 2, 2, 3, 4, 8, 10, *([32] if large else [])])
        most = 12_000 // choices if large else 160 // choices
        tokens = draw.choice([1, draw.randint(1, 4), draw.randint(1, 16), draw.randint(1, most)])
        hidden, inner = (self._size(1100 if large else 300) for _ in range(2))
        formats = [None, None]
        if draw.random() < 0.35:
            formats = [draw.choice(["mxfp4", "mxfp4", "int4", "int4", None]) for _ in formats]
            hidden, inner = round_up(hidden, 32), round_up(inner, 32)
        self.shape, self.dtype = (tokens, hidden), draw.choice(WIDE)

        activation = draw.choice(["swiglu", *get_args(fp8gemm.Activation)])
        gated, invariant = activation in GATED_ACTIVATIONS, draw.random() < 0.5
        self._exact = not invariant
        self.arguments = given = {"activation": activation, "batch_invariant": invariant}
        given["clamp"] = draw.choice([None, 1.25]) if gated else None
        given["weights_on_input"] = draw.random() < 0.2
        given |= self._routing(tokens, choices, experts)
        ids = local_ids(
            given["topk_ids"], experts, given["first_expert"], given["expert_map"]
        ).cpu()
        given["topk_weights"] = self._routing_weights(ids >= 0, given["weights_on_input"])
        given["x"] = self._tokens(is_used=(ids >= 0).any(1))

        is_used = torch.isin(torch.arange(experts), ids.flatten())
        self.w2_scaling = self._weight_scaling()
        given["w2_scaling"] = None if formats[1] else self.w2_scaling
        given["w1_scaling"] = None if formats[0] else self._weight_scaling()
        for name, n, k, scaling, format in (
            ("w1", inner * (1 + gated), hidden, given["w1_scaling"], formats[0]),
            ("w2", hidden, inner, self.w2_scaling, formats[1]),
        ):
            given[name], given[f"{name}_scales"] = (
                self._packed(is_used, n, k, format)
                if format
                else self._weights(is_used, n, k, scaling)
            )
            if draw.random() < 0.35:
                bias = self._store(self._normal(experts, n), draw.choice(WIDE))
                given[f"{name}_bias"] = bias[0] if draw.random() < 0.2 else bias
        if draw.random() < 0.35:
            given["addend"] = self._store(
                self._normal(*self.shape), draw.choice([self.dtype, *WIDE])
            )

    def storage(self):
        draw = self._draw
        return draw.choice(["padded", "sliced"] if draw.random() < 0.7 else get_args(Storage))

    def _size(self, limit):
        draw = self._draw
        whole, aligned = draw.randrange(128, limit, 128), draw.randrange(16, limit, 16)
        return draw.choice([whole, whole, aligned, draw.randint(1, limit)])

    def _weight_scaling(self):
        return self._draw.choice(["128x128"] * 8 + ["row", "tensor", *get_args(fp8gemm.Scaling)])

    def _normal(self, *shape):
        return torch.randn(shape, generator=self._generator)

    def _integers(self, shape, limit):
        return torch.randint(-limit, limit + 1, shape, generator=self._generator)

    def _store(self, values, dtype):
        return poisoned(values.shape, dtype, self.storage(), self._device).copy_(values.to(dtype))

    def _routing(self, tokens, choices, experts):
        draw = self._draw
        total = experts * draw.choice([1, 1, 2, 4])
        mapped = draw.random() < 0.3
        first = 0 if mapped else draw.randint(0, total - experts)
        # From even, to nearly all for one expert. A token may choose an expert several times.
        popularity = (draw.choice([0, 1, 6]) * self._normal(total)).softmax(0).expand(tokens, -1)
        repeats = choices > total or draw.random() < 0.3
        ids = popularity.clamp_min(1e-9).multinomial(choices, repeats, generator=self._generator)

        dtype = draw.choice([torch.int32, torch.int64, draw.choice(INTEGERS)])
        if draw.random() < 0.4:
            # Some have a local id in their low bits. Narrower types wrap them in other ways.
            bad = [-1, -1, total, -(2**31), 2**31 - 1, 2**31, 2**32 + first, -(2**63), 2**63 - 1]
            for _ in range(1 + ids.numel() // 4):
                ids[draw.randrange(tokens), draw.randrange(choices)] = draw.choice(bad)
        if tokens > 4 and draw.random() < 0.2:
            ids[draw.randrange(tokens) :] = -1
        routing = {"topk_ids": self._store(ids, dtype), "first_expert": first, "expert_map": None}
        if mapped:
            places = torch.randperm(total, generator=self._generator)
            places = places.where(places < experts, draw.choice([-1, -1, experts]))
            routing["expert_map"] = self._store(
                places[None], draw.choice([torch.int32, torch.int64])
            )[0]
        return routing

    def _routing_weights(self, is_local, on_input):
        weights = self._normal(*is_local.shape)
        if on_input:
            weights = weights.sign() * 2.0 ** self._integers(is_local.shape, 1)
        return self._store(weights.where(is_local, math.nan), self._draw.choice(WIDE))

    def _quantized(self, shape, scaling, size):
        """Data and scales, whose values have about that size."""
        dtype = self._draw.choice([E4M3, E4M3, E5M2])
        if not self._exact:
            return reference_quantize(self._normal(*shape) * size, scaling, dtype=dtype)
        exponents = self._integers(scale_shape(shape, scaling), 1) + round(math.log2(size / 3))
        return self._integers(shape, 4).to(dtype), 2.0**exponents

    def _tokens(self, is_used):
        draw = self._draw
        if draw.random() < 0.7:
            # A block of these has a power of two for its scale, since 448 is 7 * 64.
            exact = self._integers(self.shape, 2) * 0.875
            values = exact if self._exact else self._normal(*self.shape)
            dtype = draw.choice([self.dtype, self.dtype, *WIDE])
            return self._store(values.where(is_used[:, None], math.nan), dtype)
        scaling = draw.choice(["1x128", "1x128", "row", "tensor", "1x64", "1x32"])
        data, scales = self._quantized(self.shape, scaling, 1)
        if scaling != "tensor":
            scales[~is_used] = math.nan
        values = data.float().where(is_used[:, None], math.nan)
        return self._store(values, data.dtype), self._store_scales(scales)

    def _weights(self, is_used, n, k, scaling):
        data, scales = self._quantized((len(is_used), n, k), scaling, k**-0.5)
        scales[~is_used] = math.nan
        return self._store(data, data.dtype), self._store_scales(scales)

    def _store_scales(self, scales):
        """E8M0 rounds those that are no power of two, and they are then as good as any others."""
        return self._store(scales, self._draw.choice([torch.float32, torch.float32, E8M0]))

    def _packed(self, is_used, n, k, format):
        scaling = self._draw.choice(["1x32", "1x128"]) if format == "int4" else "1x32"
        size = 2.0 ** round(math.log2(k**-0.5 / (8 if self._exact else 1)))
        kind = format, scaling, self._draw.choice(WIDE)
        stored = draw_weights(
            (len(is_used), n, k), *kind, self._generator, exact=self._exact, size=size
        )
        b, scales = pack_exactly(*(x.to(self._device) for x in stored), format)
        scales.view(torch.uint8)[~is_used] = POISON
        return self._store(b, b.dtype), scales
