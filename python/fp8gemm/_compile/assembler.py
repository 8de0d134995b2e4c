"""A process that loads artifacts only so that the driver's cache gains their machine code.

The driver assembles PTX on one thread in each process. Its linker would hand the code back, but
compiles it as relocatable, which ignores `setmaxnreg` and so spills.
"""

from __future__ import annotations

import contextlib
import pickle
import subprocess
import sys
from pathlib import Path

from fp8gemm._native import capi
from fp8gemm._native.devices import Gpu, open_device


class Assembler:
    """If it fails, as it may on a full GPU, the parent's own load does the work and reports."""

    def __init__(self, ordinal: int) -> None:
        # multiprocessing would run the user's main module again.
        folder = str(Path(__file__).parents[2])
        script = f"import sys; sys.path.insert(0, {folder!r}); import {__name__} as m; m.serve"
        self._process: subprocess.Popen[bytes] | None = None
        with contextlib.suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-c", f"{script}({ordinal})"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )

    def assemble(self, artifact: bytes) -> None:
        if self._process and self._process.stdin and self._process.stdout:
            with contextlib.suppress(OSError):
                pickle.dump(artifact, self._process.stdin)
                self._process.stdin.flush()
                self._process.stdout.read(1)

    def close(self) -> None:
        if self._process:
            # It ends when its input does.
            self._process.communicate()


def serve(ordinal: int) -> None:
    device = open_device(Gpu(ordinal))
    with contextlib.suppress(EOFError):
        while True:
            program = capi.load_program(device, pickle.load(sys.stdin.buffer))
            capi.library().fp8gemmProgramDestroy(program)
            print(flush=True)
