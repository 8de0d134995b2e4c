// The upstream headers that take long to parse, for the sources that use
// linalg.

#ifndef FP8GEMM_LIB_LINALGPRECOMPILED_H
#define FP8GEMM_LIB_LINALGPRECOMPILED_H

#include "Precompiled.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#endif // FP8GEMM_LIB_LINALGPRECOMPILED_H
