// A matrix in shared memory, placed by the lowering's own formulas.

#ifndef FP8GEMM_TOOLS_FP8_LAYOUT_TILE_H
#define FP8GEMM_TOOLS_FP8_LAYOUT_TILE_H

#include "Page.h"
#include "fp8gemm/Conversion/Layout.h"

#include <functional>

namespace fp8gemm::tools {

namespace chip = mlir::fp8gemm::chip;
namespace layout = mlir::fp8gemm::layout;

struct Tile {
  int64_t rows = 0;
  int64_t rowBytes = 0;
  /// In bytes. With 0, the rows follow each other whole.
  int64_t swizzle = 0;

  /// Throws unless the tile is made of whole patterns of the swizzle.
  void check() const;

  int64_t getPanelBytes() const { return rows * swizzle; }
  int64_t getOffset(int64_t row, int64_t byte) const;

  /// Such as "8 rows of 128 bytes, 128-byte swizzle".
  std::string describe() const;
  /// `getOffset`, as lines of text.
  std::vector<std::string> describeOffset() const;

  /// Shared memory as it lies, one line of all the banks to a row. `getCell`
  /// gives the chunk at an offset. Lines with only empty cells are left out.
  Grid drawMemory(const std::function<Cell(int64_t)> &getCell) const;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_LAYOUT_TILE_H
