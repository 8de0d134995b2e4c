// All of the dialect, for TableGen.

include "fp8gemm/Dialect/IR/ExpertOps.td"
include "fp8gemm/Dialect/IR/LaunchOps.td"
include "fp8gemm/Dialect/IR/MemoryBoundOps.td"
include "fp8gemm/Dialect/IR/ProblemOps.td"
include "fp8gemm/Dialect/IR/TileOps.td"
include "fp8gemm/Dialect/IR/WarpOps.td"
