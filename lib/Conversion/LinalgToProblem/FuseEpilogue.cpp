// Folds into each matmul the longest tail of its consumers that ends in a
// single value.

#include "EpilogueBuilder.h"
#include "Trial.h"
#include "fp8gemm/Conversion/LinalgPasses.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_FUSEEPILOGUE
#include "fp8gemm/Conversion/LinalgPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

using OpSet = DenseSet<Operation *>;

/// The matmul and the ops that might follow it in a tail, in order.
static SetVector<Operation *> getConsumers(Operation *matmul) {
  SetVector<Operation *> consumers;
  consumers.insert(matmul);
  auto isConsumed = [&](Value value) {
    Operation *op = value.getDefiningOp();
    return consumers.contains(op) && !isa<QuantizeOp>(op);
  };
  for (Operation *op = matmul->getNextNode(); op; op = op->getNextNode())
    if (llvm::any_of(op->getOperands(), isConsumed) &&
        (isView(op) || isPointwise(op) || isa<QuantizeOp>(op)))
      consumers.insert(op);
  return consumers;
}

/// `last` and the consumers that lead to it, unless one is needed elsewhere.
static FailureOr<OpSet> getTail(ArrayRef<Operation *> consumers,
                                Operation *last) {
  OpSet tail{last};
  auto inTail = [&](Operation *op) { return tail.contains(op); };
  for (Operation *op : llvm::reverse(consumers)) {
    if (llvm::none_of(op->getUsers(), inTail))
      continue;
    if (!llvm::all_of(op->getUsers(), inTail))
      return failure();
    tail.insert(op);
  }
  return tail;
}

/// The tensor that `last` writes into, from before the tail did so too.
static Value getDestination(MatmulOpInterface matmul, const OpSet &tail,
                            linalg::LinalgOp last, OpBuilder &builder) {
  Value destination = last.getDpsInits().front();
  while (auto op = destination.getDefiningOp<DestinationStyleOpInterface>()) {
    if (!tail.contains(op) && !(isPointwise(op) && op->hasOneUse()))
      break;
    destination = op.getTiedOpOperand(cast<OpResult>(destination))->get();
  }
  RankedTensorType type = getMergedType(matmul, destination);
  bool isScratch = tail.contains(destination.getDefiningOp()) ||
                   destination.getDefiningOp<tensor::EmptyOp>();
  if (isScratch && type == matmul.getD().getType())
    return matmul.getD();
  if (!tail.contains(destination.getDefiningOp()) ||
      type.getRank() != cast<ShapedType>(matmul.getD().getType()).getRank())
    return destination;
  SmallVector<Value> sizes;
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    if (type.isDynamicDim(axis))
      sizes.push_back(
          tensor::DimOp::create(builder, last.getLoc(), matmul.getD(), axis));
  return tensor::EmptyOp::create(builder, last.getLoc(), type, sizes);
}

static bool isLikeFp8Result(QuantizeOp op) {
  return op.getScaling() ==
             ScalingAttr::get(op.getContext(), 1, kOutputScaleWidth) &&
         !op.getGather() && !op.getScatter() && !op.getTranspose() &&
         !op.getGivenScales() && getElementTypeOrSelf(op.getScales()).isF32();
}

template <typename OpT>
static Operation *rebuild(OpT op, Epilogue epilogue, ValueRange destinations,
                          QuantizeOp quantize, OpBuilder &builder) {
  auto fused = OpT::create(builder, op.getLoc(), destinations.getTypes(),
                           op->getOperands(), op->getAttrs());
  fused.getInputsMutable().assign(epilogue.inputs);
  fused.getDMutable().assign(destinations.front());
  fused.getDScalesMutable().assign(destinations.drop_front());
  fused.removeInputKindsAttr();
  if (!epilogue.kinds.empty())
    fused.setInputKindsAttr(builder.getArrayAttr(
        llvm::map_to_vector(epilogue.kinds, [&](InputKind kind) -> Attribute {
          return InputKindAttr::get(op.getContext(), kind);
        })));
  fused.setGated(epilogue.gated);
  fused.setAccumulate(epilogue.accumulate);
  if (quantize) {
    fused.setPowerOfTwo(quantize.getPowerOfTwo());
    fused.setMinAmaxAttr(quantize.getMinAmaxAttr());
  }
  if (epilogue.block)
    fused.getEpilogue().push_back(epilogue.block.release());
  return fused;
}

