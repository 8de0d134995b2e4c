// fp8-layout: where is the XOR, and which thread touches what?

#include "Views.h"
#include "common/CommandLine.h"
#include "common/Files.h"

#include <filesystem>

using namespace fp8gemm::tools;

namespace {
struct Options {
  int64_t rows = chip::kSwizzleRows;
  std::optional<int64_t> columns;
  std::string type;
  std::string swizzle;
  std::optional<int64_t> thread;
  int64_t lanesPerRow = 1;
  int64_t bytesPerLane = chip::kChunkBytes;
  int64_t warp = 0;
  int64_t store = 0;
  std::string format;
  std::string output = "-";

  int64_t getElementBytes() const {
    return type == "f8" ? 1 : type == "f32" ? 4 : 2;
  }
  Tile getTile(int64_t height) const;
};
} // namespace

/// By default it is one panel wide, or has the swizzle that the compiler would
/// choose for its width.
Tile Options::getTile(int64_t height) const {
  Tile tile{height, chip::kMaxSwizzle, 0};
  if (!swizzle.empty() && swizzle != "none")
    tile.rowBytes = tile.swizzle = std::stoi(swizzle);
  if (columns)
    tile.rowBytes = *columns * getElementBytes();
  if (swizzle.empty())
    tile.swizzle =
        std::max(chip::kMinSwizzle, chip::getWidestSwizzle(tile.rowBytes));
  tile.check();
  return tile;
}

static CLI::Validator checkRange(int64_t min, int64_t max) {
  return CLI::Range(min, max).description("");
}

static int draw(int argc, char **argv) {
  Options options;
  Page page;
  CLI::App app("Draws the layouts that fp8gemm's kernels use.", "fp8-layout");
  app.require_subcommand(1);

  auto addCommand = [&](const char *name, const char *summary, auto view) {
    CLI::App *command = app.add_subcommand(name, summary);
    command->callback([&, view] { page = view(); });
    command->add_option("-o", options.output, "Where to write the picture");
    command
        ->add_option("--format", options.format,
                     "By default, svg if the file's name ends in .svg")
        ->check(CLI::IsMember({"text", "svg"}));
    return command;
  };
  auto addRows = [&](CLI::App *command) {
    command->add_option("--rows", options.rows, "A multiple of 8")
        ->check(checkRange(1, chip::kMaxBoxSide))
        ->capture_default_str();
  };
  auto addColumns = [&](CLI::App *command) {
    command->add_option("--columns", options.columns, "Elements in a row")
        ->check(checkRange(1, chip::kMaxMmaColumns));
  };
  auto addTile = [&](CLI::App *command, const std::vector<std::string> &types) {
    addColumns(command);
    command->preparse_callback([&, types](size_t) { options.type = types[0]; });
    command->add_option("--type", options.type, "The first is the default")
        ->check(CLI::IsMember(types));
    command->add_option("--swizzle", options.swizzle, "In bytes")
        ->check(CLI::IsMember({"none", "32", "64", "128"}));
  };

  CLI::App *tile =
      addCommand("tile", "Where each chunk of a tile in shared memory lies",
                 [&] { return viewTile(options.getTile(options.rows)); });
  addRows(tile);
  addTile(tile, {"f8", "bf16", "f16", "f32"});

  CLI::App *accumulator = addCommand(
      "accumulator", "Which thread and register hold each element", [&] {
        return viewAccumulator(options.columns.value_or(16), options.thread);
      });
  addColumns(accumulator);
  accumulator->add_option("--thread", options.thread, "Show only this one")
      ->check(checkRange(0, chip::kWarpgroupSize - 1));

  CLI::App *operand = addCommand(
      "operand", "How TMA writes a tile of A or B, and WGMMA reads it",
      [&] { return viewOperand(options.rows); });
  addRows(operand);

  CLI::App *output = addCommand(
      "output", "How a warp writes a piece of D, and TMA reads it", [&] {
        return viewOutput(options.getTile(chip::kMmaRows),
                          options.getElementBytes(), options.warp,
                          options.store);
      });
  addTile(output, {"bf16", "f16", "f32", "f8"});
  output->add_option("--warp", options.warp, "Within the warpgroup")
      ->check(checkRange(0, chip::kWarpsPerWarpgroup - 1));
  output->add_option("--store", options.store, "Which of the warp's stores")
      ->check(checkSize(0));

  CLI::App *access =
      addCommand("access", "The bank conflicts of a warp's load or store", [&] {
        return viewAccess(options.getTile(chip::kWarpSize), options.lanesPerRow,
                          options.bytesPerLane);
      });
  addTile(access, {"f8", "bf16", "f16", "f32"});
  access
      ->add_option("--lanes-per-row", options.lanesPerRow,
                   "1 goes down a column, and 32 along a row")
      ->check(checkRange(1, chip::kWarpSize))
      ->capture_default_str();
  access->add_option("--bytes", options.bytesPerLane, "For each lane")
      ->check(CLI::IsMember({1, 2, 4, 8, 16}))
      ->capture_default_str();

  if (!parseCommandLine(app, argc, argv))
    return 0;
  bool wantsSvg =
      options.format.empty()
          ? std::filesystem::path(options.output).extension() == ".svg"
          : options.format == "svg";
  writeFile(options.output, wantsSvg ? renderSvg(page) : renderText(page));
  return 0;
}

int main(int argc, char **argv) {
  return runTool("fp8-layout", [&] { return draw(argc, argv); });
}
