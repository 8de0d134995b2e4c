// The syntax, the rules and the sizes of buffers and rings.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_TYPEDEF_CLASSES
#include "fp8gemm/Dialect/IR/Types.cpp.inc"

void Fp8gemmDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "fp8gemm/Dialect/IR/Types.cpp.inc"
      >();
}

MemRefType mlir::fp8gemm::getSharedMemoryType(MLIRContext *context) {
  return MemRefType::get({0}, IntegerType::get(context, 8), AffineMap(),
                         nvgpu::NVGPUDialect::kSharedMemoryAddressSpace);
}

bool mlir::fp8gemm::isPiece(VectorType type) {
  return type.getRank() == 2 && !type.isScalable() &&
         type.getDimSize(0) == chip::kMmaRows &&
         type.getDimSize(1) % chip::kMmaColumnStep == 0 &&
         type.getDimSize(1) <= chip::kMaxMmaColumns;
}

static int64_t countBytes(int64_t elements, Type type) {
  return llvm::divideCeilSigned(elements * type.getIntOrFloatBitWidth(),
                                CHAR_BIT);
}

BufferType BufferType::getMatrix(int64_t rows, int64_t columns,
                                 Type elementType) {
  return get(elementType.getContext(), {rows, columns}, elementType,
             chip::getWidestSwizzle(countBytes(columns, elementType)));
}

BufferType BufferType::getScales(MLIRContext *context, int64_t count) {
  return get(context, {count}, Float32Type::get(context), /*swizzle=*/0);
}

int64_t BufferType::getBytes(int64_t elements) const {
  return countBytes(elements, getElementType());
}

int64_t BufferType::getAlignment() const {
  // The hardware swizzles by address, so the pattern must start with the
  // buffer.
  return isMatrix() ? chip::kSwizzleRows * getSwizzle() : chip::kChunkBytes;
}

Type BufferType::parse(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<int64_t, 2> shape;
  Type elementType;
  int64_t swizzle = 0;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(elementType))
    return {};
  if (succeeded(parser.parseOptionalComma()) &&
      (parser.parseKeyword("swizzle") || parser.parseEqual() ||
       parser.parseInteger(swizzle)))
    return {};
  if (parser.parseGreater())
    return {};
  return parser.getChecked<BufferType>(location, parser.getContext(), shape,
                                       elementType, swizzle);
}

void BufferType::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList(getShape());
  printer << 'x' << getElementType();
  if (isMatrix())
    printer << ", swizzle = " << getSwizzle();
  printer << '>';
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<int64_t> shape, Type elementType,
                                 int64_t swizzle) {
  int64_t most = shape.size() == 1 ? kMaxListSize : chip::kMaxBoxSide;
  if (llvm::any_of(shape,
                   [&](int64_t size) { return size < 1 || size > most; }))
    return emitError() << "a buffer's sizes must be from 1 to " << most;
  bool isList = shape.size() == 1 && (isOutputType(elementType) ||
                                      elementType.isSignlessInteger(32));
  if ((isList || (shape.size() == 3 && elementType.isF32())) && swizzle == 0)
    return success();
  if (shape.size() != 2 || !(isFp8(elementType) || isOutputType(elementType) ||
                             elementType.isSignlessInteger(32)))
    return emitError()
           << "a buffer is a 1-D array of scales or i32, a 3-D array of f32, "
              "or a swizzled matrix of an operand's or the result's type";
  if (swizzle < chip::kMinSwizzle || swizzle > chip::kMaxSwizzle ||
      !llvm::isPowerOf2_64(swizzle))
    return emitError() << "a matrix needs a swizzle of 32, 64 or 128 bytes";
  if (shape[0] % chip::kSwizzleRows != 0 ||
      countBytes(shape[1], elementType) % swizzle != 0)
    return emitError() << "a matrix must consist of whole swizzle patterns, of "
                       << chip::kSwizzleRows << " rows by " << swizzle
                       << " bytes";
  return success();
}

LogicalResult RingType::verify(function_ref<InFlightDiagnostic()> emitError,
                               int64_t depth, ArrayRef<BufferType>) {
  if (depth < 1 || depth > kMaxRingDepth)
    return emitError() << "a ring's depth must be from 1 to " << kMaxRingDepth;
  return success();
}
