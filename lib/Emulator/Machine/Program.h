// A kernel, decoded once into a form that warps can run.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_PROGRAM_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_PROGRAM_H

#include "PTX/Parser.h"

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace fp8gemm::emulator {

class Warp;

constexpr unsigned kWarpSize = 32;

/// One bit for each lane of a warp.
using LaneMask = uint32_t;
constexpr LaneMask kAllLanes = ~LaneMask{0};
constexpr LaneMask getLaneBit(unsigned lane) { return LaneMask{1} << lane; }
inline unsigned getFirstLane(LaneMask lanes) { return __builtin_ctz(lanes); }

template <typename Fn>
void forEachLane(LaneMask lanes, Fn fn) {
  for (; lanes != 0; lanes &= lanes - 1)
    fn(getFirstLane(lanes));
}

/// A register's value in every lane, zero-extended whatever its type.
using Lanes = std::array<uint64_t, kWarpSize>;

/// A slot of the register file. Immediates, special registers and the addresses
/// of variables have slots too, so that every operand is read the same way.
struct Register {
  uint32_t slot = 0;
  uint8_t bits = 64;
};

/// A predicate operand, `p` or `!p`.
struct Condition {
  Register predicate;
  bool negated = false;
};

/// What an instruction does to the lanes that execute it.
using Action = std::function<void(Warp &warp, LaneMask active)>;

struct Instruction {
  unsigned line = 0;
  std::string opcode;
  std::optional<Condition> guard;
  Action action;
  /// The mask of the lanes that must get here before any of them executes it.
  std::optional<Register> members;
  /// The operands that no WGMMA in flight may own.
  std::vector<Register> operands;
  /// Whether another warp could notice that it ran.
  bool isVisible = false;

  std::vector<unsigned> targets;
  bool fallsThrough = true;
  /// Where lanes that part here meet again, if they do before they exit.
  std::optional<unsigned> join;
};

/// A slot that has a value before the kernel starts.
struct Preset {
  Register target;
  std::function<uint64_t(const Warp &warp, unsigned lane)> getValue;
};

struct Program {
  struct Parameter {
    unsigned offset;
    unsigned size;
  };

  LaunchBounds bounds;
  std::vector<Parameter> parameters;
  unsigned parameterBytes = 0;
  /// The address of dynamic shared memory, which follows the static variables.
  unsigned dynamicSharedStart = 0;
  unsigned slotCount = 0;
  std::vector<Preset> presets;
  std::vector<Instruction> instructions;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_PROGRAM_H
