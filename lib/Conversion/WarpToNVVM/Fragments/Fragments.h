// The patterns that turn ops on pieces into ops on one thread's fragment: the
// scalars that it holds of each piece, in the order of Layout.h.

#ifndef FP8GEMM_LIB_CONVERSION_WARPTONVVM_FRAGMENTS_FRAGMENTS_H
#define FP8GEMM_LIB_CONVERSION_WARPTONVVM_FRAGMENTS_FRAGMENTS_H

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

#include "mlir/Transforms/DialectConversion.h"

namespace mlir::fp8gemm {

/// FP8 has no register of its own: each entry is an i16 with two neighbours.
using Fragment = SmallVector<Value>;

/// Replaces an `OpT` by what `Emit` builds from its converted operands.
template <typename OpT, auto Emit>
struct FragmentPattern : OpConversionPattern<OpT> {
  using OpConversionPattern<OpT>::OpConversionPattern;
  using Adaptor = typename OpConversionPattern<OpT>::OneToNOpAdaptor;

  LogicalResult
  matchAndRewrite(OpT op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter emitter(op, rewriter);
    if constexpr (OpT::template hasTrait<OpTrait::ZeroResults>()) {
      Emit(emitter, op, adaptor);
      rewriter.eraseOp(op);
    } else {
      rewriter.replaceOpWithMultiple(op, {Emit(emitter, op, adaptor)});
    }
    return success();
  }
};

template <typename OpT>
using FragmentsOf = typename OpT::template GenericAdaptor<ArrayRef<ValueRange>>;

inline int64_t countRegisters(VectorType piece) {
  return chip::getRegisterCount(piece.getDimSize(1));
}

/// The type in which WGMMA takes and gives a fragment.
Type getAccumulatorType(VectorType piece);

/// Reads and expands a thread's packed weights. For each WGMMA of the product,
/// it gives the four registers of A.
SmallVector<SmallVector<Value, 4>> unpackWeights(Emitter &emitter,
                                                 MmaStartPackedOp op);

void populateMmaPatterns(const TypeConverter &types,
                         RewritePatternSet &patterns);
void populateSharedAccessPatterns(const TypeConverter &types,
                                  RewritePatternSet &patterns);
void populateGlobalAccessPatterns(const TypeConverter &types,
                                  RewritePatternSet &patterns);
void populateQuantizationPatterns(const TypeConverter &types,
                                  RewritePatternSet &patterns);
void populateMaximaPatterns(const TypeConverter &types,
                            RewritePatternSet &patterns);
void populateClusterPatterns(const TypeConverter &types,
                             RewritePatternSet &patterns);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_WARPTONVVM_FRAGMENTS_FRAGMENTS_H
