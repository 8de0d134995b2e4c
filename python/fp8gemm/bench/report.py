"""The table and the CSV. Each row is flushed at once, so an interrupted run keeps its results."""

from __future__ import annotations

import csv
import dataclasses
from typing import TextIO

from fp8gemm.bench.contenders import (
    CANDIDATE,
    DEPENDENT,
    EPILOGUES,
    FP8,
    GIVEN,
    INVARIANT,
    OURS,
    PEERS,
    STAND_IN,
)
from fp8gemm.bench.floor import describe_floor, floor_seconds
from fp8gemm.bench.measure import Outcome
from fp8gemm.bench.results import ENVIRONMENT_COLUMNS, Times, divide, format_number, geometric_mean
from fp8gemm.bench.workloads import Work

_VARIANTS = (INVARIANT, DEPENDENT, STAND_IN)
_RIVALS = (*PEERS, "faster")
_RATIO_COLUMNS = tuple(f"vs_{rival}" for rival in _RIVALS)
# Under the peers' times, the means have only the load time.
_BLANKS = [""] * (len(PEERS) - 1)
_CSV_COLUMNS = (
    *("suite", "case", "contender", "us", "tflops", *_RATIO_COLUMNS, "floor_us", "over_floor"),
    *("estimate_us", "error_norm", "schedule", "load_s", "peak_mb", "failure"),
    *ENVIRONMENT_COLUMNS,
)


@dataclasses.dataclass
class Result:
    outcomes: dict[str, Outcome]
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    # From IR to loaded kernel. It is measured for one case of each suite.
    load_seconds: float | None = None

    def seconds(self, name: str) -> float | None:
        if name == "faster":
            return min(filter(None, map(self.seconds, PEERS)), default=None)
        return self.outcomes[name].seconds if name in self.outcomes else None

    def kind(self, name: str) -> str:
        if name in (OURS, FP8, *_VARIANTS, *PEERS, *EPILOGUES):
            return name
        return GIVEN if self.outcomes[name].estimate_us is None else CANDIDATE

    def ranked(self, kind: str) -> list[str]:
        """Those of a kind that were timed, the fastest first."""
        timed = [name for name in self.outcomes if self.kind(name) == kind and self.seconds(name)]
        return sorted(timed, key=lambda name: self.seconds(name) or 0)

    def floor(self, workload: Work) -> float | None:
        return floor_seconds(workload, self.environment.get("card", ""))

    def times(self, workload: Work) -> Times:
        times = Times(workload.name, _microseconds(self.floor(workload)))
        for kind in (OURS, CANDIDATE, INVARIANT, FP8, *EPILOGUES):
            if names := self.ranked(kind):
                times.us[kind] = 1e6 * (self.seconds(names[0]) or 0)
        return times

    def ratios(self, name: str) -> list[float | None]:
        """The time of each rival over that of `name`. Above 1 is a win."""
        return [divide(self.seconds(rival), self.seconds(name)) for rival in _RIVALS]


