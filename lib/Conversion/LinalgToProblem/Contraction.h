// Sees the loops of a sum of products as those of a matmul.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_CONTRACTION_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_CONTRACTION_H

#include "Factors.h"
#include "Matrix.h"

namespace mlir::fp8gemm {

/// The loops of a matmul. G has a size of 1 unless it is batched or ragged.
enum Loop : uint8_t { M, N, K, G };

/// One way to see a linalg op's loops as those of a matmul.
struct Contraction {
  enum class Kind : uint8_t { Dense, Batched, Ragged };

  Kind kind = Kind::Dense;
  Loops loops;
  /// The sum's start, as [M,N] or [G,M,N].
  Matrix start;
  /// Nothing else reads it.
  bool ownsStart = false;
  /// Of the op itself.
  Iteration iteration;
  /// What is summed.
  Product product;
  /// The product is of two sums, one within the other, which make up K.
  bool isNested = false;
};

/// Each way there is, the plainest first. Gives a `reason` if the plainest is
/// ruled out.
SmallVector<Contraction, 0> getContractions(linalg::LinalgOp op,
                                            std::string &reason);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_CONTRACTION_H