/// Returns the op that replaces the tail, or null and a `reason`.
static Operation *fuse(MatmulOpInterface matmul, const OpSet &tail,
                       Operation *last, std::string &reason) {
  auto decline = [&](const Twine &why) {
    reason = why.str();
    return nullptr;
  };
  ImplicitLocOpBuilder builder(last->getLoc(), last);
  auto quantize = dyn_cast<QuantizeOp>(last);
  Value result = quantize ? quantize.getX() : last->getResult(0);
  if (quantize && !isLikeFp8Result(quantize))
    return decline(
        "a matmul quantises only in 1x128 blocks, and does not "
        "gather, scatter or transpose, or take given or E8M0 scales");
  if (!isOutputType(getElementTypeOrSelf(result)))
    return decline("its result is not bf16, f16 or f32");
  SmallVector<Value> destinations =
      quantize ? SmallVector<Value>{quantize.getData(), quantize.getScales()}
               : SmallVector<Value>{getDestination(
                     matmul, tail, cast<linalg::LinalgOp>(last), builder)};
  if (quantize && llvm::any_of(destinations, [&](Value destination) {
        return tail.contains(destination.getDefiningOp());
      }))
    return decline("it writes into a part of the matmul's result");
  for (Value &destination : destinations)
    if (std::optional<Matrix> matrix = mergeRows(matmul, destination))
      destination = materialize(builder, *matrix);

  FailureOr<Epilogue> epilogue = buildEpilogue(
      matmul, tail, result, destinations.front(), builder, reason);
  if (failed(epilogue))
    return nullptr;

  Operation *fused =
      TypeSwitch<Operation *, Operation *>(matmul)
          .Case<MatmulOp, BatchMatmulOp, GroupedMatmulOp>([&](auto op) {
            return rebuild(op, std::move(*epilogue), destinations, quantize,
                           builder);
          });
  if (std::optional<std::string> error = getVerifierError(fused)) {
    fused->erase();
    return decline(*error);
  }
  return fused;
}

/// Replaces the results of `last`, whose rows may have several dimensions.
static void replaceResults(Operation *last, MatmulOpInterface fused) {
  ImplicitLocOpBuilder builder(last->getLoc(), last);
  for (auto [old, destination, result] :
       llvm::zip_equal(last->getResults(),
                       cast<DestinationStyleOpInterface>(last).getDpsInits(),
                       fused->getResults())) {
    Value replacement = result;
    if (std::optional<Matrix> matrix = mergeRows(fused, destination)) {
      replacement = unmerge(builder, result, *matrix);
      // The destination may be a part of the tail.
      resolveOperandSizes(replacement.getDefiningOp());
    }
    old.replaceAllUsesWith(replacement);
  }
}

namespace {
struct FuseEpilogue : fp8gemm::impl::FuseEpilogueBase<FuseEpilogue> {
  using Base::Base;
  using Reasons = llvm::MapVector<Operation *, std::string>;

  /// Returns the fused op, or null after noting why each consumer stays.
  static Operation *fuseLongestTail(MatmulOpInterface matmul,
                                    Reasons &reasons) {
    SetVector<Operation *> consumers = getConsumers(matmul);
    for (Operation *last : llvm::reverse(llvm::drop_begin(consumers))) {
      if (isView(last))
        continue;
      FailureOr<OpSet> tail = getTail(consumers.getArrayRef(), last);
      std::string &reason = reasons[last];
      reason = "a value between it and the matmul has another use";
      if (isa<ExpertMatmulOpInterface>(*matmul)) {
        reason = "the matmul of an expert layer takes only the epilogue that "
                 "is written in it";
        continue;
      }
      if (matmul.getDScales()) {
        reason = "the matmul's result is FP8";
        continue;
      }
      Operation *fused =
          succeeded(tail) ? fuse(matmul, *tail, last, reason) : nullptr;
      if (!fused)
        continue;
      replaceResults(last, cast<MatmulOpInterface>(fused));
      for (Operation *op : llvm::reverse(consumers)) {
        reasons.erase(op);
        if (tail->contains(op) && op->use_empty())
          op->erase();
      }
      return fused;
    }
    return nullptr;
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!contains<linalg::LinalgOp>(function) &&
        !(contains<QuantizeOp>(function) &&
          contains<MatmulOpInterface>(function)))
      return markAllAnalysesPreserved();

    resolveSizes(function);
    Reasons reasons;
    (void)rewriteEach<MatmulOpInterface>(function, [&](Operation *matmul) {
      while (matmul)
        matmul = fuseLongestTail(cast<MatmulOpInterface>(matmul), reasons);
      return success();
    });
    for (auto &[op, reason] : llvm::reverse(reasons)) {
      if (required && isa<linalg::LinalgOp>(op)) {
        op->emitOpError("cannot be folded into the matmul: ") << reason;
        return signalPassFailure();
      }
      if (explain)
        emitRemark(op->getLoc(), "not folded into the matmul: ") << reason;
    }
    resolveSizes(function);

    auto refuse = [](linalg::LinalgOp op) -> WalkResult {
      return op->emitOpError(
          "is no elementwise consumer of a matmul, so no kernel can compute "
          "it; --fp8gemm-lower-to-host takes such functions");
    };
    if (required && function.walk(refuse).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