class Report:
    def __init__(self, table: TextIO, csv_file: TextIO, total: int) -> None:
        self._table, self._csv_file, self._total = table, csv_file, total
        self._csv = csv.DictWriter(csv_file, _CSV_COLUMNS)
        self._csv.writeheader()
        self._suites: dict[str, list[Result]] = {}
        self._times: dict[str, list[Times]] = {}
        self._count = 0
        # Of fp8gemm. Peers may fail without harm, and a given schedule may be refused.
        self.failures = 0

    def add(self, workload: Work, result: Result) -> None:
        if self._count == 0:
            self._print(", ".join(f"{name} {value}" for name, value in result.environment.items()))
            self._print("Times are in microseconds. A ratio above 1 means that fp8gemm is faster.")
            self._print(describe_floor(result.environment.get("card", "")))
            self._print_row("", "case", [OURS, "TFLOPS", "x floor", *PEERS, *_RATIO_COLUMNS])
        self._count += 1
        self._suites.setdefault(workload.suite, []).append(result)
        self._times.setdefault(workload.suite, []).append(result.times(workload))
        self.failures += any(
            result.kind(name) not in PEERS and not (outcome.refused and result.kind(name) == GIVEN)
            for name, outcome in result.outcomes.items()
            if outcome.failure
        )
        self._write_csv(workload, result)

        self._print_times(f"{self._count}/{self._total}", workload.name, workload, result, OURS)
        for kind, plural in ((GIVEN, "given"), (CANDIDATE, "candidates")):
            if names := result.ranked(kind):
                self._print_times(
                    "", f"  best of {len(names)} {plural}", workload, result, names[0]
                )
                self._print(f"{'':10}{result.outcomes[names[0]].schedule}")
        for name in filter(result.seconds, _VARIANTS):
            self._print_times("", f"  {name}", workload, result, name)
        if gain := result.times(workload).gain_over_fp8:
            self._print(f"{'':10}{gain:.3f} times as fast as with FP8 weights")
        if costs := result.times(workload).epilogue_costs:
            self._print(" " * 10 + ", ".join(f"{name} {x - 1:+.1%}" for name, x in costs.items()))
        for name, outcome in result.outcomes.items():
            if outcome.failure:
                self._print(f"{'':10}FAILED {outcome.schedule or name}: {outcome.failure}")
            elif outcome.peak_bytes is not None:
                label = f"{name} ({outcome.schedule})" if outcome.schedule else name
                self._print(f"{'':10}{label}: a peak of {outcome.peak_bytes / 1e6:.1f} MB")
            for kernel, seconds in outcome.kernels:
                self._print(f"{'':10}{seconds * 1e6:9.2f}  {kernel[:70]}")

    def finish(self) -> None:
        self._print("\nGeometric means, and the time from IR to loaded kernel:")
        self._print_row(
            "", "suite", ["timed", "worst", "x floor", *_BLANKS, "load (s)", *_RATIO_COLUMNS]
        )
        for suite, results in self._suites.items():
            by_rival = zip(*(result.ratios(OURS) for result in results), strict=True)
            ratios = [list(filter(None, column)) for column in by_rival]
            timed = sum(result.seconds(OURS) is not None for result in results)
            load = max(filter(None, (result.load_seconds for result in results)), default=None)
            over_floor = geometric_mean(times.over_floor for times in self._times[suite])
            cells = [f"{timed}/{len(results)}", format_number(min(ratios[-1], default=None), ".3f")]
            cells += [format_number(over_floor, ".2f"), *_BLANKS, format_number(load, ".2f")]
            cells += [format_number(geometric_mean(column), ".3f") for column in ratios]
            self._print_row("", suite, cells)
        for suite, cases in self._times.items():
            if gain := geometric_mean(times.tuning_gain for times in cases):
                self._print(f"{suite}: tuning gives {gain:.3f} times the speed")
            if cost := geometric_mean(times.invariance_cost for times in cases):
                self._print(f"{suite}: {INVARIANT} takes {cost:.3f} times as long")
            if gain := geometric_mean(times.gain_over_fp8 for times in cases):
                self._print(f"{suite}: {gain:.3f} times as fast as with FP8 weights")

    def _write_csv(self, workload: Work, result: Result) -> None:
        floor = result.floor(workload)
        for name, outcome in result.outcomes.items():
            # FP8 weights have a higher floor than the case's own.
            over_floor = None if name == FP8 else divide(outcome.seconds, floor)
            ratios = (format_number(ratio, ".4f", "") for ratio in result.ratios(name))
            self._csv.writerow(
                {
                    "suite": workload.suite,
                    "case": workload.name,
                    "contender": result.kind(name),
                    "us": format_number(_microseconds(outcome.seconds), ".3f", ""),
                    "tflops": format_number(_teraflops(workload, outcome.seconds), ".1f", ""),
                    **dict(zip(_RATIO_COLUMNS, ratios, strict=True)),
                    "floor_us": format_number(_microseconds(floor), ".3f", ""),
                    "over_floor": format_number(over_floor, ".3f", ""),
                    "estimate_us": format_number(outcome.estimate_us, ".3f", ""),
                    "error_norm": format_number(outcome.error_norm, ".2e", ""),
                    "schedule": outcome.schedule or (name if result.kind(name) == GIVEN else ""),
                    "load_s": format_number(
                        result.load_seconds if name == OURS else None, ".3f", ""
                    ),
                    "peak_mb": format_number(divide(outcome.peak_bytes, 1e6), ".1f", ""),
                    "failure": outcome.failure,
                    **result.environment,
                }
            )
        self._csv_file.flush()

    def _print_times(
        self, progress: str, label: str, workload: Work, result: Result, name: str
    ) -> None:
        seconds = result.seconds(name)
        cells = [
            format_number(_microseconds(seconds), ".2f"),
            format_number(_teraflops(workload, seconds), ".0f"),
            format_number(divide(seconds, result.floor(workload)), ".2f"),
            *(format_number(_microseconds(result.seconds(peer)), ".2f") for peer in PEERS),
            *(format_number(ratio, ".3f") for ratio in result.ratios(name)),
        ]
        self._print_row(progress, label, cells)

    def _print_row(self, progress: str, label: str, cells: list[str]) -> None:
        widths = (9, 7, 8, 9, 9, 9, 9, 12, 12, 8, 11, 10)
        aligned = "".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        self._print(f"{progress:8}{label:29}{aligned}")

    def _print(self, line: str) -> None:
        print(line, file=self._table, flush=True)


def _microseconds(seconds: float | None) -> float | None:
    return seconds and seconds * 1e6


def _teraflops(workload: Work, seconds: float | None) -> float | None:
    return seconds and workload.flops / seconds / 1e12
