// What fp8-layout draws, before it is either text or SVG.

#ifndef FP8GEMM_TOOLS_FP8_LAYOUT_PAGE_H
#define FP8GEMM_TOOLS_FP8_LAYOUT_PAGE_H

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fp8gemm::tools {

struct Cell {
  std::string text;
  /// Equal numbers get equal colours. Text has no colours, so a colour only
  /// repeats what the cell or its place says.
  std::optional<int64_t> colour{};
};

/// The first row and the first column are labels.
using Grid = std::vector<std::vector<Cell>>;

struct Section {
  std::string heading;
  std::vector<std::string> lines;
  Grid grid{};
};

using Page = std::vector<Section>;

std::string renderText(const Page &page);
std::string renderSvg(const Page &page);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_LAYOUT_PAGE_H
