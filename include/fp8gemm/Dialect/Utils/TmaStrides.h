// Which layouts TMA can address, as far as a type tells.

#ifndef FP8GEMM_DIALECT_UTILS_TMASTRIDES_H
#define FP8GEMM_DIALECT_UTILS_TMASTRIDES_H

#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::fp8gemm {

/// False if a static stride rules TMA out. The runtime checks the others.
inline bool mayHaveTmaStrides(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref || !memref.isStrided())
    return true;
  SmallVector<int64_t> strides = memref.getStridesAndOffset().first;
  int64_t granule = chip::kTmaAlignment * 8 / memref.getElementTypeBitWidth();
  for (int64_t dimension = 0; dimension < memref.getRank(); ++dimension) {
    int64_t stride = strides[dimension];
    if (ShapedType::isDynamic(stride) || memref.getDimSize(dimension) == 1)
      continue;
    bool isInnermost = dimension == memref.getRank() - 1;
    if (isInnermost ? stride != 1 : stride < 0 || stride % granule != 0)
      return false;
  }
  return true;
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_DIALECT_UTILS_TMASTRIDES_H
