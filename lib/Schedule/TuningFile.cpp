// Reads a tuning file, and names the problems in it.

#include "fp8gemm/Schedule/TuningFile.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace json = llvm::json;

constexpr StringLiteral kFormat = "fp8gemm-tuning";
constexpr int64_t kFormatVersion = 1;

namespace mlir::fp8gemm {
// llvm::json finds this by its name.
static bool fromJSON(const json::Value &value, TunedEntry &entry,
                     json::Path path) {
  json::ObjectMapper fields(value, path);
  if (!fields || !fields.map("problem", entry.key) ||
      !fields.map("m", entry.m) || !fields.map("schedule", entry.schedule) ||
      !fields.mapOptional("sm_count", entry.smCount) ||
      !fields.mapOptional("bandwidth", entry.bandwidth))
    return false;
  if (entry.m < 1 || entry.m > kMaxSize) {
    path.field("m").report("expected a size");
    return false;
  }
  return true;
}
} // namespace mlir::fp8gemm

llvm::Expected<std::vector<TunedEntry>>
mlir::fp8gemm::readTuningFile(StringRef path) {
  auto refuse = [&](const Twine &reason) {
    return llvm::createStringError("the tuning file " + path + " " + reason);
  };
  auto refuseDamage = [&](llvm::Error error) {
    return refuse("is damaged (" + llvm::toString(std::move(error)) +
                  "); delete it and tune again");
  };

  auto text = llvm::MemoryBuffer::getFile(path);
  if (!text)
    return refuse("cannot be read: " + text.getError().message());
  llvm::Expected<json::Value> document = json::parse((*text)->getBuffer());
  if (!document)
    return refuseDamage(document.takeError());
  const json::Object *object = document->getAsObject();
  if (!object || object->getString("format") != kFormat)
    return refuse("lacks the format '" + kFormat + "'; name another file");

  json::Path::Root root("file");
  json::ObjectMapper fields(*document, root);
  int64_t version = 0;
  if (fields.map("version", version) && version > kFormatVersion)
    return refuse("has version " + Twine(version) +
                  ", but this release reads " + Twine(kFormatVersion) +
                  "; upgrade fp8gemm, or name another file");
  std::vector<TunedEntry> entries;
  if (!fields.map("version", version) || !fields.map("entries", entries))
    return refuseDamage(root.getError());
  return entries;
}

std::string mlir::fp8gemm::getTuningKey(MatmulOpInterface op,
                                        const Problem &problem) {
  std::string key;
  llvm::raw_string_ostream stream(key);
  if (const std::optional<Routing> &routing = problem.routing) {
    stream << op->getName().stripDialect() << ' '
           << stringifyEnum(routing->path) << " g=" << problem.groups
           << " choices=" << routing->choices
           << " of=" << routing->totalExperts;
  } else if (GroupingAttr grouping = problem.grouping) {
    stream << stringifyEnum(grouping.getKind()) << " g=" << problem.groups;
    if (grouping.getAlignment() != 1)
      stream << " alignment=" << grouping.getAlignment();
  } else {
    stream << "dense";
  }
  stream << " n=" << problem.n << (problem.staticK ? " k=" : " expected_k=")
         << problem.k;

  auto describe = [&](StringRef name, Type type, ScalingAttr scaling,
                      Value scales) {
    stream << ' ' << name << '=';
    if (type.isInteger())
      stream << stringifyEnum(problem.packing.getFormat()) << '/';
    else
      stream << type << '/';
    if (scaling.variesAlongK())
      stream << scaling.getRows() << 'x' << scaling.getColumns();
    else
      stream << (scaling.getRows() == 1 ? "row" : "tensor");
    if (Type stored = getElementTypeOrSelf(scales);
        !stored.isF32() && !stored.isInteger())
      stream << '/' << stored;
  };
  describe("a", problem.aType, problem.aScaling, op.getAScales());
  describe("b", problem.bType, problem.bScaling, op.getBScales());
  stream << " d=" << problem.dType;
  if (!problem.inputs.empty())
    llvm::interleave(problem.inputs, stream << " ins=", ",");

  const std::pair<StringRef, bool> flags[] = {
      {"gated", op.getGated()},
      {"gathered", problem.gathersA},
      {"weighted", problem.routing && problem.routing->weighted},
      {"accumulate", problem.accumulate},
      {"fast_accum", op.getFastAccum()},
      {"batch_invariant", problem.batchInvariant},
      {"unaligned_output", !problem.tmaCanStore}};
  for (auto [name, isSet] : flags)
    if (isSet)
      stream << ' ' << name;
  if (problem.smLimit > 0)
    stream << " sms=" << problem.smLimit;
  return key;
}
