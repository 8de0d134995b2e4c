// The arithmetic that packs 4-bit weights as PackedLayout.h says, and that
// reads one back. All integers are i32.

#ifndef FP8GEMM_SUPPORT_PACKING_H
#define FP8GEMM_SUPPORT_PACKING_H

#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Support/PackedLayout.h"

namespace mlir::fp8gemm::packed {

/// From the words of a group, in a checkpoint's order. Under `isOffset` each
/// nibble is its weight plus 8, and becomes two's complement.
SmallVector<Value> packGroup(Emitter &emitter, ValueRange words, bool isOffset);

/// The least and the greatest E8M0 exponent that matter in a row of MXFP4, as
/// the two values that a loop over its groups carries.
SmallVector<Value> getEmptyRange(Emitter &emitter);
SmallVector<Value> widenRange(Emitter &emitter, ValueRange range,
                              ValueRange words, Value exponent);

/// The word of `b_scales` for four groups of a row that has that `range`.
Value packExponents(Emitter &emitter, ValueRange range, ValueRange exponents);

/// Of that word: a group's exponent field, and the row's scale. The second also
/// takes a vector of words.
Int getExponent(Int word, Int group);
Value getRowScale(Emitter &emitter, Value words);

/// The word of a row that holds `column`.
Int locateWord(Int column);

/// The weight in `column`, as an f32. `scaleWord` is null for INT4. It lacks
/// the scale of its row, or for INT4 that of its group.
Value unpackWeight(Emitter &emitter, Int word, Value scaleWord, Int column);

} // namespace mlir::fp8gemm::packed

#endif // FP8GEMM_SUPPORT_PACKING_H
