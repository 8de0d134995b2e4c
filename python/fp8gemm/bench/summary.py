"""Turns the benchmark's CSV into Markdown tables and an SVG chart. It needs no GPU."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from fp8gemm.bench.chart import draw_chart
from fp8gemm.bench.contenders import EPILOGUES, FP8, OURS, PEERS
from fp8gemm.bench.floor import describe_floor
from fp8gemm.bench.results import Run, Times, divide, format_number, geometric_mean, read_run


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m fp8gemm.bench.summary", description=__doc__)
    parser.add_argument("csv", type=Path, help="what python -m fp8gemm.bench wrote")
    parser.add_argument("--svg", type=Path, help="where to write the chart")
    arguments = parser.parse_args(argv)
    try:
        run = read_run(arguments.csv)
        if arguments.svg:
            arguments.svg.write_text(draw_chart(run))
    except (OSError, ValueError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    print(write_markdown(run))
    return 0


def write_markdown(run: Run) -> str:
    environment = ", ".join(f"{name} {value}" for name, value in run.environment.items())
    blocks = [
        f"Measured with {environment}.",
        "A ratio is the faster peer's time over fp8gemm's, and losses are in bold. A suite's "
        "figures are geometric means. " + describe_floor(run.environment.get("card", "")),
        _table(_suite_row(name, cases) for name, cases in run.suites.items()),
    ]
    for name, cases in run.suites.items():
        blocks += [f"### {name}", _table(map(_case_row, cases))]
    return "\n\n".join(blocks)


def _suite_row(name: str, cases: Sequence[Times]) -> dict[str, str]:
    def mean(values: Iterable[float | None]) -> str:
        return format_number(geometric_mean(values), ".3f")

    ratios = [case.ratio for case in cases if case.ratio]
    stand_ins = [case.stand_in_ratio for case in cases if case.stand_in_ratio]
    peers = [peer for peer in PEERS if any(peer in case.us for case in cases)]
    # With one peer, these would only repeat the ratio.
    against = {x: geometric_mean(case.ratio_to(x) for case in cases) for x in peers if peers[1:]}
    return {
        "Suite": name,
        "Cases": str(len(cases)),
        "Failed": str(sum(OURS not in case.us for case in cases) or "-"),
        "Ratio": _ratio(geometric_mean(ratios)),
        **{f"Against {peer}": _ratio(against.get(peer)) for peer in PEERS},
        "Worst": _ratio(min(ratios, default=None)),
        "Best": _ratio(max(ratios, default=None)),
        "Losses": str(sum(ratio < 1 for ratio in ratios)),
        "Stand-in's ratio": _ratio(geometric_mean(stand_ins)),
        "Stand-in's worst": _ratio(min(stand_ins, default=None)),
        "Time / floor": mean(case.over_floor for case in cases),
        "Peer's time / floor": mean(divide(case.faster_peer, case.floor) for case in cases),
        "Speed-up by tuning": mean(case.tuning_gain for case in cases),
        "Slow-down by `batch_invariant`": mean(case.invariance_cost for case in cases),
        "Speed-up by `dependent_launch`": mean(case.dependent_gain for case in cases),
        "Speed-up over FP8": mean(case.gain_over_fp8 for case in cases),
    }


def _case_row(case: Times) -> dict[str, str]:
    return {
        "Case": case.shape,
        f"{OURS} (us)": format_number(case.us.get(OURS), ".2f", "**failed**"),
        **{f"{peer} (us)": format_number(case.us.get(peer), ".2f") for peer in PEERS},
        "With FP8 weights (us)": format_number(case.us.get(FP8), ".2f"),
        "Ratio": _ratio(case.ratio),
        "Stand-in's ratio": _ratio(case.stand_in_ratio),
        "Time / floor": format_number(case.over_floor, ".2f"),
        **{
            f"x with {name}": format_number(case.epilogue_costs.get(name), ".3f")
            for name in EPILOGUES
        },
        **{f"{name} (MB)": format_number(case.peak_mb.get(name), ".1f") for name in (OURS, *PEERS)},
    }


def _ratio(ratio: float | None) -> str:
    text = format_number(ratio, ".3f")
    return f"**{text}**" if ratio and ratio < 1 else text


def _table(rows: Iterable[dict[str, str]]) -> str:
    """Leaves out the columns that are empty."""
    body = list(rows)
    columns = [name for name in body[0] if any(row[name] != "-" for row in body)]
    lines = [columns, ["---"] + ["---:"] * (len(columns) - 1)]
    lines += [[row[name] for name in columns] for row in body]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    sys.exit(main())
