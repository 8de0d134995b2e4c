"""An SVG chart of each case's ratio, on a logarithmic scale: a loss looks as large as a win."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from html import escape

from fp8gemm.bench.contenders import OURS
from fp8gemm.bench.results import Run, Times, geometric_mean

# These can be told apart with any kind of colour vision.
_WIN, _LOSS, _INK, _GRID = "#0072b2", "#d55e00", "#222222", "#dddddd"
_TICKS = (0.25, 0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 4)

# In pixels.
_MARGIN, _HEADER, _ROW = 16, 76, 14
_LABEL, _VALUE, _BARS = 130, 36, 260
_COLUMN = _LABEL + _VALUE + _BARS + _VALUE
# Above each suite, for its heading.
_HEADING_ROWS = 2

_Suites = list[tuple[str, list[Times]]]


class _Axis:
    """Spans every ratio, and always some way to each side of 1."""

    def __init__(self, ratios: Sequence[float]) -> None:
        self._least, self._most = min(0.8, *ratios, 1), max(1.25, *ratios, 1)
        self.ticks = [tick for tick in _TICKS if self._least <= tick <= self._most]

    def x(self, ratio: float) -> float:
        share = math.log(ratio / self._least) / math.log(self._most / self._least)
        return _LABEL + _VALUE + _BARS * share


def draw_chart(run: Run) -> str:
    suites = list(run.suites.items())
    axis = _Axis([case.ratio for _, cases in suites for case in cases if case.ratio])
    cut = min(range(1, len(suites) + 1), key=lambda i: max(_rows(suites[:i]), _rows(suites[i:])))
    columns = [column for column in (suites[:cut], suites[cut:]) if column]
    width = 2 * (_COLUMN + _MARGIN)
    height = _HEADER + _ROW * max(map(_rows, columns)) + _MARGIN

    title = f"The faster peer's time over fp8gemm's ({run.environment.get('card', 'no card')})"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(_MARGIN, 26, title, style='font-size="15" font-weight="bold"'),
        _text(_MARGIN, 44, "Left of 1: fp8gemm is slower.", _LOSS),
        _text(_MARGIN + 190, 44, "Right of 1: fp8gemm is faster.", _WIN),
    ]
    for position, column in enumerate(columns):
        parts.append(f'<g transform="translate({_MARGIN + position * _COLUMN} {_HEADER})">')
        parts += [*_draw_column(column, axis), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def _rows(suites: _Suites) -> int:
    return sum(_HEADING_ROWS + len(cases) for _, cases in suites)


def _draw_column(suites: _Suites, axis: _Axis) -> Iterator[str]:
    for tick in axis.ticks:
        yield _text(axis.x(tick), -2, f"{tick:g}", style='text-anchor="middle"')
    y = 0
    for name, cases in suites:
        y += _HEADING_ROWS * _ROW
        mean = geometric_mean(case.ratio for case in cases)
        heading = f"{name}: geometric mean {mean:.2f}" if mean else name
        yield _text(0, y - 6, heading, style='font-weight="bold"')
        for tick in axis.ticks:
            yield _box(axis.x(tick) - 0.5, y, 1, _ROW * len(cases), _INK if tick == 1 else _GRID)
        for case in cases:
            yield from _draw_case(case, axis, y)
            y += _ROW


def _draw_case(case: Times, axis: _Axis, y: float) -> Iterator[str]:
    baseline, to_the_left = y + _ROW - 3, 'text-anchor="end"'
    yield _text(_LABEL, baseline, case.shape, style=to_the_left)
    one, ratio = axis.x(1), case.ratio
    if OURS not in case.us:
        yield _text(one - 4, baseline, "failed", _LOSS, to_the_left)
    elif ratio is None:
        yield _text(one + 4, baseline, "no peer")
    elif ratio < 1:
        yield _box(axis.x(ratio), y + 2, one - axis.x(ratio), _ROW - 4, _LOSS)
        yield _text(axis.x(ratio) - 4, baseline, f"{ratio:.2f}", _LOSS, to_the_left)
    else:
        yield _box(one, y + 2, axis.x(ratio) - one, _ROW - 4, _WIN)
        yield _text(axis.x(ratio) + 4, baseline, f"{ratio:.2f}", _WIN)


def _text(x: float, y: float, text: str, colour: str = _INK, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:g}" fill="{colour}" {style}>{escape(text, False)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:g}" width="{width:.1f}" height="{height:g}" fill="{colour}"/>'
