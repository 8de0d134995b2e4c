# ruff: noqa: F821  (lit provides `config`)
import os
import shutil

import lit.formats

config.name = "fp8gemm"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "python"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.project_binary_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.project_binary_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.substitutions.append(("%examples", os.path.join(config.project_source_dir, "examples")))
config.substitutions.append(("%docs", os.path.join(config.project_source_dir, "docs")))
if shutil.which("ptxas"):
    config.available_features.add("ptxas")
