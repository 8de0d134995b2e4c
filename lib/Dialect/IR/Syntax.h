// The parts of the dialect's syntax that ODS cannot describe.

#ifndef FP8GEMM_LIB_DIALECT_IR_SYNTAX_H
#define FP8GEMM_LIB_DIALECT_IR_SYNTAX_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

/// `ins(column %bias : tensor<256xf32>, row %weights : tensor<?xf32>)`, or
/// nothing.
ParseResult parseInputs(OpAsmParser &parser, ArrayAttr &kinds,
                        SmallVectorImpl<OpAsmParser::UnresolvedOperand> &inputs,
                        SmallVectorImpl<Type> &types);
void printInputs(OpAsmPrinter &printer, Operation *op, ArrayAttr kinds,
                 OperandRange inputs, TypeRange types);

/// `<1x128>`, or nothing.
ParseResult parseScaling(OpAsmParser &parser, ScalingAttr &scaling);
void printScaling(OpAsmPrinter &printer, Operation *op, ScalingAttr scaling);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_DIALECT_IR_SYNTAX_H
