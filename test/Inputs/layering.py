"""Prints each include that goes against the order of the folders."""

import re
import sys
from pathlib import Path

# A folder may include itself and those before it.
COMPILER = [
    "Support",
    "Dialect",
    "Schedule",
    "Transforms",
    "Conversion",
    "TransformOps",
    "Pipelines",
    "Target",
    "Host",
]
RUNTIME = ["Runtime", "Emulator"]
# They need nothing of MLIR, so the runtime may include them.
LEAVES = {"Support/Groupings.h", "Support/PackedLayout.h"}


def rank(path, order):
    return next((i for i, folder in enumerate(order) if path.startswith(folder + "/")), None)


root, faults = Path(sys.argv[1]), 0
for base in root / "lib", root / "include/fp8gemm":
    for file in [*base.rglob("*.h"), *base.rglob("*.cpp")]:
        for order in COMPILER, RUNTIME:
            if (own := rank(str(file.relative_to(base)), order)) is None:
                continue
            for header in set(re.findall(r'#include "fp8gemm/(.*)"', file.read_text())) - LEAVES:
                other = rank(header, order)
                if other is None or other > own:
                    print(file.relative_to(root), "includes", header)
                    faults += 1
sys.exit(min(faults, 1))
