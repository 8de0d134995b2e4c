"""Finds the package's native files, and tells one build of them from another."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from fp8gemm.errors import LibraryError

_PACKAGE = Path(__file__).resolve().parents[1]
# Where a wheel and a checkout have bin/ and lib/.
_NATIVE_ROOTS = (_PACKAGE, _PACKAGE.parent.parent / "build")


def find_native_file(name: str, roots: Sequence[Path] = _NATIVE_ROOTS) -> Path:
    for root in roots:
        if (path := root / name).exists():
            return path
    raise LibraryError(
        f"{name} is not in {' or '.join(map(str, roots))}; "
        "build it by running `make` in the checkout"
    )


def read_build_id(path: Path) -> str:
    """The hash that the linker left in an ELF note, which spares us hashing the file."""
    with path.open("rb") as file:
        start = file.read(4096)
        note = re.search(rb"(?s)\x04\0\0\0(.)\0\0\0\x03\0\0\0GNU\0", start)
        if note:
            return start[note.end() :][: ord(note[1])].hex()
        return hashlib.sha1(start + file.read(), usedforsecurity=False).hexdigest()
