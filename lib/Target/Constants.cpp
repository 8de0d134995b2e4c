// From a constant to the data that the launch plan carries.

#include "Translation.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/Base64.h"

using namespace mlir;

constexpr int64_t kMaxConstantBytes = int64_t{1} << 30;

/// Every element in row-major order, or just one if it is a splat. Nothing if
/// the elements are not whole bytes, or a resource lacks its data.
static std::optional<ArrayRef<char>> getBytes(ElementsAttr constant) {
  Type element = constant.getElementType();
  if (!element.isIntOrFloat() || element.getIntOrFloatBitWidth() % CHAR_BIT)
    return std::nullopt;
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(constant))
    return dense.getRawData();
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
  size_t size =
      constant.getNumElements() * (element.getIntOrFloatBitWidth() / CHAR_BIT);
  if (!resource || resource.getData().size() != size)
    return std::nullopt;
  return resource.getData();
}

std::optional<std::string>
mlir::fp8gemm::translateToBase64(memref::GetGlobalOp constant) {
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
      constant, constant.getNameAttr());
  if (!global.getConstant())
    return std::nullopt;
  // `getConstantInitValue` crashes on one that is uninitialised.
  auto values = dyn_cast_or_null<ElementsAttr>(global.getInitialValueAttr());
  if (auto flags = dyn_cast_or_null<DenseElementsAttr>(values);
      flags && flags.getElementType().isInteger(1))
    values =
        flags.mapValues(IntegerType::get(constant.getContext(), CHAR_BIT),
                        [](const APInt &flag) { return flag.zext(CHAR_BIT); });
  std::optional<ArrayRef<char>> bytes =
      values ? getBytes(values) : std::nullopt;
  int64_t repeats = bytes && isa<SplatElementsAttr>(values) ? values.size() : 1;
  if (!bytes ||
      repeats > kMaxConstantBytes / std::max<int64_t>(bytes->size(), 1))
    return std::nullopt;
  std::string image;
  for (; repeats > 0; --repeats)
    image.append(bytes->begin(), bytes->end());
  return llvm::encodeBase64(image);
}
