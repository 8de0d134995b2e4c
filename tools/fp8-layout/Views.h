// The pages of fp8-layout, one for each command.

#ifndef FP8GEMM_TOOLS_FP8_LAYOUT_VIEWS_H
#define FP8GEMM_TOOLS_FP8_LAYOUT_VIEWS_H

#include "Tile.h"

namespace fp8gemm::tools {

/// Where each chunk of a tile lies.
Page viewTile(const Tile &tile);

/// Which thread and register hold each element. With `thread`, only its own.
Page viewAccumulator(int64_t columns, std::optional<int64_t> thread);

/// A warp whose lanes go along the rows, `lanesPerRow` to each.
Page viewAccess(const Tile &tile, int64_t lanesPerRow, int64_t bytesPerLane);

/// A tile of A or B, which TMA writes and WGMMA reads.
Page viewOperand(int64_t rows);

/// A piece of D, which a consumer writes and TMA reads. The picture is of the
/// `warp`'s store number `store`.
Page viewOutput(const Tile &tile, int64_t elementBytes, int64_t warp,
                int64_t store);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_LAYOUT_VIEWS_H
