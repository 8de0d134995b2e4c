// Counts passes over the banks.

#include "Access.h"

#include "common/Diagnostics.h"

#include <algorithm>
#include <map>
#include <set>

namespace fp8gemm::tools {

int64_t Access::getLanesPerPhase() const {
  return std::min(chip::kWarpSize, chip::kLineBytes / bytesPerLane);
}

int64_t Access::countPhases() const {
  return static_cast<int64_t>(offsets.size()) / getLanesPerPhase();
}

int64_t Access::countPasses() const {
  int64_t passes = 0;
  for (int64_t phase = 0; phase < countPhases(); ++phase) {
    // A lane of several words is in step on all of them, so one will do.
    std::map<int64_t, std::set<int64_t>> linesByBank;
    size_t most = 0;
    for (int64_t lane = 0; lane < getLanesPerPhase(); ++lane) {
      int64_t offset = offsets[phase * getLanesPerPhase() + lane];
      std::set<int64_t> &lines =
          linesByBank[offset % chip::kLineBytes / chip::kBankBytes];
      lines.insert(offset / chip::kLineBytes);
      most = std::max(most, lines.size());
    }
    passes += static_cast<int64_t>(most);
  }
  return passes;
}

std::string Access::describeConflicts() const {
  int64_t phases = countPhases(), passes = countPasses();
  return concat(phases, phases == 1 ? " phase" : " phases", " of ",
                getLanesPerPhase(), " lanes in ", passes,
                passes == 1 ? " pass" : " passes",
                ". Bank conflicts: ", passes - phases);
}

Grid Access::draw(const Tile &tile) const {
  return tile.drawMemory([&](int64_t chunk) {
    std::vector<int64_t> lanes;
    for (size_t lane = 0; lane < offsets.size(); ++lane)
      if (offsets[lane] >= chunk && offsets[lane] < chunk + chip::kChunkBytes)
        lanes.push_back(static_cast<int64_t>(lane));
    if (lanes.empty())
      return Cell{};
    // Every other colour, since neighbouring ones are alike.
    return Cell{lanes.size() == 1 ? concat(lanes.front())
                                  : concat(lanes.front(), "-", lanes.back()),
                lanes.front() / getLanesPerPhase() * 2 + 1};
  });
}

} // namespace fp8gemm::tools
