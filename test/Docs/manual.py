"""The pages of the manual, and their code blocks. docs/contributing.md explains the comments."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/**/*.md")]
GENERATED = {"ops.md", "passes.md"}

_BLOCK = re.compile(r"^(?:<!-- (\w+): ([^\n]*) -->\n)? *```(\w*)\n(.*?)^ *```$", re.M | re.S)


class Block(NamedTuple):
    comment: str | None
    argument: str | None
    language: str
    code: str


def read_blocks(page: Path) -> list[Block]:
    return [Block(*match.groups()) for match in _BLOCK.finditer(page.read_text())]


def read_prose(page: Path) -> str:
    return _BLOCK.sub("", page.read_text())


def name_of(page: Path) -> str:
    return str(page.relative_to(ROOT))
