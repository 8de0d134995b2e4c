# The tools hold no LLVM: they compile and launch through libfp8gemm.so.
add_subdirectory(common)
add_subdirectory(fp8-compile)
add_subdirectory(fp8-layout)
add_subdirectory(fp8-opt)
add_subdirectory(fp8-run)

# This one is for the project's developers, and is not installed.
add_subdirectory(fp8-fit)
