"""Runs passes out of order. Each run must succeed or give a diagnostic, and never crash."""

import subprocess
import sys
from pathlib import Path

from resume import STOP_AFTER, list_steps, run


def main() -> int:
    source = Path(sys.argv[1]).read_text()
    steps = list_steps()
    flags = [f"--fp8gemm-{step}" for step in steps if step != "one-shot-bufferize"]
    inputs = [source] + [run("fp8-opt", STOP_AFTER + step, text=source) for step in steps]
    # fp8-opt goes on to the next of these inputs after a diagnostic.
    text = "\n// -----\n".join(inputs)
    crashes = 0
    for flag in flags:
        command = ["fp8-opt", "--split-input-file", flag]
        result = subprocess.run(command, input=text, capture_output=True, text=True)
        refusals = result.stderr.count(": error: ")
        if result.returncode == min(refusals, 1):
            print(f"{flag} refuses {refusals} of {len(inputs)}")
        else:
            print(f"{flag} exits with {result.returncode}\n{result.stderr}", file=sys.stderr)
            crashes += 1
    return crashes


if __name__ == "__main__":
    sys.exit(main())
