#include "Tensors.h"

#include "Translation.h"
#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

/// IR that resumes the pipeline has its shapes asserted twice.
void TensorWriter::require(json::Value check, json::Value message,
                           const json::Value &guard) {
  if (guard != 1)
    check = json::Array{"select", guard, std::move(check), 1};
  json::Value requirement = json::Object{{"check", std::move(check)},
                                         {"message", std::move(message)}};
  if (required.insert(llvm::formatv("{0}", requirement).str()).second)
    requirements.push_back(std::move(requirement));
}

void TensorWriter::requireStride(int64_t position, int64_t dimension,
                                 Expression stride, json::Value message) {
  json::Array unused{"le", json::Array{"size", position, dimension}, 1};
  json::Array matches{"eq", json::Array{"stride", position, dimension},
                      std::move(stride)};
  require(json::Array{"or", std::move(unused), std::move(matches)},
          std::move(message));
}

void TensorWriter::checkCount(Operation *op, size_t count, size_t most,
                              StringRef what) {
  if (count > most)
    fail(op, llvm::formatv("has {0} {1}, but the runtime takes at most {2}; "
                           "split the function",
                           count, what, most));
}

json::Value TensorWriter::noteAccess(Value memref, bool isWritten) {
  int64_t position = getPosition(memref);
  if (isWritten && getRoot(memref).getDefiningOp<memref::GetGlobalOp>())
    fail(memref.getLoc(), "a kernel cannot write to a constant");
  if (isWritten)
    written.insert(position);
  return position;
}

static json::Array describeStatic(ArrayRef<int64_t> values) {
  return json::Array(llvm::map_range(values, [](int64_t value) {
    return ShapedType::isStatic(value) ? json::Value(value) : nullptr;
  }));
}

/// As the runtime has them, with the leading dimensions merged.
json::Array TensorWriter::describeSizes(Value memref) {
  json::Array sizes;
  int64_t rank = cast<MemRefType>(memref.getType()).getRank();
  for (int64_t end = countMerged(memref); end <= rank; ++end)
    sizes.push_back(multiplySizes(memref, sizes.empty() ? 0 : end - 1, end));
  return sizes;
}

json::Object TensorWriter::describeArgument(int64_t position) {
  Value tensor = getTensors()[position];
  // An output has the shape in which it is returned.
  for (Value result : host.front().getTerminator()->getOperands())
    if (!isa<BlockArgument>(tensor) && getRoot(result) == tensor)
      tensor = skipCasts(result);
  auto type = dyn_cast<MemRefType>(tensor.getType());
  if (!type || !type.isStrided()) {
    fail(host, "must take only tensors, or strided memrefs");
    return {};
  }
  int64_t inputCount = host.getNumArguments();
  bool isOutput = position >= inputCount;
  std::string name = llvm::formatv("{0} {1}", isOutput ? "output" : "argument",
                                   isOutput ? position - inputCount : position);
  bool isMerged = countMerged(tensor) > 1;
  if (!isArgumentElement(type.getElementType()))
    fail(host, "cannot have " + name +
                   ": its elements must be f8E4M3FN, f8E5M2, f8E8M0FNU, bf16, "
                   "f16, f32, i32 or i64");
  else if (isMerged && !isOutput &&
           (!type.getLayout().isIdentity() ||
            llvm::count_if(type.getShape().take_front(countMerged(tensor)),
                           ShapedType::isDynamic) > 1))
    fail(host, "cannot have " + name +
                   ": with more than 3 dimensions it must be dense, and have "
                   "at most one dynamic size before its last two");
  if (hasFailed())
    return {};
  if (!isOutput)
    if (auto given = host.getArgAttrOfType<StringAttr>(
            position, Fp8gemmDialect::kNameAttrName))
      name = json::fixUTF8(given);

  json::Array sizes = describeSizes(tensor), shape;
  bool isDense = isOutput || isMerged || merged.contains(tensor);
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  strides.erase(strides.begin(), strides.begin() + countMerged(tensor) - 1);
  for (auto [dimension, size] : llvm::enumerate(sizes)) {
    shape.push_back(size.getAsInteger());
    if (!size.getAsInteger() && (isOutput || (isMerged && dimension == 0)))
      require(json::Array{"eq", json::Array{"size", position, dimension}, size},
              llvm::formatv("dimension {0} of {1} does not have the size that "
                            "the function gives it",
                            dimension, name));
    // The kernel takes a stride that is in the type for granted.
    auto axis = static_cast<int64_t>(dimension);
    if (ShapedType::isStatic(strides[axis])) {
      requireStride(position, axis, strides[axis],
                    llvm::formatv("dimension {0} of {1} must have stride {2}",
                                  dimension, name, strides[axis]));
    } else if (isDense) {
      Expression dense =
          multiplySizes(tensor, axis + countMerged(tensor), type.getRank());
      // Nothing is read of an empty tensor.
      requireStride(position, axis,
                    json::Array{"select", dense, dense,
                                json::Array{"stride", position, axis}},
                    name + " must be contiguous");
    }
  }
  json::Object description{
      {"name", name},
      {"type", llvm::formatv("{0}", type.getElementType())},
      {"shape", std::move(shape)},
      {"written", isOutput || written.contains(position)}};
  if (llvm::any_of(strides, ShapedType::isStatic))
    description["strides"] = describeStatic(strides);
  if (isDense)
    description["contiguous"] = true;
  if (isOutput)
    description["sizes"] = std::move(sizes);
  else if (isMerged)
    description["full_shape"] = describeStatic(type.getShape());
  return description;
}

