"""Times schedules on this GPU, and stores the winners where the compiler finds them."""

from __future__ import annotations

import argparse
import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import torch

import fp8gemm
from fp8gemm._ir.packing import WeightFormat
from fp8gemm.bench.workloads import LAYOUTS, make_case
from fp8gemm.tune import Case, ExpertCase, tune
from fp8gemm.tune._search import DEFAULT_TOP

_SIZES = re.compile(r"[1-9]\d*(,[1-9]\d*)*")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    try:
        cases = [case for shape in arguments.shapes for case in _cases(shape, arguments)]
        tune(cases, top=arguments.top or None, path=arguments.file)
    except (OSError, ValueError, fp8gemm.Error) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    print(f"Stored the winners in {arguments.file}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fp8gemm.tune", description=__doc__)
    add = parser.add_argument
    add(
        "shapes",
        nargs="+",
        help="MxNxK, GxMxNxK if grouped, or GxTxHxI for moe; a size may be a list: 1,16x576x7168",
    )
    add("--layout", choices=[*LAYOUTS, "moe"], default="dense", help="default: %(default)s")
    add(
        "--top",
        type=int,
        default=DEFAULT_TOP,
        help="candidates, or 0 for all; default: %(default)s",
    )
    add("--file", type=Path, default=fp8gemm.default_tuning_file(), help="default: %(default)s")
    add("--out-dtype", choices=("bfloat16", "float16", "float32"))
    add("--a-scaling", choices=get_args(fp8gemm.Scaling))
    add("--b-scaling", choices=get_args(fp8gemm.Scaling))
    add("--a-scale-dtype", choices=("float32", "float8_e8m0fnu"))
    add("--b-scale-dtype", choices=("float32", "float8_e8m0fnu", "bfloat16", "float16"))
    add("--b-format", choices=get_args(WeightFormat), help="for packed weights")
    add("--top-k", type=int, help="for moe: the experts that a token chooses; default: 8")
    add("--batch-invariant", action="store_true")
    add("--max-sms", type=int)
    return parser


def _cases(shape: str, arguments: argparse.Namespace) -> Iterator[Case | ExpertCase]:
    form = {"dense": "MxNxK", "wgrad": "MxNxK", "moe": "GxTxHxI"}.get(arguments.layout, "GxMxNxK")
    lists = shape.split("x")
    if len(lists) != len(form.split("x")) or not all(map(_SIZES.fullmatch, lists)):
        raise ValueError(f"{shape!r} is not {form}, as the layout {arguments.layout!r} needs")

    dtypes = ("out_dtype", "a_scale_dtype", "b_scale_dtype")
    given = {name: getattr(torch, x) for name in dtypes if (x := getattr(arguments, name))} | {
        "b_format": arguments.b_format,
        "a_scaling": arguments.a_scaling,
        "b_scaling": arguments.b_scaling or (arguments.b_format and "1x32"),
        "batch_invariant": arguments.batch_invariant,
        "max_sms": arguments.max_sms,
        "top_k": arguments.top_k,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    is_layer = arguments.layout == "moe"
    for name in options:
        if not hasattr(ExpertCase if is_layer else Case, name):
            flag = name.replace("_", "-")
            raise ValueError(f"--{flag} does not apply to the layout {arguments.layout!r}; omit it")
    for *groups, m, n, k in itertools.product(*(map(int, sizes.split(",")) for sizes in lists)):
        if is_layer:
            yield ExpertCase(groups[0], m, n, k, **options)
        else:
            yield make_case(arguments.layout, *groups or [1], m=m, n=n, k=k).but(**options)


if __name__ == "__main__":
    sys.exit(main())
