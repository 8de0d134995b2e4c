"""Random problems under random legal schedules. See --property-cases and --property-seed."""

import json
import random
import re
from collections.abc import Callable
from typing import get_args

import torch

import fp8gemm
from common import E4M3, E5M2, E8M0
from fp8gemm._compile.selection import rank_schedules
from fp8gemm._ir.epilogue import GATED_ACTIVATIONS
from fp8gemm._ir.shapes import round_up
from fp8gemm.testing import Case, FusedCall, Fusion, grouped_case, kernel_of, run_and_check
from fp8gemm.testing.running import query_of
from fp8gemm.testing.storage import Storage

SCHEDULE_ATTEMPTS = 2000
ALONG_K = ("k_grouped", "k_flat")
USUAL_SCALINGS = ["1x128", "128x128", "row", "tensor"]
# The selector's refusals, and those that point at the schedule itself. Any other is a fault.
RULE_OF_SCHEDULES = re.compile(r"impossible schedule|error: .*\n.*#fp8gemm.schedule<")


def test_random_case(device, property_seed):
    draw = random.Random(property_seed)
    # A GPU has the time for more tiles and longer rings.
    limit = draw.choice([300, 1500]) if device.type == "cuda" else 300
    case = _with_options(draw, _with_types(draw, _sizes(draw, limit)))
    if draw.random() < 0.85:
        case = _with_legal_schedule(draw, case, kernel_of)
    fp8gemm.configure_emulator(sm_count=draw.choice([2, 3, 4, 7]), seed=property_seed)
    print(case, "with the pieces", case.pieces(), kernel_of(case).ir, sep="\n")
    run_and_check(case, device, seed=property_seed)


def test_random_epilogue(device, property_seed):
    draw = random.Random(f"epilogue {property_seed}")
    limit = draw.choice([300, 1500]) if device.type == "cuda" else 300
    case = _with_options(draw, _with_types(draw, _sizes(draw, limit)))
    quantizes = not case.accumulate and draw.random() < 0.4
    fusion = _fusion(draw, case, quantizes)
    case = case.but(
        n=case.n * 2 if fusion.activation in GATED_ACTIVATIONS else case.n,
        out_dtype=draw.choice([E4M3, E5M2]) if quantizes else case.out_dtype,
        # Only promoted sums of exact data are exact.
        fast_accum=False,
    )
    call = FusedCall(case, fusion, device, property_seed)

    def explain(case: Case) -> fp8gemm.Kernel:
        return fp8gemm.explain(call.run, schedule=case.schedule)

    if draw.random() < 0.85:
        case = _with_legal_schedule(draw, case, explain, whole_blocks=quantizes)
    fp8gemm.configure_emulator(sm_count=draw.choice([2, 3, 4, 7]), seed=property_seed)
    print(case, fusion, "with the pieces", case.pieces(), explain(case).ir, sep="\n")
    call.run(schedule=case.schedule)
    call.check()


def test_offered_schedules_compile_to_their_predicted_shared_memory(property_seed):
    draw = random.Random(f"offered {property_seed}")
    case = _with_options(draw, _with_types(draw, _sizes(draw, draw.choice([300, 8000]))))
    offered = rank_schedules(*query_of(case), count=None).candidates
    for candidate in draw.sample(offered, 2):
        kernel = kernel_of(case.but(schedule=candidate.schedule))
        (launch,) = json.loads(kernel.artifact)["launches"]
        assert launch["shared_bytes"] == candidate.shared_bytes, kernel.ir


def _fusion(draw: random.Random, case: Case, quantizes: bool) -> Fusion:
    sharing = [None, "shared", "per_group" if case.grouping else "shared"]
    activation = draw.choice([None, "swiglu", *get_args(fp8gemm.Activation)])
    return Fusion(
        alpha=draw.choice([None, 0.7, *sharing]),
        bias=draw.choice(sharing),
        activation=activation,
        clamp=draw.choice([None, 1.25]) if activation in GATED_ACTIVATIONS else None,
        row_weights=draw.random() < 0.4,
        residual=draw.random() < 0.4,
        power_of_two=quantizes and draw.random() < 0.5,
        dtype=draw.choice([torch.bfloat16, torch.float16, torch.float32]),
        storage=draw.choice(get_args(Storage)),
        out_scale_storage=draw.choice(get_args(Storage)),
    )


def _size(draw: random.Random, limit: int) -> int:
    """Favours the edges of tiles."""
    near_edge = draw.randrange(64, limit + 1, 64) + draw.choice([-1, 0, 0, 1])
    return draw.choice([draw.randint(1, 16), near_edge, near_edge, draw.randint(1, limit)])


