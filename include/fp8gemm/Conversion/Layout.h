// Where an element lives: in which thread's registers, and at which byte of a
// swizzled buffer. The formulas work on plain integers, on `Int`s in the IR,
// and on the symbols with which fp8-layout prints them.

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
constexpr int64_t kLanesPerRow = 4;

/// `thread` counts within the warpgroup.
template <typename Integer>
Integer getWarpRow(Integer thread) {
  return thread / chip::kWarpSize * kRowsPerWarp;
}

template <typename Integer>
Integer getThreadRow(Integer thread) {
  Integer warpRow = getWarpRow(thread);
  return warpRow + thread % chip::kWarpSize / kLanesPerRow;
}

template <typename Integer>
Integer getThreadColumn(Integer thread) {
  return thread % kLanesPerRow * 2;
}

template <typename Integer>
constexpr auto getRegisterRow(Integer index) {
  return index / 2 % 2 * kBlockSide;
}

template <typename Integer>
constexpr auto getRegisterColumn(Integer index) {
  return index / 4 * kBlockSide + index % 2;
}

// Output of 16 bits is stored by `stmatrix`, four blocks at a time: 16 rows by
// 16 columns, or eight registers of each thread. Each lane names the place of
// one row of one block. Of any other, each thread stores its own pairs.

constexpr bool isStoredByMatrix(int64_t elementBytes) {
  return elementBytes == 2;
}

constexpr int64_t getRegistersPerStore(int64_t elementBytes) {
  return isStoredByMatrix(elementBytes) ? 8 : 2;
}

/// The row, and the byte in it, that a thread names in its first store.
template <typename Integer>
Integer getStoreRow(Integer thread, int64_t elementBytes) {
  if (!isStoredByMatrix(elementBytes))
    return getThreadRow(thread);
  Integer warpRow = getWarpRow(thread);
  return warpRow + thread % kRowsPerWarp;
}

template <typename Integer>
Integer getStoreByte(Integer thread, int64_t elementBytes) {
  if (!isStoredByMatrix(elementBytes))
    return getThreadColumn(thread) * elementBytes;
  return thread % chip::kWarpSize / kRowsPerWarp * chip::kChunkBytes;
}

/// The same where `stmatrix` transposes each block. The buffer then has a row
/// for each column of the piece.
template <typename Integer>
Integer getTransposedStoreRow(Integer thread) {
  Integer block = thread % chip::kWarpSize / kRowsPerWarp * kBlockSide;
  return block + thread % kBlockSide;
}

template <typename Integer>
Integer getTransposedStoreByte(Integer thread) {
  Integer warpRow = getWarpRow(thread);
  return (warpRow + thread / kBlockSide % 2 * kBlockSide) * 2;
}

// A matrix in shared memory is cut into panels, each `swizzle` bytes wide and
// as tall as the matrix.

/// What TMA and WGMMA do to every address, and threads must do for themselves.
template <typename Integer>
Integer applySwizzle(Integer linear, int64_t swizzle) {
  Integer line = linear / chip::kLineBytes % (swizzle / chip::kChunkBytes);
  return linear ^ (line * chip::kChunkBytes);
}

/// The offset of a byte of a row within a panel.
template <typename Integer>
Integer getSwizzledOffset(Integer row, Integer byte, int64_t swizzle) {
  return applySwizzle(row * swizzle + byte, swizzle);
}

/// Moves a swizzled offset without swizzling it again: to `(offset ^ flip) +
/// distance`.
struct SwizzledStep {
  int64_t flip, distance;
};

/// Down by a multiple of eight `rows`, and across by `bytes`, which shares no
/// bit with the byte that the offset stands for.
constexpr SwizzledStep getSwizzledStep(int64_t rows, int64_t bytes,
                                       int64_t swizzle, int64_t panelBytes) {
  return {bytes % swizzle, bytes / swizzle * panelBytes + rows * swizzle};
}

/// WGMMA finds a K-major operand through a descriptor. Its low word is the
/// start, in chunks. This is the rest: the chunks from one group of eight rows
/// to the next, and the 128-byte swizzle.
constexpr int64_t kDescriptorStride =
    chip::kSwizzleRows * chip::kMaxSwizzle / chip::kChunkBytes;
constexpr int64_t kDescriptorFields = int64_t{1} << 62 | kDescriptorStride
                                                             << 32;

} // namespace mlir::fp8gemm::layout

#endif // FP8GEMM_CONVERSION_LAYOUT_H