json::Array TensorWriter::describeResults() {
  json::Array results;
  for (Value result : host.front().getTerminator()->getOperands()) {
    auto type = dyn_cast<MemRefType>(result.getType());
    if (!type) {
      fail(host.front().getTerminator(), "can return only tensors");
      break;
    }
    json::Array sizes;
    for (int64_t dimension = 0; dimension < type.getRank(); ++dimension)
      sizes.push_back(getSize(result, dimension));
    results.push_back(json::Object{{"argument", getPosition(result)},
                                   {"sizes", std::move(sizes)}});
  }
  return results;
}

/// The runtime only places an intermediate, so any type of its size will do.
static Type getStorageType(Type element) {
  if (isArgumentElement(element))
    return element;
  Builder builder(element.getContext());
  switch (element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 0) {
  case 1:
  case 8:
    return builder.getType<Float8E4M3FNType>();
  case 16:
    return builder.getF16Type();
  case 64:
    return builder.getI64Type();
  default:
    return {};
  }
}

json::Object TensorWriter::describeIntermediate(Value memref, size_t number) {
  auto type = cast<MemRefType>(memref.getType());
  auto layout = dyn_cast<StridedLayoutAttr>(type.getLayout());
  Type element = getStorageType(type.getElementType());
  if (!element || type.getMemorySpace() ||
      !(layout ? layout.getOffset() == 0 && countMerged(memref) == 1
               : type.getLayout().isIdentity())) {
    fail(memref.getDefiningOp(),
         "must have a type that an argument could have, and no offset");
    return {};
  }
  json::Array strides;
  for (int64_t dimension = countMerged(memref) - 1; dimension < type.getRank();
       ++dimension)
    strides.push_back(getStride(memref, dimension));
  bool isConstant = isa<memref::GetGlobalOp>(memref.getDefiningOp());
  return json::Object{
      {"name", llvm::formatv("{0} {1}",
                             isConstant ? "constant" : "intermediate", number)},
      {"type", llvm::formatv("{0}", element)},
      {"sizes", describeSizes(memref)},
      {"strides", std::move(strides)}};
}

std::string TensorWriter::encode(memref::GetGlobalOp constant) {
  std::optional<std::string> data = translateToBase64(constant);
  if (!data)
    fail(constant.getLoc(), "a constant must come with its data, of at most 1 "
                            "GiB; pass this tensor in");
  return std::move(data).value_or("");
}

void TensorWriter::noteMerge(memref::CollapseShapeOp op) {
  Value root = getRoot(op);
  if (cast<MemRefType>(root.getType()).getLayout().isIdentity())
    merged.insert(root);
  else if (!memref::CollapseShapeOp::isGuaranteedCollapsible(
               op.getSrcType(), op.getReassociationIndices()))
    fail(op, "merges dimensions that may not be contiguous; give the argument "
             "the default layout");
}

FailureOr<json::Object> TensorWriter::writeSignature() {
  if (!host.getBody().hasOneBlock())
    return host.emitOpError("must consist of one block");
  checkCount(host, countArguments(), FP8GEMM_MAX_ARGUMENTS,
             "arguments and outputs");
  checkCount(host, getTensors().size() - countArguments(),
             FP8GEMM_MAX_INTERMEDIATES, "intermediates and constants");
  host.walk([&](memref::CollapseShapeOp op) { noteMerge(op); });
  json::Array results = describeResults(), arguments;
  for (int64_t position : llvm::seq<int64_t>(countArguments()))
    arguments.push_back(describeArgument(position));
  if (hasFailed())
    return failure();
  return json::Object{{"arguments", std::move(arguments)},
                      {"results", std::move(results)}};
}

json::Array TensorWriter::writeIntermediates(bool hasConstantData) {
  json::Array intermediates;
  for (auto [number, memref] :
       llvm::enumerate(getTensors().drop_front(countArguments()))) {
    json::Object intermediate = describeIntermediate(memref, number);
    if (auto constant = memref.getDefiningOp<memref::GetGlobalOp>())
      intermediate["data"] = hasConstantData ? encode(constant) : "";
    intermediates.push_back(std::move(intermediate));
  }
  return intermediates;
}

FailureOr<json::Object> mlir::fp8gemm::translateToSignature(func::FuncOp host) {
  return TensorWriter(host).writeSignature();
}
