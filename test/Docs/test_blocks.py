"""Runs the manual's code blocks as they are written, on the emulator."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from manual import GENERATED, PAGES, ROOT, name_of, read_blocks

WRITTEN = [page for page in PAGES if page.name not in GENERATED]


@pytest.fixture
def run(tmp_path):
    """Runs a command in a likeness of the checkout, whose build/ it may write to."""
    (tmp_path / "build").mkdir()
    for folder in ("examples", "include", "lib", "test", "timings", "build/bin", "build/lib"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    folders = [ROOT / "build/bin", Path(sys.executable).parent, os.environ["PATH"]]
    environment = os.environ | {
        "PATH": os.pathsep.join(map(str, folders)),
        "PYTHONPATH": str(ROOT / "python"),
        "FP8GEMM_DEVICE": "emulator",
        "FP8GEMM_CACHE_DIR": str(tmp_path / "cache"),
        "CUDA_VISIBLE_DEVICES": "",
    }

    def run(command, text=""):
        for program in re.findall(r"(?m)^[\w-]+-22\b", command):
            if not shutil.which(program):
                pytest.skip(f"needs Debian's {program}")
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command],
            input=text,
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{text}\n{done.stdout[-2000:]}{done.stderr}"

    return run


@pytest.mark.parametrize("page", WRITTEN, ids=name_of)
def test_blocks_run(page, run):
    program = ""
    for block in read_blocks(page):
        match block.comment, block.language:
            case None, "python":
                program += block.code
            case None, "sh":
                run(block.code)
            case "input", _:
                run(block.argument, block.code)
            case ("output" | "skip", _) | (None, "text"):
                pass
            case _:
                pytest.fail(f"no comment says how to test this block:\n{block.code}")
    if program:
        run("cat > example.py && python example.py", program)


def verify(example, types):
    """What fp8-opt says of an example, in a function whose arguments have these types."""
    body = example.replace("...", "")
    if not re.search(r"fp8gemm\.launch|outs\(", example):
        schedule = "tile_m = 128, tile_n = 128, stages = 2, consumers = 2, split_k = 4"
        body = f"fp8gemm.launch <{schedule}> {{\n{body}}}\n"
    arguments = ", ".join(f"{name}: {type_}" for name, type_ in types.items())
    text = f"func.func @example({arguments}) {{\n{body}return\n}}"
    if example.startswith("module"):
        text = example.replace("...", "")
    done = subprocess.run([ROOT / "build/bin/fp8-opt"], input=text, capture_output=True, text=True)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    "example",
    [block.code for block in read_blocks(ROOT / "docs/ops.md") if block.language == "mlir"],
    ids=lambda example: re.search(r"fp8gemm\.[\w.]+", example)[0],
)
def test_the_examples_of_ops_verify(example):
    """An example does not define its operands, so the parser is asked for the type of each."""
    defined = re.findall(r"(%\w+)(?::\d+)? =", example)
    defined += re.findall(r"%\w+", "".join(re.findall(r"\^bb0.*", example)))
    types = {name: "none" for name in re.findall(r"%\w+", example) if name not in defined}
    while True:
        status, errors = verify(example, types)
        wanted = re.search(r"'(%\w+)' expects different type.*: '(.*)' vs 'none'", errors)
        if not wanted:
            break
        types[wanted[1]] = wanted[2]
    assert status == 0, errors
