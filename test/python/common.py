"""Cases and helpers that several test files use."""

import torch

from fp8gemm._compile.selection import rank_schedules
from fp8gemm._compile.tuning import store_entry
from fp8gemm.testing import Case, grouped_case
from fp8gemm.testing.running import query_of

E4M3, E5M2, E8M0 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e8m0fnu

# Each with metadata has an empty group, and groups that end inside a tile.
ONE_OF_EACH = {
    "dense": Case(200, 136, 384),
    "batched": Case(70, 136, 256, "batched", 3, a_storage="interleaved", out_storage="interleaved"),
    "contiguous": grouped_case("contiguous", [130, 0, 37], n=136, k=256, m=400),
    "masked": grouped_case("masked", [70, 0, 150], n=136, k=256, m=150),
    "offsets": grouped_case("offsets", [67, 0, 141], n=136, k=256, m=230),
    "k_grouped": grouped_case("k_grouped", [256, 0, 128], m=100, n=136, b_scaling="1x128"),
}
GROUPED = {name: case for name, case in ONE_OF_EACH.items() if case.metadata}
GROUPED_ALONG_M = {name: case for name, case in GROUPED.items() if name != "k_grouped"}

# Legal, but not what any cost model would choose.
ODD_SCHEDULE = "#fp8gemm.schedule<tile_m = 64, tile_n = 24, stages = 2, band = 7>"


def store_winner(path, case: Case, schedule: str) -> None:
    """As if the tuner had found it."""
    ranking = rank_schedules(*query_of(case), 1)
    entry = {"problem": ranking.problem, "m": ranking.m, "schedule": schedule}
    store_entry(path, entry, ranking.bucket)


def same_bits(x: torch.Tensor, y: torch.Tensor) -> bool:
    """Unlike ==, this holds for NaNs and tells the zeros apart."""
    integers = {1: torch.int8, 2: torch.int16, 4: torch.int32}[x.itemsize]
    return x.dtype == y.dtype and torch.equal(x.view(integers), y.view(integers))


def short_name(value: object) -> str:
    return str(value).removeprefix("torch.").removeprefix("float8_")
