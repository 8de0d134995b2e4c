// fp8-opt: runs passes and pipelines on MLIR, as mlir-opt does.

#include "fp8gemm-c/Compiler.h"

int main(int argc, char **argv) { return fp8gemmOptMain(argc, argv); }
