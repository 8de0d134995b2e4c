// Fits the cost model's constants to surveys, and reports what its choices
// lose.

#include "Fit.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;
namespace cl = llvm::cl;

constexpr std::pair<StringLiteral, double CostConstants::*> kConstants[] = {
#define COST_CONSTANT(name, value) {#name, &CostConstants::name},
#include "Schedule/CostConstants.def"
};

/// A line for each card and suite.
static void report(ArrayRef<Shape> shapes, const CostConstants &constants) {
  std::map<std::string, SmallVector<Judgement>> suites;
  for (const Shape &shape : shapes) {
    std::string suite =
        shape.card + ", " + shape.name.substr(0, shape.name.find('/'));
    if (shape.problem.smLimit > 0)
      suite += llvm::formatv(", {0} SMs", shape.problem.smLimit);
    suites[suite + (shape.isHeldOut ? ", held out" : "")].push_back(
        judge(shape, constants));
  }
  for (const auto &[suite, judgements] : suites) {
    double loss = 0, worst = 0, error = 0;
    for (const Judgement &judgement : judgements) {
      loss += judgement.loss / judgements.size();
      error += judgement.error / judgements.size();
      worst = std::max(worst, judgement.loss);
    }
    llvm::outs() << llvm::formatv("  {0,-48} {1,3} shapes: lost {2,6:P1}, at "
                                  "worst {3,6:P1}; error {4,6:P1}\n",
                                  suite, judgements.size(), std::expm1(loss),
                                  std::expm1(worst), std::expm1(error));
  }
}

static llvm::Error rewrite(StringRef path, const CostConstants &constants) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::createFileError(path, file.getError());
  std::string text = (*file)->getBuffer().str();
  for (auto [name, constant] : kConstants) {
    std::string line;
    llvm::raw_string_ostream(line)
        << '(' << name << ", " << llvm::format("%.3g", constants.*constant)
        << ')';
    text = llvm::Regex(("\\(" + name + ", [^)]*\\)").str()).sub(line, text);
  }
  return llvm::writeToOutput(path, [&](raw_ostream &stream) {
    stream << text;
    return llvm::Error::success();
  });
}

int main(int argc, char **argv) {
  cl::OptionCategory own("fp8-fit");
  cl::list<std::string> surveys(cl::Positional, cl::OneOrMore,
                                cl::desc("<surveys>"), cl::cat(own));
  cl::opt<std::string> output(
      "refit", cl::value_desc("CostConstants.def"), cl::cat(own),
      cl::desc("Fit the constants, and write them into this file"));
  cl::list<std::string> only("only", cl::CommaSeparated, cl::cat(own),
                             cl::desc("The constants to fit; by default all"));
  cl::HideUnrelatedOptions(own);
  cl::ParseCommandLineOptions(argc, argv, "Judges or fits the cost model.\n");
  llvm::ExitOnError exitOnError("fp8-fit: ");

  SmallVector<double CostConstants::*> free;
  for (auto [name, constant] : kConstants)
    if (only.empty() || llvm::is_contained(only, name))
      free.push_back(constant);
  if (free.size() < only.size())
    exitOnError(llvm::createStringError(
        "--only takes names from CostConstants.def, each once"));

  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<Fp8gemmDialect, func::FuncDialect, math::MathDialect,
                      tensor::TensorDialect>();
  std::vector<Shape> shapes;
  for (StringRef path : surveys)
    exitOnError(readTimings(path, context, shapes));

  llvm::outs() << "As built:\n";
  report(shapes, CostConstants());
  if (output.empty())
    return 0;
  CostConstants fitted = fit(shapes, free);
  llvm::outs() << "Refitted:\n";
  report(shapes, fitted);
  exitOnError(rewrite(output, fitted));
}
