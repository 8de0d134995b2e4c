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
# MLIR's headers poison an allocator's memory in our code, but its own libraries, which are not
# instrumented, never lift that. A finding must not pass for the failure that a test expects.
config.environment["ASAN_OPTIONS"] = (
    "allow_user_poisoning=0:abort_on_error=1:hard_rss_limit_mb=4096"
)
config.environment["UBSAN_OPTIONS"] = "print_stacktrace=1:abort_on_error=1"
config.environment["FP8GEMM_EMULATOR_STRICT"] = "1"
if shutil.which("ptxas"):
    config.available_features.add("ptxas")
