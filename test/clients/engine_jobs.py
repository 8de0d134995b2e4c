"""Runs jobs in the environment of vLLM and SGLang, which have a PyTorch of their own.

Importing an engine takes longer than serving a small model. So a script does that once, and forks
for each job. A job is a line on its input: a function's name, a folder and options. The answer is a
line with the exit status, and the folder then has the job's `log` and `output.json`.
"""

import contextlib
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PYTHON = HERE.parents[1] / ".venv" / "vllm" / "bin" / "python"
SETTINGS = {
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
    # Even an eager engine would compile some of its own small functions, which takes minutes.
    "TORCHDYNAMO_DISABLE": "1",
}
WITH_DYNAMO = {"TORCHDYNAMO_DISABLE": "0"}


@contextlib.contextmanager
def start(script, settings):
    """Yields a function that has the script do a job, and returns its log and its output."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | SETTINGS | settings
    with subprocess.Popen([PYTHON, HERE / script], env=environment, **pipes) as process:

        def run(function, folder, **options):
            print(json.dumps([function, str(folder), options]), file=process.stdin, flush=True)
            status = next(line for line in process.stdout if line.startswith("status "))
            log = (folder / "log").read_text()
            print(log)
            assert status == "status 0\n"
            return log, json.loads((folder / "output.json").read_text())

        yield run


def _do(function, folder, options):
    with (folder / "log").open("w") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    os.environ.update(options.pop("environment", {}))
    (folder / "output.json").write_text(json.dumps(function(folder, **options)))


def do_jobs(functions):
    """The script's side."""
    for line in sys.stdin:
        name, folder, options = json.loads(line)
        arguments = functions[name], Path(folder), options
        process = multiprocessing.get_context("fork").Process(target=_do, args=arguments)
        process.start()
        process.join(timeout=900)
        process.kill()
        print(f"status {process.exitcode}", flush=True)
