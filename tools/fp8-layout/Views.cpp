// Every position and formula here comes from Layout.h, which the lowering uses
// to emit the kernels' addresses.

#include "Views.h"

#include "Access.h"
#include "Formula.h"
#include "common/Diagnostics.h"

#include <map>

namespace fp8gemm::tools {

/// Shared memory, with each chunk named by its place in the matrix.
static Grid drawChunks(const Tile &tile) {
  std::map<int64_t, Cell> chunks;
  for (int64_t row = 0; row < tile.rows; ++row)
    for (int64_t chunk = 0; chunk < tile.rowBytes / chip::kChunkBytes; ++chunk)
      chunks[tile.getOffset(row, chunk * chip::kChunkBytes)] = {
          concat("r", row, "c", chunk), chunk};
  return tile.drawMemory([&](int64_t offset) { return chunks[offset]; });
}

static Section describeChunks(std::string heading, const Tile &tile) {
  Section section{std::move(heading), tile.describeOffset(), drawChunks(tile)};
  section.lines.push_back(concat("In memory, r2c1 is chunk 1 of row 2. A chunk "
                                 "is ",
                                 chip::kChunkBytes, " bytes."));
  return section;
}

Page viewTile(const Tile &tile) {
  Grid offsets = {{{"byte"}}};
  for (int64_t byte = 0; byte < tile.rowBytes; byte += chip::kChunkBytes)
    offsets[0].push_back({concat(byte)});
  for (int64_t row = 0; row < tile.rows; ++row) {
    offsets.push_back({{concat("row ", row)}});
    for (int64_t byte = 0; byte < tile.rowBytes; byte += chip::kChunkBytes) {
      int64_t offset = tile.getOffset(row, byte);
      offsets.back().push_back(
          {concat(offset), offset % chip::kLineBytes / chip::kChunkBytes});
    }
  }
  return {describeChunks("A tile of " + tile.describe(), tile),
          {"The same tile as a matrix",
           {concat("Each chunk shows its offset. Those that are equal modulo ",
                   chip::kLineBytes, " share their banks.")},
           offsets}};
}

Page viewAccumulator(int64_t columns, std::optional<int64_t> thread) {
  if (columns % chip::kMmaColumnStep != 0)
    refuse("an accumulator has a multiple of ", chip::kMmaColumnStep,
           " columns, not ", columns);
  int64_t warp = thread.value_or(0) / chip::kWarpSize;
  int64_t firstRow = layout::getWarpRow(thread.value_or(0));
  Grid grid(1 + layout::kRowsPerWarp, std::vector<Cell>(1 + columns));
  grid[0][0].text = "column";
  for (int64_t column = 0; column < columns; ++column)
    grid[0][1 + column].text = concat(column);
  for (int64_t row = 0; row < layout::kRowsPerWarp; ++row)
    grid[1 + row][0].text = concat("row ", firstRow + row);

  int64_t registers = chip::getRegisterCount(columns);
  for (int64_t lane = 0; lane < chip::kWarpSize; ++lane) {
    int64_t owner = warp * chip::kWarpSize + lane;
    if (owner != thread.value_or(owner))
      continue;
    for (int64_t index = 0; index < registers; ++index) {
      int64_t row = layout::getThreadRow(owner) + layout::getRegisterRow(index);
      int64_t column =
          layout::getThreadColumn(owner) + layout::getRegisterColumn(index);
      grid[1 + row - firstRow][1 + column] = {concat(owner, ":", index), owner};
    }
  }

  Formula t("thread"), r("register");
  return {
      {concat("An accumulator of ", chip::kMmaRows, "x", columns, ", in ",
              registers, " registers of each of ", chip::kWarpgroupSize,
              " threads"),
       {"row    = " +
            (layout::getThreadRow(t) + layout::getRegisterRow(r)).getText(),
        "column = " +
            (layout::getThreadColumn(t) + layout::getRegisterColumn(r))
                .getText(),
        concat("Each element shows thread:register. This is warp ", warp,
               "; each warp has the next ", layout::kRowsPerWarp, " rows.")},
       grid}};
}

Page viewAccess(const Tile &tile, int64_t lanesPerRow, int64_t bytesPerLane) {
  if (lanesPerRow * bytesPerLane > tile.rowBytes)
    refuse(lanesPerRow, " lanes of ", bytesPerLane,
           " bytes do not fit in a row of ", tile.rowBytes);
  Access access{bytesPerLane};
  for (int64_t lane = 0; lane < chip::kWarpSize; ++lane)
    access.offsets.push_back(
        tile.getOffset(lane / lanesPerRow, lane % lanesPerRow * bytesPerLane));

  Section section{
      concat("A warp takes ", bytesPerLane, " bytes a lane from a tile of ",
             tile.describe()),
      {concat("row    = lane / ", lanesPerRow),
       concat("byte   = lane % ", lanesPerRow, " * ", bytesPerLane)},
      access.draw(tile)};
  for (const std::string &line : tile.describeOffset())
    section.lines.push_back(line);
  section.lines.push_back("Each chunk shows the lanes that touch it.");
  section.lines.push_back(access.describeConflicts());
  return {section};
}

/// Where WGMMA finds a byte, given a descriptor that starts `start` chunks on.
template <typename Integer>
static Integer getUnswizzledAddress(Integer start, Integer row, Integer byte) {
  Integer chunk = start + row / chip::kSwizzleRows * layout::kDescriptorStride;
  return chunk * chip::kChunkBytes +
         row % chip::kSwizzleRows * chip::kMaxSwizzle + byte;
}

Page viewOperand(int64_t rows) {
  Tile tile{rows, chip::kMaxSwizzle, chip::kMaxSwizzle};
  tile.check();
  auto getOffset = [&](int64_t step, int64_t row, int64_t byte) {
    int64_t start = step * chip::kMmaDepth / chip::kChunkBytes;
    return layout::applySwizzle(getUnswizzledAddress(start, row, byte),
                                tile.swizzle);
  };
  std::map<int64_t, Cell> chunks;
  for (int64_t step = 0; step < tile.rowBytes / chip::kMmaDepth; ++step)
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t byte = 0; byte < chip::kMmaDepth; byte += chip::kChunkBytes)
        chunks[getOffset(step, row, byte)] = {
            concat("r", row, "k", step * chip::kMmaDepth + byte), step * 2 + 1};
  Access column{chip::kChunkBytes};
  for (int64_t row = 0; row < chip::kSwizzleRows; ++row)
    column.offsets.push_back(getOffset(0, row, 0));

