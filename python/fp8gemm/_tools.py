"""The entry point of the command-line tools, which are native programs inside the package."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from fp8gemm._native.files import find_native_file
from fp8gemm.errors import LibraryError


def main() -> None:
    """Becomes the tool that has the script's name."""
    try:
        tool = find_native_file(f"bin/{Path(sys.argv[0]).name}")
    except LibraryError as error:
        sys.exit(str(error))
    # Python ignores these, which the tool would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(tool, [str(tool), *sys.argv[1:]])
