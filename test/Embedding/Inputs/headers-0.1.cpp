// Every header that version 0.1 installed.

#include "fp8gemm-c/Compiler.h"
#include "fp8gemm-c/Dialect.h"
#include "fp8gemm-c/Host.h"
#include "fp8gemm-c/Runtime.h"
#include "fp8gemm-c/Support.h"
#include "fp8gemm/Conversion/Layout.h"
#include "fp8gemm/Conversion/MemoryBoundPasses.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/CheckTarget.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Level0.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Dialect/Transforms/Budget.h"
#include "fp8gemm/Dialect/Transforms/CostModel.h"
#include "fp8gemm/Dialect/Transforms/Emitter.h"
#include "fp8gemm/Dialect/Transforms/KernelMath.h"
#include "fp8gemm/Dialect/Transforms/LoopNests.h"
#include "fp8gemm/Dialect/Transforms/Passes.h"
#include "fp8gemm/Dialect/Transforms/Problem.h"
#include "fp8gemm/Dialect/Transforms/Quantization.h"
#include "fp8gemm/Dialect/Transforms/ScheduleTable.h"
#include "fp8gemm/Dialect/Transforms/Selector.h"
#include "fp8gemm/Dialect/Transforms/TmaStrides.h"
#include "fp8gemm/Dialect/Transforms/TuningFile.h"
#include "fp8gemm/Host/Passes.h"
#include "fp8gemm/Host/Registration.h"
#include "fp8gemm/Linalg/Alignment.h"
#include "fp8gemm/Linalg/Passes.h"
#include "fp8gemm/Pipelines/Pipelines.h"
#include "fp8gemm/Target/Compile.h"
#include "fp8gemm/Target/Reports.h"

using namespace mlir::fp8gemm;

int main() {
  registerTransformPasses();
  return createTile() && createSelectSchedule() && kBlock == 128 ? 0 : 1;
}
