"""Lowers every schedule that the selector offers for a file's matmul, as far as its rings."""

import json
import re
import subprocess
import sys
from pathlib import Path


def run(*command, text):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


source = run(
    "fp8-opt", "--fp8gemm-select-schedule=expected-m=64", text=Path(sys.argv[1]).read_text()
)
schedule = re.compile(r"#fp8gemm.schedule<.*?>")
unscheduled = Path(sys.argv[1]).read_text()
offered = json.loads(run("fp8-compile", "-", "--emit=candidates", text=unscheduled))["candidates"]
lowered = run(
    "fp8-opt",
    "--split-input-file",
    "--fp8gemm-lower-to-nvgpu=stop-after=allocate-smem",
    text="\n// -----\n".join(schedule.sub(each["schedule"], source) for each in offered),
)
allocated = re.findall(r"fp8gemm.launch .* shared (\d+)", lowered)
for candidate, size in zip(offered, allocated, strict=True):
    assert candidate["shared_bytes"] == int(size), (candidate, size)
print(len(offered), "schedules agree")
