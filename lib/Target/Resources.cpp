// Reads a launch's resources off the lowered IR, so that they are the kernel's
// own and not a second estimate.

#include "Resources.h"

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

/// The name of an argument that `op` reads or writes, if it has one.
static StringAttr findArgumentName(Operation *op) {
  auto function = op->getParentOfType<func::FuncOp>();
  for (BlockArgument argument : function.getArguments())
    if (llvm::is_contained(op->getOperands(), argument))
      return function.getArgAttrOfType<StringAttr>(
          argument.getArgNumber(), Fp8gemmDialect::kNameAttrName);
  return {};
}

/// Such as "a, from tile_loader to consumer".
static std::string describeUse(RingOp ring, size_t position) {
  SetVector<StringRef> writers, readers;
  std::string name;
  for (Operation *take : ring->getUsers()) {
    // The slot comes before its buffers.
    for (Operation *user : take->getResult(1 + position).getUsers()) {
      (isa<AcquireOp>(take) ? writers : readers)
          .insert(stringifyEnum(user->getParentOfType<RoleOp>().getKind()));
      if (StringAttr found = findArgumentName(user))
        name = found.str() + ", ";
    }
  }
  if (writers.empty() || readers.empty())
    return "unused";
  return name + "from " + llvm::join(writers, " and ") + " to " +
         llvm::join(readers, " and ");
}

static void printSharedMemory(raw_ostream &stream, LaunchOp launch) {
  std::map<int64_t, std::string> regions;
  for (auto [number, ring] : llvm::enumerate(launch.getOps<RingOp>())) {
    RingType type = ring.getType();
    ArrayRef<int64_t> offsets = *ring.getOffsets();
    int64_t slots = type.getDepth() * ring.getCopies();
    for (auto [position, buffer] : llvm::enumerate(type.getBuffers()))
      regions[offsets[position]] = formatv(
          "ring {0}: {1} of {2:$[x]}x{3}: {4}", number, slots,
          llvm::make_range(buffer.getShape().begin(), buffer.getShape().end()),
          buffer.getElementType(), describeUse(ring, position));
    regions[offsets.back()] = formatv("ring {0}: barriers", number);
  }

  int64_t total = launch.getSharedBytes().value_or(0);
  stream << formatv("  shared memory: {0} of {1} bytes\n", total,
                    getAvailableSharedBytes(launch.getSchedule()))
         << "     offset    bytes\n";
  for (auto region = regions.begin(); region != regions.end(); ++region) {
    auto next = std::next(region);
    int64_t end = next == regions.end() ? total : next->first;
    stream << formatv("    {0,7}  {1,7}  {2}\n", region->first,
                      end - region->first, region->second);
  }
}

/// The most that a loop carries: the accumulators, and the product that is
/// reused.
static void printMatrices(raw_ostream &stream, LaunchOp launch) {
  int64_t mostPieces = 0, columns = 0;
  launch.walk([&](scf::ForOp loop) {
    int64_t pieces = 0;
    for (Type type : loop.getResultTypes())
      if (auto piece = dyn_cast<VectorType>(type)) {
        columns = piece.getShape().back();
        ++pieces;
      }
    mostPieces = std::max(mostPieces, pieces);
  });
  if (mostPieces != 0)
    stream << formatv("    a consumer keeps {1} matrices of {2}x{3}xf32 in {0} "
                      "registers: its "
                      "accumulators, and any product on its way to one\n",
                      mostPieces * chip::getRegisterCount(columns), mostPieces,
                      chip::kMmaRows, columns);
}

void mlir::fp8gemm::printResources(raw_ostream &stream, LaunchOp launch) {
  ScheduleAttr schedule = launch.getSchedule();
  stream << "the kernel for " << schedule << "\n  warps: ";
  llvm::interleaveComma(launch.getOps<RoleOp>(), stream, [&](RoleOp role) {
    stream << role.getWarpCount() << ' ' << stringifyEnum(role.getKind());
  });

  RegisterSplit split = RegisterSplit::get(launch);
  stream << formatv("\n  registers per thread: {0} for a consumer, {1} for the "
                    "other warps\n",
                    split.consumer, split.other);
  printMatrices(stream, launch);
  printSharedMemory(stream, launch);
}
