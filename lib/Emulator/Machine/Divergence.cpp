// How the lanes of a warp part at a branch and meet again.

#include "Machine/Divergence.h"

#include <algorithm>
#include <utility>

namespace fp8gemm::emulator {
namespace {

/// For each node, those that its edges lead to.
using Graph = std::vector<std::vector<unsigned>>;

constexpr unsigned kNoNode = ~0U;

/// The node after the last instruction stands for the exit.
Graph getSuccessors(const std::vector<Instruction> &instructions) {
  Graph successors(instructions.size() + 1);
  for (unsigned pc = 0; pc < instructions.size(); ++pc) {
    successors[pc] = instructions[pc].targets;
    if (instructions[pc].fallsThrough || instructions[pc].guard)
      successors[pc].push_back(pc + 1);
    if (successors[pc].empty())
      successors[pc].push_back(instructions.size());
  }
  return successors;
}

/// The post-order of a search from the exit, against the edges.
std::vector<unsigned> orderFromExit(const Graph &successors) {
  Graph unexplored(successors.size());
  for (unsigned node = 0; node < successors.size(); ++node)
    for (unsigned successor : successors[node])
      unexplored[successor].push_back(node);

  std::vector<unsigned> order, stack(1, successors.size() - 1);
  std::vector<bool> isSeen(successors.size());
  while (!stack.empty()) {
    std::vector<unsigned> &edges = unexplored[stack.back()];
    if (edges.empty()) {
      order.push_back(stack.back());
      stack.pop_back();
      continue;
    }
    if (!isSeen[edges.back()])
      stack.push_back(edges.back());
    isSeen[edges.back()] = true;
    edges.pop_back();
  }
  return order;
}

} // namespace

// The iterative dominator algorithm of Cooper, Harvey and Kennedy, in reverse.
void findJoins(std::vector<Instruction> &instructions) {
  Graph successors = getSuccessors(instructions);
  std::vector<unsigned> order = orderFromExit(successors);
  std::vector<unsigned> rank(successors.size());
  for (unsigned i = 0; i < order.size(); ++i)
    rank[order[i]] = i;

  unsigned exit = instructions.size();
  std::vector<unsigned> parent(successors.size(), kNoNode);
  parent[exit] = exit;
  auto findCommonAncestor = [&](unsigned a, unsigned b) {
    while (a != b) {
      unsigned &lower = rank[a] < rank[b] ? a : b;
      lower = parent[lower];
    }
    return a;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (auto node = order.rbegin() + 1; node != order.rend(); ++node) {
      unsigned common = kNoNode;
      for (unsigned next : successors[*node])
        if (parent[next] != kNoNode)
          common = common == kNoNode ? next : findCommonAncestor(common, next);
      changed |= parent[*node] != common;
      parent[*node] = common;
    }
  }

  for (unsigned pc = 0; pc < exit; ++pc)
    if (!instructions[pc].targets.empty() && parent[pc] < exit)
      instructions[pc].join = parent[pc];
}

PathSet::PathSet(LaneMask lanes) : live(lanes) {
  // A branch must not move the path that is executing it.
  paths.reserve(kWarpSize + 1);
  paths.emplace_back().lanes = lanes;
}

Path *PathSet::select() {
  if (paths.size() != 1 || paths[0].lanes == 0)
    merge();
  for (Path &path : paths)
    if (!path.stall && !isHeldAtJoin(path))
      return &path;
  return nullptr;
}

void PathSet::clearStalls() {
  for (Path &path : paths)
    path.stall = nullptr;
}

void PathSet::branch(Path &path, LaneMask lanes, unsigned target,
                     std::optional<unsigned> join) {
  auto isSame = [&](Join other) {
    return other.pc == join && (path.lanes & ~other.lanes) == 0;
  };
  if (join && lanes != path.lanes &&
      std::none_of(joins.begin(), joins.end(), isSame))
    joins.push_back({*join, path.lanes});
  path.lanes &= ~lanes;
  paths.push_back({target, lanes, nullptr, path.failedPoll});
}

void PathSet::exit(Path &path, LaneMask lanes) {
  path.lanes &= ~lanes;
  live &= ~lanes;
}

bool PathSet::abandonJoins() {
  bool isAnyHeld =
      std::any_of(paths.begin(), paths.end(),
                  [&](const Path &path) { return isHeldAtJoin(path); });
  joins.clear();
  return isAnyHeld;
}

void PathSet::merge() {
  for (auto path = paths.begin(); path != paths.end();) {
    auto twin = std::find_if(paths.begin(), path, [&](const Path &other) {
      return other.pc == path->pc;
    });
    if (twin != path && path->lanes != 0) {
      twin->lanes |= std::exchange(path->lanes, 0);
      twin->stall = nullptr;
    }
    path = path->lanes == 0 ? paths.erase(path) : path + 1;
  }
  auto isComplete = [&](Join join) {
    return std::any_of(paths.begin(), paths.end(), [&](const Path &path) {
      return (join.lanes & live & ~path.lanes) == 0;
    });
  };
  joins.erase(std::remove_if(joins.begin(), joins.end(), isComplete),
              joins.end());
}

bool PathSet::isHeldAtJoin(const Path &path) const {
  return std::any_of(joins.begin(), joins.end(), [&](Join join) {
    return join.pc == path.pc && (join.lanes & path.lanes) != 0 &&
           (join.lanes & live & ~path.lanes) != 0;
  });
}

} // namespace fp8gemm::emulator
