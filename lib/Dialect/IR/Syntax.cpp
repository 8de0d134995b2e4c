// The parts of the dialect's syntax that ODS cannot describe.

#include "Syntax.h"

#include "mlir/IR/Builders.h"

namespace mlir::fp8gemm {

ParseResult parseInputs(OpAsmParser &parser, ArrayAttr &kinds,
                        SmallVectorImpl<OpAsmParser::UnresolvedOperand> &inputs,
                        SmallVectorImpl<Type> &types) {
  if (failed(parser.parseOptionalKeyword("ins")))
    return success();
  SmallVector<Attribute> parsed;
  auto parseInput = [&]() -> ParseResult {
    SMLoc location = parser.getCurrentLocation();
    StringRef word;
    std::optional<InputKind> kind;
    if (succeeded(parser.parseOptionalKeyword(&word)))
      kind = symbolizeInputKind(word);
    if (!kind)
      return parser.emitError(location, "an input starts with 'scalar', 'row', "
                                        "'column' or 'element'");
    parsed.push_back(InputKindAttr::get(parser.getContext(), *kind));
    return failure(parser.parseOperand(inputs.emplace_back()) ||
                   parser.parseColonType(types.emplace_back()));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseInput))
    return failure();
  kinds = parser.getBuilder().getArrayAttr(parsed);
  return success();
}

void printInputs(OpAsmPrinter &printer, Operation *, ArrayAttr kinds,
                 OperandRange inputs, TypeRange) {
  if (inputs.empty())
    return;
  printer << " ins(";
  llvm::interleaveComma(
      llvm::zip(kinds.getAsValueRange<InputKindAttr>(), inputs), printer,
      [&](auto pair) {
        auto [kind, input] = pair;
        printer << stringifyEnum(kind) << ' ' << input << " : "
                << input.getType();
      });
  printer << ')';
}

/// What follows the opening bracket.
static ScalingAttr parseBlock(AsmParser &parser, SMLoc location) {
  SmallVector<int64_t, 2> block;
  if (parser.parseDimensionList(block, /*allowDynamic=*/true,
                                /*withTrailingX=*/false) ||
      parser.parseGreater())
    return {};
  if (block.size() != 2) {
    parser.emitError(location, "a scale block has two sizes, as in <1x128>");
    return {};
  }
  return parser.getChecked<ScalingAttr>(location, parser.getContext(), block[0],
                                        block[1]);
}

Attribute ScalingAttr::parse(AsmParser &parser, Type) {
  SMLoc location = parser.getCurrentLocation();
  return parser.parseLess() ? ScalingAttr() : parseBlock(parser, location);
}

void ScalingAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList({getRows(), getColumns()});
  printer << '>';
}

ParseResult parseScaling(OpAsmParser &parser, ScalingAttr &scaling) {
  SMLoc location = parser.getCurrentLocation();
  if (failed(parser.parseOptionalLess()))
    return success();
  scaling = parseBlock(parser, location);
  return success(scaling != nullptr);
}

void printScaling(OpAsmPrinter &printer, Operation *, ScalingAttr scaling) {
  if (!scaling)
    return;
  printer.printStrippedAttrOrType(scaling);
  printer << ' ';
}

} // namespace mlir::fp8gemm
