"""The results of a run, read back from its CSV."""

from __future__ import annotations

import dataclasses
import itertools
import statistics
from collections.abc import Iterable
from pathlib import Path

from fp8gemm.bench.contenders import (
    CANDIDATE,
    DEPENDENT,
    EPILOGUES,
    FP8,
    INVARIANT,
    OURS,
    PEERS,
    STAND_IN,
)
from fp8gemm.bench.files import at_line, read_rows

ENVIRONMENT_COLUMNS = ("card", "cuda", "torch", "fp8gemm", "deep_gemm", "vllm", "humming")
# Release 0.1 had no column for vLLM or Humming.
_NEEDED_COLUMNS = {"suite", "case", "contender", "us", "floor_us", *ENVIRONMENT_COLUMNS[:-2]}


@dataclasses.dataclass
class Times:
    """The microseconds of one case, by kind of contender. Of several of a kind, the best."""

    shape: str
    floor: float | None
    us: dict[str, float] = dataclasses.field(default_factory=dict)
    peak_mb: dict[str, float] = dataclasses.field(default_factory=dict)

    @property
    def faster_peer(self) -> float | None:
        return min((self.us[peer] for peer in PEERS if peer in self.us), default=None)

    @property
    def ratio(self) -> float | None:
        return divide(self.faster_peer, self.us.get(OURS))

    def ratio_to(self, peer: str) -> float | None:
        return divide(self.us.get(peer), self.us.get(OURS))

    @property
    def over_floor(self) -> float | None:
        return divide(self.us.get(OURS), self.floor)

    @property
    def tuning_gain(self) -> float | None:
        """A tuner would keep the model's choice unless a candidate beat it."""
        gain = divide(self.us.get(OURS), self.us.get(CANDIDATE))
        return gain and max(gain, 1)

    @property
    def invariance_cost(self) -> float | None:
        return divide(self.us.get(INVARIANT), self.us.get(OURS))

    @property
    def stand_in_ratio(self) -> float | None:
        return divide(self.faster_peer, self.us.get(STAND_IN))

    @property
    def dependent_gain(self) -> float | None:
        return divide(self.us.get(OURS), self.us.get(DEPENDENT))

    @property
    def gain_over_fp8(self) -> float | None:
        return divide(self.us.get(FP8), self.us.get(OURS))

    @property
    def epilogue_costs(self) -> dict[str, float]:
        costs = {name: divide(self.us.get(name), self.us.get(OURS)) for name in EPILOGUES}
        return {name: cost for name, cost in costs.items() if cost}


@dataclasses.dataclass
class Run:
    environment: dict[str, str]
    suites: dict[str, list[Times]]


def read_run(path: Path) -> Run:
    (_, header), *rows = read_rows(path) or [(1, [])]
    if not rows or not set(header) >= _NEEDED_COLUMNS:
        raise ValueError(f"{path} holds no results of python -m fp8gemm.bench")

    run = Run({}, {})
    cases: dict[str, Times] = {}
    for line, cells in rows:
        row = dict(itertools.zip_longest(header, cells, fillvalue=""))
        with at_line(path, line):
            run.environment |= {name: row[name] for name in ENVIRONMENT_COLUMNS if row.get(name)}
            if row["case"] not in cases:
                floor = float(row["floor_us"]) if row["floor_us"] else None
                cases[row["case"]] = Times(row["case"].rpartition("/")[2], floor)
                run.suites.setdefault(row["suite"], []).append(cases[row["case"]])
            if row["us"]:
                times, us = cases[row["case"]].us, float(row["us"])
                times[row["contender"]] = min(us, times.get(row["contender"], us))
            if row.get("peak_mb"):
                cases[row["case"]].peak_mb[row["contender"]] = float(row["peak_mb"])
    return run


def divide(x: float | None, y: float | None) -> float | None:
    return x / y if x and y else None


def geometric_mean(values: Iterable[float | None]) -> float | None:
    """Of those that there are."""
    present = list(filter(None, values))
    return statistics.geometric_mean(present) if present else None


def format_number(value: float | None, spec: str, missing: str = "-") -> str:
    return missing if value is None else format(value, spec)
