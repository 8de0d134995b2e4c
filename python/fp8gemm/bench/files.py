"""Reads the CSV and JSON files that users write, with the line of each entry for messages."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

_JSON_GAP = re.compile(r"[\s,:]*")


class Schedules(NamedTuple):
    """An entry of a file of schedules."""

    line: int
    pattern: str
    schedules: list[Any]


@contextlib.contextmanager
def at_line(path: Path, line: int) -> Iterator[None]:
    """Says where a ValueError is from."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}:{line}: {error}") from None


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The line and the cells of each row of a CSV that is not blank."""
    reader = csv.reader(io.StringIO(_read_text(path)), skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"{path}:{reader.line_num}: {error}") from None
    return [(line, cells) for line, cells in rows if any(cells)]


def read_schedules(path: Path) -> list[Schedules]:
    """A pattern that the file repeats has an entry for each time."""
    text = _read_text(path)

    def line_of(offset: int) -> int:
        return text.count("\n", 0, offset) + 1

    def check(is_right: bool, offset: int, rule: str) -> None:
        if not is_right:
            example = '{"mid": [{"tile_m": 64, "tile_n": 128, "stages": 6}]}'
            raise ValueError(f"{path}:{line_of(offset)}: {rule}, as in {example}")

    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}:{error.lineno}: {error.msg}, at column {error.colno}") from None
    start = len(text) - len(text.lstrip())
    check(isinstance(document, dict), start, "the file must map patterns to schedules")
    entries, items = [], _json_items(text, start)
    for (key_start, pattern), (start, schedules) in zip(items, items, strict=True):
        check(isinstance(schedules, list), start, f"the schedules of {pattern!r} must be in [ ]")
        for offset, schedule in _json_items(text, start):
            check(isinstance(schedule, (dict, str)), offset, "a schedule is a mapping or IR text")
        entries.append(Schedules(line_of(key_start), pattern, schedules))
    return entries


def _json_items(text: str, start: int) -> Iterator[tuple[int, Any]]:
    """Each key and value, with its offset, in the valid object or array that opens at `start`."""
    end = start + 1
    while (gap := _JSON_GAP.match(text, end)) and text[gap.end()] not in "]}":
        value, end = json.JSONDecoder().raw_decode(text, gap.end())
        yield gap.end(), value


def _read_text(path: Path) -> str:
    """Spreadsheets and Windows add a byte order mark, CRLF or UTF-16."""
    data = path.read_bytes()
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
