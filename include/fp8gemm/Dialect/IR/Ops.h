// The fp8gemm dialect: its attributes, types and ops.

#ifndef FP8GEMM_DIALECT_IR_OPS_H
#define FP8GEMM_DIALECT_IR_OPS_H

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Support/Groupings.h"
#include "fp8gemm/Support/PackedLayout.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::fp8gemm {

class Emitter;

/// The scale blocks that raising looks for, in this order. A dynamic size is
/// all of the rows or columns.
constexpr std::pair<int64_t, int64_t> kScaleBlocks[] = {
    {1, 128},
    {128, 128},
    {1, ShapedType::kDynamic},
    {ShapedType::kDynamic, ShapedType::kDynamic}};

/// For programs written against 0.1. Groupings.h has a name for each meaning.
constexpr int64_t kBlock = 128;
constexpr int64_t kMaxGroups = 1024;
/// The most matrices of a `batch_matmul`.
constexpr int64_t kMaxBatch = int64_t{1} << 20;
/// The most experts that a token can choose.
constexpr int64_t kMaxChoices = 32;
constexpr int64_t kMaxRingDepth = 32;
/// The most scales in a buffer.
constexpr int64_t kMaxListSize = 512;
/// The largest size of a dimension. It leaves 32-bit coordinates some headroom.
constexpr int64_t kMaxSize = int64_t{1} << 30;
/// Keeps the scale of a block of zeros, and its reciprocal, normal numbers.
constexpr float kMinAmax = 1e-30F;

/// Whether it is a type of A and B.
inline bool isFp8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

/// Whether it is a type of a result that has no scales, or of an input.
inline bool isOutputType(Type type) {
  return isa<BFloat16Type, Float16Type, Float32Type>(type);
}

/// Whether the runtime can hand a kernel a tensor of it.
inline bool isArgumentElement(Type type) {
  return type.isSignlessInteger(32) || type.isSignlessInteger(64) ||
         isFp8(type) || isOutputType(type) || isa<Float8E8M0FNUType>(type);
}

/// The type of the whole of dynamic shared memory, whose size is not static.
MemRefType getSharedMemoryType(MLIRContext *context);

/// Whether one WGMMA can give a value of this shape.
bool isPiece(VectorType type);

/// Whether it is laid out as WGMMA's accumulator, as is any 2-D vector in a
/// launch but a tile of A or B.
bool isAccumulator(Value value);

/// Whether `op` is a `SlotAccessOpInterface` that says so.
bool writesOtherCtas(Operation *op);

/// The memref that `memref` is a cast of, or itself.
Value skipCasts(Value memref);

/// How a writer tells a slot's barrier that it is done.
enum class Arrival : uint8_t {
  /// Each warp arrives, and announces the bytes that will land for it. This is
  /// for TMA, and for stores from other CTAs.
  ByBytes,
  /// Each lane arrives when its `cp.async` copies have landed.
  ByLanes,
  /// Each warp arrives after its ordinary stores.
  ByWarps,
  /// Both, for a copy that chooses between them on the device.
  ByLanesAndWarps
};

/// The resource of every effect on a buffer.
struct SharedResource : SideEffects::Resource::Base<SharedResource> {
  StringRef getName() final { return "fp8gemm.shared"; }
};

LogicalResult verifyInLaunch(Operation *op);
LogicalResult verifySlotAccess(Operation *op);

template <typename ConcreteOp>
struct InLaunch : OpTrait::TraitBase<ConcreteOp, InLaunch> {
  static LogicalResult verifyTrait(Operation *op) { return verifyInLaunch(op); }
};

} // namespace mlir::fp8gemm

#include "fp8gemm/Dialect/IR/Dialect.h.inc"
#include "fp8gemm/Dialect/IR/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "fp8gemm/Dialect/IR/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "fp8gemm/Dialect/IR/Types.h.inc"

#include "fp8gemm/Dialect/IR/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "fp8gemm/Dialect/IR/Ops.h.inc"

namespace mlir::fp8gemm {

/// How much of K the tensor core can sum before either scale changes.
inline int64_t getPromotionDepth(ScalingAttr a, ScalingAttr b) {
  return std::min(a.getDepth(), b.getDepth());
}

inline int64_t getSizeAlong(VectorType tile, Axis axis) {
  return tile.getDimSize(axis == Axis::Rows ? 0 : 1);
}

/// Whether a row's scales for one block of K are four bytes.
bool fitsExponentWords(ScalingAttr scaling, Type stored);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_DIALECT_IR_OPS_H