  Formula linear =
      getUnswizzledAddress(Formula("start"), Formula("row"), Formula("byte"));
  return {
      describeChunks("TMA writes an operand of " + tile.describe(), tile),
      {concat("WGMMA reads it, ", chip::kMmaDepth, " of K an instruction"),
       {concat("descriptor = 0x", std::hex, layout::kDescriptorFields,
               " | start"),
        concat("start  = tile / ", chip::kChunkBytes, " + instruction * ",
               chip::kMmaDepth / chip::kChunkBytes),
        "linear = " + linear.getText(),
        "offset = " +
            layout::applySwizzle(Formula("linear"), tile.swizzle).getText(),
        "The hardware does the XOR on both sides, so no thread computes one.",
        "In memory, r2k16 is row 2 from k = 16.",
        concat("Bank conflicts in one chunk of ", chip::kSwizzleRows,
               " rows: ", column.countPasses() - column.countPhases())},
       tile.drawMemory([&](int64_t offset) { return chunks[offset]; })}};
}

Page viewOutput(const Tile &tile, int64_t elementBytes, int64_t warp,
                int64_t store) {
  bool byMatrix = layout::isStoredByMatrix(elementBytes);
  int64_t registers = layout::getRegistersPerStore(elementBytes);
  int64_t columns = tile.rowBytes / elementBytes;
  if (chip::getRegisterCount(columns) % registers != 0)
    refuse("a piece of ", columns, " columns is not made of whole stores");
  int64_t stores = chip::getRegisterCount(columns) / registers;
  if (store >= stores)
    refuse("a warp makes only ", stores, " stores, counted from 0");
  int64_t first = store * registers;
  int64_t down = layout::getRegisterRow(first);
  int64_t across = layout::getRegisterColumn(first) * elementBytes;

  Formula rowFormula = layout::getStoreRow(Formula("thread"), elementBytes);
  Formula byteFormula = layout::getStoreByte(Formula("thread"), elementBytes);
  Section writer{concat("Warp ", warp, " writes registers ", first, " to ",
                        first + registers - 1,
                        byMatrix ? " with stmatrix" : " with st.shared",
                        ", in store ", store, " of ", stores),
                 {"row    = " + rowFormula.getText(),
                  "byte   = " + byteFormula.getText()}};
  layout::SwizzledStep step{0, tile.getOffset(down, across)};
  if (tile.swizzle != 0)
    step = layout::getSwizzledStep(down, across, tile.swizzle,
                                   tile.getPanelBytes());
  writer.lines.push_back("place  = the offset of (row, byte), worked out once");
  writer.lines.push_back(
      concat("offset = (place ^ ", step.flip, ") + ", step.distance));

  Access access{byMatrix ? chip::kChunkBytes : registers * elementBytes};
  for (int64_t lane = 0; lane < chip::kWarpSize; ++lane) {
    int64_t thread = warp * chip::kWarpSize + lane;
    int64_t place = tile.getOffset(layout::getStoreRow(thread, elementBytes),
                                   layout::getStoreByte(thread, elementBytes));
    access.offsets.push_back((place ^ step.flip) + step.distance);
  }
  writer.lines.push_back("Each chunk shows the lanes that give its address.");
  writer.lines.push_back(access.describeConflicts());
  writer.grid = access.draw(tile);

  // Only the lines that the store touches, to set beside its picture.
  Section reader =
      describeChunks("TMA reads the piece of " + tile.describe(), tile);
  Grid touched;
  for (const std::vector<Cell> &line : reader.grid)
    for (const std::vector<Cell> &written : writer.grid)
      if (line[0].text == written[0].text)
        touched.push_back(line);
  reader.grid = touched;
  return {writer, reader};
}

} // namespace fp8gemm::tools
