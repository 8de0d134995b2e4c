// Gives the names and numbers in a kernel their slots in the register file.

#include "Instructions/Symbols.h"

#include "Machine/Cluster.h"

namespace fp8gemm::emulator {
namespace {

unsigned alignUp(unsigned value, unsigned alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

struct Thread {
  const Launch &launch;
  const Block &block;
  unsigned clusterSize;
  unsigned warp;
  unsigned lane;
};

using SpecialRegister = unsigned (*)(const Thread &);

/// Launches are one-dimensional.
const std::map<std::string_view, SpecialRegister> kSpecialRegisters = {
    {"%tid.x", [](auto &t) { return t.warp * kWarpSize + t.lane; }},
    {"%ntid.x", [](auto &t) { return t.launch.blockSize; }},
    {"%ctaid.x", [](auto &t) { return t.block.index; }},
    {"%ctaid.y", [](auto &) { return 0U; }},
    {"%nctaid.x", [](auto &t) { return t.launch.gridSize; }},
    {"%nctaid.y", [](auto &) { return 1U; }},
    {"%clusterid.x", [](auto &t) { return t.block.index / t.clusterSize; }},
    {"%nclusterid.x",
     [](auto &t) { return t.launch.gridSize / t.clusterSize; }},
    {"%cluster_ctaid.x", [](auto &t) { return t.block.rank; }},
    {"%cluster_nctaid.x", [](auto &t) { return t.clusterSize; }},
    {"%cluster_ctarank", [](auto &t) { return t.block.rank; }},
    {"%cluster_nctarank", [](auto &t) { return t.clusterSize; }},
    {"%warpid", [](auto &t) { return t.warp; }},
    {"%laneid", [](auto &t) { return t.lane; }},
    {"%lanemask_eq", [](auto &t) { return getLaneBit(t.lane); }},
    {"%lanemask_lt", [](auto &t) { return getLaneBit(t.lane) - 1; }},
    {"%lanemask_le", [](auto &t) { return 2 * getLaneBit(t.lane) - 1; }},
    {"%lanemask_gt", [](auto &t) { return kAllLanes << t.lane << 1; }},
    {"%lanemask_ge", [](auto &t) { return kAllLanes << t.lane; }}};

} // namespace

Symbols::Symbols(const ParsedKernel &kernel, Program &program)
    : kernel(kernel), program(program), sink(addSlot(64)) {
  layOutParameters();
  layOutSharedVariables();
}

void Symbols::layOutParameters() {
  for (const Variable &parameter : kernel.parameters) {
    unsigned offset = alignUp(program.parameterBytes, parameter.alignment);
    program.parameters.push_back({offset, parameter.size});
    program.parameterBytes = offset + parameter.size;
    presets[parameter.name] = getConstant(offset);
  }
}

void Symbols::layOutSharedVariables() {
  unsigned end = kSharedStart;
  for (bool isDynamic : {false, true}) {
    for (const Variable &variable : kernel.sharedVariables) {
      if ((variable.size == 0) != isDynamic)
        continue;
      unsigned offset = alignUp(end, variable.alignment);
      end = offset + variable.size;
      presets[variable.name] = addPreset([offset](const Warp &warp, unsigned) {
        return warp.block.rank << kRankShift | offset;
      });
    }
  }
  program.dynamicSharedStart = end;
}

Register Symbols::addSlot(unsigned bits) {
  return {program.slotCount++, static_cast<uint8_t>(bits)};
}

Register Symbols::addPreset(Getter getValue) {
  Register target = addSlot(64);
  program.presets.push_back({target, std::move(getValue)});
  return target;
}

Register Symbols::getConstant(uint64_t value) {
  auto [entry, isNew] = constants.try_emplace(value);
  if (isNew)
    entry->second =
        addPreset([value](const Warp &, unsigned) { return value; });
  return entry->second;
}

template <typename Table>
std::optional<unsigned> Symbols::findScope(unsigned scope, Table Scope::*table,
                                           const std::string &name) const {
  for (; (kernel.scopes[scope].*table).count(name) == 0;
       scope = kernel.scopes[scope].parent)
    if (scope == 0)
      return std::nullopt;
  return scope;
}

Register Symbols::getWritable(unsigned scope, const std::string &name) {
  if (name == "_")
    return sink;
  std::optional<unsigned> owner = findScope(scope, &Scope::registerBits, name);
  if (!owner)
    fail("unknown name: '", name, "'");
  auto [entry, isNew] = registers.try_emplace({*owner, name});
  if (isNew)
    entry->second = addSlot(kernel.scopes[*owner].registerBits.at(name));
  return entry->second;
}

Register Symbols::getReadable(unsigned scope, const std::string &name) {
  if (auto preset = presets.find(name); preset != presets.end())
    return preset->second;
  auto special = kSpecialRegisters.find(name);
  if (special == kSpecialRegisters.end())
    return getWritable(scope, name);
  return presets[name] = addPreset([read = special->second](const Warp &warp,
                                                            unsigned lane) {
           const Launch &launch = warp.cluster.launch;
           return read({launch, warp.block, launch.program.bounds.clusterSize,
                        warp.index, lane});
         });
}

unsigned Symbols::getLabel(unsigned scope, const std::string &name) const {
  std::optional<unsigned> owner = findScope(scope, &Scope::labels, name);
  if (!owner)
    fail("unknown name: label '", name, "'");
  return kernel.scopes[*owner].labels.at(name);
}

std::vector<unsigned> Symbols::getBranchTable(unsigned scope,
                                              const std::string &name) const {
  std::optional<unsigned> owner = findScope(scope, &Scope::branchTables, name);
  if (!owner)
    fail("unknown name: branch table '", name, "'");
  std::vector<unsigned> targets;
  for (const std::string &label : kernel.scopes[*owner].branchTables.at(name))
    targets.push_back(getLabel(*owner, label));
  return targets;
}

} // namespace fp8gemm::emulator