def _sizes(draw: random.Random, limit: int) -> Case:
    grouping = draw.choice([None, "batched", *get_args(fp8gemm.Grouping)])
    # TMA can store only rows that are a multiple of 16 bytes.
    n = _size(draw, limit) if draw.random() < 0.3 else draw.randrange(8, limit, 8)
    m, k = _size(draw, limit), _size(draw, 2 * limit)
    if grouping is None:
        return Case(m, n, k)

    groups = range(draw.randint(1, 5))
    if grouping == "batched":
        return Case(_size(draw, limit // 2), n, k, grouping, len(groups))
    if grouping in ALONG_K:
        sizes = [128 * draw.randint(0, limit // 128) for _ in groups]
        return grouped_case(grouping, sizes, m=m, n=n, k=sum(sizes) + draw.choice([0, 0, 128]))

    sizes = [_size(draw, limit // 2) if draw.random() < 0.75 else 0 for _ in groups]
    alignment = draw.choice([1, 1, 8, 128]) if grouping == "offsets" else 1
    needed = grouped_case(grouping, sizes, n=n, k=k, alignment=alignment).m
    m = needed + draw.choice([0, draw.randint(1, 200)])
    return grouped_case(grouping, sizes, m=m, n=n, k=k, alignment=alignment)


def _with_types(draw: random.Random, case: Case) -> Case:
    fast_accum = draw.random() < 0.15
    scalings = (
        ["row", "tensor"] if fast_accum else [*USUAL_SCALINGS * 4, *get_args(fp8gemm.Scaling)]
    )
    case = case.but(
        a_dtype=draw.choice([E4M3, E5M2]),
        b_dtype=draw.choice([E4M3, E5M2]),
        out_dtype=draw.choice([torch.bfloat16, torch.float16, torch.float32]),
        a_scaling=draw.choice(scalings),
        b_scaling=draw.choice(scalings),
        a_scale_dtype=draw.choice([torch.float32, torch.float32, E8M0]),
        b_scale_dtype=draw.choice([torch.float32, torch.float32, E8M0]),
        fast_accum=fast_accum,
    )
    if not fast_accum and draw.random() < 0.1:
        # MXFP8, whose scales may travel four to a word.
        exponents = {"a_scale_dtype": E8M0, "b_scale_dtype": E8M0}
        return case.but(a_scaling="1x32", b_scaling=draw.choice(["1x32", "32x32"]), **exponents)
    if fast_accum or case.grouping in ALONG_K or draw.random() < 0.7:
        return case
    format, scaling = draw.choice([("mxfp4", "1x32"), ("int4", draw.choice(["1x32", "1x128"]))])
    return case.but(
        k=round_up(case.k, 32),
        b_format=format,
        b_scaling=scaling,
        b_scale_dtype=draw.choice([torch.bfloat16, torch.float16, torch.float32]),
    )


def _with_options(draw: random.Random, case: Case) -> Case:
    def storage() -> Storage:
        addressable = ["padded", "sliced", "interleaved"]
        return draw.choice(addressable if draw.random() < 0.7 else get_args(Storage))

    accumulate = draw.random() < 0.3
    has_padding = case.grouping not in (None, "batched", *ALONG_K)
    return case.but(
        a_storage=storage(),
        b_storage=storage(),
        out_storage=storage(),
        scale_storage=draw.choice([None, *get_args(Storage)]),
        accumulate=accumulate,
        zero_padding=has_padding and not accumulate and draw.random() < 0.5,
        batch_invariant=draw.random() < 0.1,
        dependent_launch=draw.random() < 0.2,
        # Few SMs make each loop over many tiles on a GPU too.
        max_sms=draw.choice([None, None, 2, 3, 6]),
    )


def _with_legal_schedule(
    draw: random.Random,
    case: Case,
    explain: Callable[[Case], object],
    *,
    whole_blocks: bool = False,
) -> Case:
    """The compiler alone knows what is legal, so draw until it agrees."""
    # Fewer swapped schedules are legal, so drawing this each time would make them rare.
    swap = draw.random() < 0.4 or case.b_format is not None
    for _ in range(SCHEDULE_ATTEMPTS):
        schedule = _schedule(draw, swap)
        if whole_blocks:
            schedule |= {"tile_n": draw.choice([128, 128, 256]), "ctas_per_sm": 1}
        try:
            explain(case.but(schedule=schedule))
        except fp8gemm.CompileError as error:
            if not RULE_OF_SCHEDULES.search(str(error)):
                raise
            continue
        return case.but(schedule=schedule)
    raise AssertionError(f"none of {SCHEDULE_ATTEMPTS} schedules is legal for {case}")


def _schedule(draw: random.Random, swap: bool) -> dict[str, int]:
    cluster = draw.choice([{}, {"cluster_m": 2}, {"cluster_n": 2}, {"split_k": draw.randint(2, 8)}])
    rows = draw.choice([64, 64, 128, 192, 256])
    steps = [(8, 33, 8), (8, 257, 8), (64, 257, 64)]
    columns = draw.randrange(*draw.choice(steps))
    return {
        "tile_m": columns if swap else rows,
        "tile_n": rows if swap else columns,
        "stages": draw.randint(2, 6),
        "consumers": draw.randint(1, 2),
        "band": draw.choice([1, 2, 3, 8]),
        "unroll": draw.choice([1, 2, 3, 4]),
        "store_stages": draw.randint(0, 3),
        "swap": swap,
        "ctas_per_sm": draw.choice([1, 1, 2, 3, 4]),
        "stream_b": draw.random() < 0.2,
        "skip_empty": draw.random() < 0.85,
        "dynamic": not cluster and draw.random() < 0.5,
        "halve_tail": not swap and rows % 128 == 0 and draw.random() < 0.6,
        **cluster,
    }
