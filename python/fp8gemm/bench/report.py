"""The table and the CSV. Each row is flushed at once, so an interrupted run keeps its results."""

from __future__ import annotations

import csv
import dataclasses
import statistics
from typing import TextIO

from fp8gemm.bench.contenders import OURS, PEERS
from fp8gemm.bench.measure import Outcome
from fp8gemm.bench.workloads import Workload

_RIVALS = (*PEERS, "faster")
_RATIO_COLUMNS = tuple(f"vs_{rival}" for rival in _RIVALS)
_ENVIRONMENT_COLUMNS = ("card", "cuda", "torch", "fp8gemm", "deep_gemm")
_CSV_COLUMNS = (
    *("suite", "case", "contender", "us", "tflops", *_RATIO_COLUMNS),
    *("error_norm", "schedule", "load_s", "failure", *_ENVIRONMENT_COLUMNS),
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

    def ratios(self, name: str) -> list[float | None]:
        """The time of each rival over that of `name`. Above 1 is a win."""
        own = self.seconds(name)
        return [other / own if own and other else None for other in map(self.seconds, _RIVALS)]


class Report:
    def __init__(self, table: TextIO, csv_file: TextIO, total: int) -> None:
        self._table, self._csv_file, self._total = table, csv_file, total
        self._csv = csv.DictWriter(csv_file, _CSV_COLUMNS)
        self._csv.writeheader()
        self._suites: dict[str, list[Result]] = {}
        self._count = 0
        # Of fp8gemm with its own schedule. Peers and given schedules may fail without harm.
        self.failures = 0

    def add(self, workload: Workload, result: Result) -> None:
        if self._count == 0:
            self._print(", ".join(f"{name} {value}" for name, value in result.environment.items()))
            self._print("Times are in microseconds. A ratio above 1 means that fp8gemm is faster.")
            self._print_row("", "case", [OURS, "TFLOPS", *PEERS, *_RATIO_COLUMNS])
        self._count += 1
        self._suites.setdefault(workload.suite, []).append(result)
        self.failures += bool(result.outcomes[OURS].failure)
        self._write_csv(workload, result)

        self._print_times(f"{self._count}/{self._total}", workload.name, workload, result, OURS)
        given = [name for name in result.outcomes if name not in (OURS, *PEERS)]
        timed = [name for name in given if result.seconds(name)]
        if timed:
            best = min(timed, key=lambda name: result.seconds(name) or 0)
            self._print_times("", f"  best of {len(timed)} given", workload, result, best)
            self._print(f"{'':10}{best}")
        for name, outcome in result.outcomes.items():
            if outcome.failure:
                self._print(f"{'':10}FAILED {name}: {outcome.failure}")

    def finish(self) -> None:
        self._print("\nGeometric means, and the time from IR to loaded kernel:")
        self._print_row("", "suite", ["timed", "worst", "", "load (s)", *_RATIO_COLUMNS])
        for suite, results in self._suites.items():
            by_rival = zip(*(result.ratios(OURS) for result in results), strict=True)
            ratios = [list(filter(None, column)) for column in by_rival]
            timed = sum(result.seconds(OURS) is not None for result in results)
            load = max(filter(None, (result.load_seconds for result in results)), default=None)
            means = [statistics.geometric_mean(column) if column else None for column in ratios]
            cells = [f"{timed}/{len(results)}", _format(min(ratios[-1], default=None), ".3f"), ""]
            cells += [_format(load, ".2f"), *(_format(mean, ".3f") for mean in means)]
            self._print_row("", suite, cells)

    def _write_csv(self, workload: Workload, result: Result) -> None:
        for name, outcome in result.outcomes.items():
            ratios = (_format(ratio, ".4f", "") for ratio in result.ratios(name))
            self._csv.writerow(
                {
                    "suite": workload.suite,
                    "case": workload.name,
                    "contender": name if name in (OURS, *PEERS) else "given",
                    "us": _format(_microseconds(outcome.seconds), ".3f", ""),
                    "tflops": _format(_teraflops(workload, outcome.seconds), ".1f", ""),
                    **dict(zip(_RATIO_COLUMNS, ratios, strict=True)),
                    "error_norm": _format(outcome.error_norm, ".2e", ""),
                    "schedule": outcome.schedule or ("" if name in (OURS, *PEERS) else name),
                    "load_s": _format(result.load_seconds if name == OURS else None, ".3f", ""),
                    "failure": outcome.failure,
                    **result.environment,
                }
            )
        self._csv_file.flush()

    def _print_times(
        self, progress: str, label: str, workload: Workload, result: Result, name: str
    ) -> None:
        seconds = result.seconds(name)
        cells = [
            _format(_microseconds(seconds), ".2f"),
            _format(_teraflops(workload, seconds), ".0f"),
            *(_format(_microseconds(result.seconds(peer)), ".2f") for peer in PEERS),
            *(_format(ratio, ".3f") for ratio in result.ratios(name)),
        ]
        self._print_row(progress, label, cells)

    def _print_row(self, progress: str, label: str, cells: list[str]) -> None:
        widths = (8, 7, 9, 9, 12, 12, 10)
        aligned = "".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        self._print(f"{progress:8}{label:29}{aligned}")

    def _print(self, line: str) -> None:
        print(line, file=self._table, flush=True)


def _microseconds(seconds: float | None) -> float | None:
    return seconds and seconds * 1e6


def _teraflops(workload: Workload, seconds: float | None) -> float | None:
    return seconds and workload.flops / seconds / 1e12


def _format(value: float | None, spec: str, missing: str = "-") -> str:
    return missing if value is None else format(value, spec)
