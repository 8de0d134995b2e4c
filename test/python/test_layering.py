"""The package's folders depend on one another in one direction, and its modules in no circle."""

import ast
import graphlib
from pathlib import Path

import fp8gemm

PACKAGE = Path(fp8gemm.__file__).parent
# A part may import from itself and from earlier rows. "" is the package's own `__init__`.
LAYERS = [
    {"errors"},
    {"_ir", "_native"},
    {"_compile", "_interop", "_tools"},
    {"_dispatch", "_torch"},
    {"_ops"},
    {""},
    {"nn", "compat", "testing"},
    {"bench", "torch_ops"},
    {"integrations"},
    {"tune"},
]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports_in(source):
    """Those inside functions and under TYPE_CHECKING count too."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in names}
    return {name for name in found if name.partition(".")[0] == "fp8gemm"}


IMPORTS = {module: imports_in(path.read_text()) for module, path in MODULES.items()}


def part_of(module):
    return f"{module}.".split(".")[1]


def test_imports_inside_functions_are_seen():
    source = "def f():\n    from fp8gemm._ir import shapes\n    from fp8gemm import matmul"
    assert imports_in(source) == {"fp8gemm._ir.shapes", "fp8gemm"}


def test_a_folder_imports_only_from_those_below_it():
    height = {part: row for row, parts in enumerate(LAYERS) for part in parts}
    assert set(map(part_of, MODULES)) == set(height)
    upward = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        for other in others
        if part_of(other) != part_of(module) and height[part_of(other)] >= height[part_of(module)]
    ]
    assert upward == []


def test_no_modules_import_each_other():
    # This raises, and names the circle, if there is one.
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == set(MODULES)
