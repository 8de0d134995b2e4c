// Finds the invalid text that MLIR 22 cannot refuse without crashing.

#include "ParserFaults.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

#include <cmath>

using namespace mlir;

constexpr size_t kMaxBracketDepth = 256, kMaxChain = 1024;

/// The shape and the elements of the type that `text` starts with, or null.
/// What follows them may need a dialect.
static ShapedType parseLeadingType(StringRef text, MLIRContext *context) {
  std::string closed = (text.substr(0, text.find_first_of(",>")) + ">>").str();
  size_t length = 0;
  return dyn_cast_or_null<ShapedType>(parseType(closed, context, &length));
}

/// The parsers of `linalg.broadcast`, `reduce` and `transpose` go on after an
/// error in their list.
static bool isBadList(StringRef text, MLIRContext *context) {
  if (!text.consume_front("["))
    return true;
  StringRef items = text.split(']').first;
  return !items.trim().empty() &&
         !parseAttribute(("array<i64: " + items + ">").str(), context);
}

/// `to_elements` and `from_elements` make a list with a type for each element.
/// A dynamic size counts as the huge number that stands for it.
static bool isHuge(StringRef text, MLIRContext *context) {
  constexpr double kMostElements = 1 << 24;
  ShapedType type = parseLeadingType(text, context);
  double elements = 1;
  for (int64_t size : type ? type.getShape() : ArrayRef<int64_t>())
    elements *= static_cast<double>(size);
  return std::abs(elements) > kMostElements;
}

/// NVGPU's verifiers ask for the width of a tensor map's element.
static bool hasNoWidth(StringRef text, MLIRContext *context) {
  ShapedType box = parseLeadingType(text, context);
  return box && !box.getElementType().isIntOrFloat();
}

namespace {
struct Fault {
  /// What stands before the text that `applies` judges.
  StringRef keyword, continuation;
  bool (*applies)(StringRef, MLIRContext *);
  StringRef message;
};
} // namespace

constexpr Fault kFaults[] = {
    {"dimensions", "^ *=", isBadList, "expected a list of integers"},
    {"permutation", "^ *=", isBadList, "expected a list of integers"},
    {"vector.to_elements", "^[^:]*:[ (]*", isHuge,
     "this vector has too many elements to take apart"},
    {".from_elements", R"(^[^:]*: *(\([^)]*\) *->)?)", isHuge,
     "this type has too many elements to list"},
    {"nvgpu.tensormap.descriptor<", "^ *tensor *=", hasNoWidth,
     "a tensor map's elements must be integers or floats"}};

/// Whether a keyword after `before` is in a comment, or names an attribute of a
/// dictionary, which may have any value.
static bool isInert(StringRef before, const Fault &fault) {
  StringRef line = before.substr(before.rfind('\n') + 1);
  return line.contains("//") ||
         (fault.applies == isBadList && !before.rtrim().ends_with(")"));
}

/// The parser recurses at each bracket, and at each operator of an affine
/// expression. What walks an attribute also recurses into its aliases. Returns
/// the first place that is too deep, and why.
static std::pair<const char *, std::string> findDeepNesting(StringRef text) {
  SmallVector<char> open;
  size_t operators = 0;
  llvm::StringMap<size_t> aliasDepths;
  size_t *definedDepth = nullptr;
  for (size_t at = 0; at < text.size(); ++at) {
    char next = text[at];
    StringRef rest = text.substr(at);
    if (next == '"') {
      for (++at; at < text.size() && text[at] != '"' && text[at] != '\n'; ++at)
        at += text[at] == '\\';
    } else if (next == '\n' && open.empty()) {
      definedDepth = nullptr;
    } else if (rest.starts_with("//")) {
      at = std::min(text.find('\n', at), text.size()) - 1;
    } else if (rest.starts_with("->")) {
      ++at;
    } else if (StringRef("([{<").contains(next)) {
      open.push_back(next);
      if (open.size() > kMaxBracketDepth)
        return {rest.data(),
                llvm::formatv("brackets are nested more than {0} deep",
                              kMaxBracketDepth)};
    } else if (next == '>') {
      if (!open.empty() && open.back() == '<')
        open.pop_back();
    } else if (StringRef(")]}").contains(next)) {
      // The `<` of a comparison is never closed.
      while (!open.empty() && open.pop_back_val() == '<') {
      }
    } else if (StringRef(",:=").contains(next)) {
      operators = 0;
    } else if (StringRef("+-*").contains(next) || rest.starts_with("div ") ||
               rest.starts_with("mod ")) {
      if (++operators > kMaxChain)
        return {rest.data(),
                llvm::formatv("this expression has more than {0} operators",
                              kMaxChain)};
    } else if (next == '#' || next == '!') {
      StringRef name =
          rest.take_front(rest.find_first_of(" \t\r\n,=()<>[]{}\""));
      at += name.size() - 1;
      if (open.empty() &&
          rest.drop_front(name.size()).ltrim().starts_with("=")) {
        definedDepth = &aliasDepths[name];
        continue;
      }
      size_t depth = open.size() + aliasDepths.lookup(name);
      if (depth > kMaxChain)
        return {
            rest.data(),
            llvm::formatv("aliases are nested more than {0} deep", kMaxChain)};
      if (definedDepth)
        *definedDepth = std::max(*definedDepth, depth);
    }
  }
  return {};
}

static LogicalResult refuse(llvm::MemoryBufferRef source, const char *place,
                            const Twine &message, raw_ostream &errors) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(source,
                                       /*RequiresNullTerminator=*/false),
      SMLoc());
  sources.PrintMessage(errors, SMLoc::getFromPointer(place),
                       llvm::SourceMgr::DK_Error, message);
  return failure();
}

LogicalResult fp8gemm::checkForParserFaults(llvm::MemoryBufferRef source,
                                            raw_ostream &errors) {
  if (isBytecode(source))
    return success();
  MLIRContext context(MLIRContext::Threading::DISABLED);
  ScopedDiagnosticHandler silence(&context, [](Diagnostic &) {});
  StringRef text = source.getBuffer();
  if (auto [place, message] = findDeepNesting(text); place)
    return refuse(source, place, message, errors);
  for (const Fault &fault : kFaults) {
    llvm::Regex continuation(fault.continuation);
    for (size_t at = text.find(fault.keyword); at != StringRef::npos;
         at = text.find(fault.keyword, at + 1)) {
      // None of these goes on for longer after its line, and all the rest
      // would be slow.
      constexpr size_t kWindow = 1024;
      StringRef rest = text.substr(at + fault.keyword.size());
      rest = rest.take_front(rest.split('\n').first.size() + kWindow);
      SmallVector<StringRef, 1> match;
      if (isInert(text.take_front(at), fault) ||
          !continuation.match(rest, &match))
        continue;
      rest = rest.drop_front(match.front().size()).ltrim();
      if (fault.applies(rest, &context))
        return refuse(source, rest.begin(), fault.message, errors);
    }
  }
  return success();
}
