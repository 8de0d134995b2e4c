#!/usr/bin/env python3
"""Runs clang-tidy on all that a build compiles. Arguments: the build's folder, and a job count.

Several checks read all of MLIR's headers, which takes far longer than the file that includes them.
So the files of one folder that share a precompiled header are checked as one.
"""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def join_by_folder(commands: list[dict[str, str]], output: Path) -> list[dict[str, str]]:
    alone, groups = [], defaultdict(list)
    for entry in commands:
        flags, source = entry["command"].partition(" -o ")[0], Path(entry["file"])
        if "cmake_pch" not in flags:
            alone.append(entry)
        elif "cmake_pch" not in source.name:
            groups[entry["directory"], flags, source.parent].append(source)

    joined = []
    for number, ((directory, flags, folder), sources) in enumerate(groups.items()):
        file = output / str(number) / f"{folder.name}.cpp"
        file.parent.mkdir()
        for settings in folder.glob(".clang-tidy"):
            shutil.copy(settings, file.parent)
        lines = (f'#include "{x}" // NOLINT(bugprone-suspicious-include)\n' for x in sources)
        file.write_text("".join(lines))
        joined.append({"directory": directory, "command": f"{flags} -c {file}", "file": str(file)})
    return joined + alone


def main(build: str, jobs: str) -> int:
    output = Path(build, "tidy").resolve()
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    (output / "compile_commands.json").write_text(json.dumps(join_by_folder(commands, output)))
    options = ["-clang-tidy-binary", "clang-tidy-22", "-p", str(output), "-j", jobs, "-quiet"]
    return subprocess.call(["run-clang-tidy-22", *options])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
