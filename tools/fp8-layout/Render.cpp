// Sets a page as text or as SVG.

#include "Page.h"

#include <algorithm>
#include <array>
#include <iomanip>
#include <sstream>

namespace fp8gemm::tools {
namespace {

/// In characters. All columns but the labels' are equally wide.
struct ColumnWidths {
  explicit ColumnWidths(const Grid &grid) {
    for (const std::vector<Cell> &row : grid)
      for (size_t column = 0; column < row.size(); ++column) {
        int &width = column == 0 ? label : cell;
        width = std::max(width, static_cast<int>(row[column].text.size()));
      }
  }

  int label = 0;
  int cell = 0;
};

/// Places text from the top down, and grows to hold it.
class SvgCanvas {
public:
  void addLine(const std::string &text, const char *attributes);
  void addGrid(const Grid &grid);
  void addGap() { top += kLineHeight / 2; }
  std::string finish() const;

private:
  static constexpr int kFontSize = 13;
  static constexpr int kCharacterWidth = 8;
  static constexpr int kLineHeight = 20;
  static constexpr int kBaseline = 14;
  static constexpr int kMargin = 16;

  void addText(int x, const std::string &text, const char *attributes);

  std::ostringstream body;
  int top = kMargin;
  int right = 0;
};

} // namespace

void SvgCanvas::addText(int x, const std::string &text,
                        const char *attributes) {
  body << "<text x='" << x << "' y='" << top + kBaseline << "'" << attributes
       << ">";
  for (char character : text)
    if (character == '<' || character == '&')
      body << "&#" << int{character} << ';';
    else
      body << character;
  body << "</text>\n";
}

void SvgCanvas::addLine(const std::string &text, const char *attributes) {
  addText(kMargin, text, attributes);
  right = std::max<int>(right, kMargin + text.size() * kCharacterWidth);
  top += kLineHeight;
}

void SvgCanvas::addGrid(const Grid &grid) {
  constexpr std::array<const char *, 8> kColours = {
      "#f4a6a0", "#f9c98c", "#f5ea93", "#b5e0a0",
      "#9adcd3", "#a3c6f0", "#c3b1ea", "#f0b3dc"};
  ColumnWidths widths(grid);
  for (size_t row = 0; row < grid.size(); ++row) {
    int x = kMargin;
    for (size_t column = 0; column < grid[row].size(); ++column) {
      const auto &[text, colour] = grid[row][column];
      int width =
          ((column == 0 ? widths.label : widths.cell) + 2) * kCharacterWidth;
      bool isLabel = row == 0 || column == 0;
      if (!isLabel)
        body << "<rect x='" << x << "' y='" << top << "' width='" << width
             << "' height='" << kLineHeight << "' stroke='white' fill='"
             << (colour ? kColours[*colour % kColours.size()] : "#eeeeee")
             << "'/>\n";
      if (!text.empty())
        addText(x + width / 2, text,
                isLabel ? " text-anchor='middle' fill='#555555'"
                        : " text-anchor='middle'");
      x += width;
    }
    right = std::max(right, x);
    top += kLineHeight;
  }
}

std::string SvgCanvas::finish() const {
  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << right + kMargin
      << "' height='" << top << "' font-size='" << kFontSize
      << "' font-family='DejaVu Sans Mono, Menlo, monospace' "
         "xml:space='preserve'>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n"
      << body.str() << "</svg>\n";
  return svg.str();
}

std::string renderSvg(const Page &page) {
  SvgCanvas canvas;
  for (const Section &section : page) {
    canvas.addLine(section.heading, " font-weight='bold'");
    for (const std::string &line : section.lines)
      canvas.addLine(line, "");
    if (!section.grid.empty())
      canvas.addGap();
    canvas.addGrid(section.grid);
    canvas.addGap();
    canvas.addGap();
  }
  return canvas.finish();
}

std::string renderText(const Page &page) {
  std::ostringstream text;
  for (const Section &section : page) {
    text << (&section == &page.front() ? "" : "\n") << section.heading << '\n';
    for (const std::string &line : section.lines)
      text << "  " << line << '\n';
    text << (section.grid.empty() ? "" : "\n");
    ColumnWidths widths(section.grid);
    for (const std::vector<Cell> &row : section.grid) {
      for (const Cell &cell : row)
        text << std::setw(2 + (&cell == &row[0] ? widths.label : widths.cell))
             << (cell.text.empty() ? "." : cell.text);
      text << '\n';
    }
  }
  return text.str();
}

} // namespace fp8gemm::tools
