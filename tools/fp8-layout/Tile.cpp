// Offsets within a tile, and its picture.

#include "Tile.h"

#include "Formula.h"
#include "common/Diagnostics.h"

namespace fp8gemm::tools {

void Tile::check() const {
  if (rows % chip::kSwizzleRows != 0)
    refuse("a tile has a multiple of ", chip::kSwizzleRows, " rows, not ",
           rows);
  if (int64_t unit = std::max(swizzle, chip::kChunkBytes); rowBytes % unit != 0)
    refuse("a row of ", rowBytes, " bytes is not made of whole ", unit,
           swizzle ? "-byte panels; choose a narrower swizzle, or more columns"
                   : "-byte chunks");
}

int64_t Tile::getOffset(int64_t row, int64_t byte) const {
  if (swizzle == 0)
    return row * rowBytes + byte;
  return byte / swizzle * getPanelBytes() +
         layout::getSwizzledOffset(row, byte % swizzle, swizzle);
}

std::string Tile::describe() const {
  return concat(rows, " rows of ", rowBytes, " bytes, ",
                swizzle ? concat(swizzle, "-byte") : "no", " swizzle");
}

std::vector<std::string> Tile::describeOffset() const {
  if (swizzle == 0)
    return {concat("offset = row * ", rowBytes, " + byte")};
  std::vector<std::string> lines = {
      concat("linear = row * ", swizzle, " + byte"),
      "offset = " + layout::applySwizzle(Formula("linear"), swizzle).getText()};
  if (rowBytes > swizzle)
    lines.push_back(concat("That is within a panel. Each further ", swizzle,
                           " bytes of a row lie ", getPanelBytes(),
                           " bytes on."));
  return lines;
}

Grid Tile::drawMemory(const std::function<Cell(int64_t)> &getCell) const {
  Grid grid = {{{"banks"}}};
  for (int64_t byte = 0; byte < chip::kLineBytes; byte += chip::kChunkBytes)
    grid[0].push_back(
        {concat(byte / chip::kBankBytes, "-",
                (byte + chip::kChunkBytes) / chip::kBankBytes - 1)});

  for (int64_t line = 0; line < rows * rowBytes; line += chip::kLineBytes) {
    std::vector<Cell> cells = {{concat("+", line)}};
    bool isUsed = false;
    for (int64_t byte = 0; byte < chip::kLineBytes; byte += chip::kChunkBytes) {
      cells.push_back(getCell(line + byte));
      isUsed |= !cells.back().text.empty();
    }
    if (isUsed)
      grid.push_back(std::move(cells));
  }
  return grid;
}

} // namespace fp8gemm::tools
