// Where an element lives: in which thread's registers, and at which byte of a
// swizzled buffer. The formulas work on plain integers and on `Int`s in the IR.

#ifndef FP8GEMM_CONVERSION_LAYOUT_H
#define FP8GEMM_CONVERSION_LAYOUT_H

#include "fp8gemm/Dialect/IR/Chip.h"

namespace mlir::fp8gemm::layout {

// A piece of 64 rows is laid out as WGMMA's accumulator. Each of the four warps
// has 16 rows, cut into 8x8 blocks. Four consecutive lanes share a row of each
// block, two columns each. A thread's registers go through its pair in the
// upper block, then in the lower block, then on to the next eight columns.
//
// An element's position is the sum of its thread's and its register's.

constexpr int64_t kRowsPerWarp = chip::kMmaRows / chip::kWarpsPerWarpgroup;
constexpr int64_t kBlockSide = 8;

/// `thread` counts within the warpgroup.
template <typename Integer>
Integer getWarpRow(Integer thread) {
  return thread / chip::kWarpSize * kRowsPerWarp;
}

template <typename Integer>
Integer getThreadRow(Integer thread) {
  Integer warpRow = getWarpRow(thread);
  return warpRow + thread % chip::kWarpSize / 4;
}

template <typename Integer>
Integer getThreadColumn(Integer thread) {
  return thread % 4 * 2;
}

constexpr int64_t getRegisterRow(int64_t index) {
  return index / 2 % 2 * kBlockSide;
}

constexpr int64_t getRegisterColumn(int64_t index) {
  return index / 4 * kBlockSide + index % 2;
}

/// The offset of a byte of a row within a panel that is `swizzle` bytes wide.
template <typename Integer>
Integer getSwizzledOffset(Integer row, Integer byte, int64_t swizzle) {
  Integer linear = row * swizzle + byte;
  Integer line = linear / chip::kLineBytes % (swizzle / chip::kChunkBytes);
  return linear ^ (line * chip::kChunkBytes);
}

} // namespace mlir::fp8gemm::layout

#endif // FP8GEMM_CONVERSION_LAYOUT_H
