"""Stops the pipeline after each of its steps, and compiles the IR that it prints.

The kernels and the plan must be those of a direct compile. Steps may be named after the file.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

STOP_AFTER = "--fp8gemm-lower-to-nvgpu=stop-after="


def run(*command: str, text: str) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def list_steps() -> list[str]:
    """The pipeline lists its steps when it is asked for one that it lacks."""
    refusal = subprocess.run(
        ["fp8-opt", STOP_AFTER + "?"], input="", capture_output=True, text=True
    )
    return re.search("the steps are (.*)", refusal.stderr)[1].split(", ")


def main() -> int:
    source = Path(sys.argv[1]).read_text()
    direct = json.loads(run("fp8-compile", "-", text=source))
    flags = [STOP_AFTER + step for step in sys.argv[2:] or list_steps()] + [
        "--fp8gemm-lower-to-nvvm"
    ]
    failures = 0
    for flag in flags:
        resumed = json.loads(run("fp8-compile", "-", text=run("fp8-opt", flag, text=source)))
        fields = sorted(key for key in direct | resumed if direct.get(key) != resumed.get(key))
        print(flag.removeprefix(STOP_AFTER), f"differs in {fields}" if fields else "is the same")
        failures += bool(fields)
    return failures


if __name__ == "__main__":
    sys.exit(main())
