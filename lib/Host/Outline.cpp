// Copies level 0 ops into a function of their own.

#include "Outline.h"

#include "fp8gemm/Dialect/IR/Level0.h"
#include "fp8gemm/Dialect/Utils/Alignment.h"
#include "fp8gemm/Support/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

bool mlir::fp8gemm::runsOnDevice(Operation *op) {
  return isLevel0(op) || op->hasAttr(kOnDeviceAttrName);
}

SmallVector<Operation *> mlir::fp8gemm::getDeviceOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (runsOnDevice(op))
      ops.push_back(op);
  });
  return ops;
}

SetVector<Value> mlir::fp8gemm::getUsedValues(Operation *op) {
  SetVector<Value> values(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  return values;
}

SmallVector<Unit> mlir::fp8gemm::findUnits(Operation *root) {
  // The ops that can join the one after them, and what they hand on.
  DenseMap<Operation *, SmallVector<ExpertChain::Link, 2>> joining;
  for (ExpertChain chain : findExpertChains(root)) {
    SmallVector<Operation *> ops = chain.getOps();
    size_t first = ops.size() - 1;
    while (first != 0 && ops[first - 1]->getNextNode() == ops[first])
      --first;
    for (ExpertChain::Link link : chain.getLinks())
      if (Operation *writer = link.destination->getOwner();
          !writer->isBeforeInBlock(ops[first]))
        joining[writer].push_back(link);
  }

  SmallVector<Unit> units;
  for (Operation *op : getDeviceOps(root)) {
    if (units.empty() || !joining.contains(units.back().ops.back()))
      units.emplace_back();
    units.back().ops.push_back(op);
    llvm::append_range(units.back().links, joining.lookup(op));
  }
  return units;
}

SetVector<Value> Unit::getArguments() const {
  SetVector<Value> arguments;
  for (Operation *op : ops)
    for (Value value : getUsedValues(op))
      if (isa<MemRefType>(value.getType()))
        arguments.insert(value);
  for (ExpertChain::Link link : links)
    arguments.remove(link.destination->get());
  return arguments;
}

/// The buffer that `use` reads, sized by the function's arguments.
static Value allocate(Emitter &host, OpOperand &use, Value ids,
                      const IRMapping &mapping) {
  auto reader = cast<ExpertMatmulOpInterface>(use.getOwner());
  auto type = cast<MemRefType>(use.get().getType());
  auto getSize = [&](Value argument, int64_t dimension) {
    return host.of(host.createOrFold<memref::DimOp>(argument, dimension));
  };
  auto getColumns = [&] {
    Int k = getSize(mapping.lookup(reader.getB()), 2) *
            (reader.getPacking() ? packed::kWeightsPerWord : 1);
    if (use.get() == reader.getA())
      return k;
    int64_t block = reader.getAScaling().getColumns();
    return ShapedType::isDynamic(block) ? host.index(1) : k.ceilDiv(block);
  };

  SmallVector<Value> sizes;
  for (int64_t dimension = 0; dimension < type.getRank(); ++dimension)
    if (type.isDynamicDim(dimension))
      sizes.push_back(dimension == type.getRank() - 1
                          ? getColumns()
                          : getSize(ids, dimension));
  return memref::AllocOp::create(
      host, MemRefType::get(type.getShape(), type.getElementType()), sizes);
}

/// Those that the unit's ops do not compute.
static Value findGivenIds(ArrayRef<Operation *> ops) {
  for (Operation *op : ops)
    if (auto map = dyn_cast<MapIdsOp>(op))
      return map.getIds();
  return cast<ExpertMatmulOpInterface>(ops.back()).getIds();
}

std::string Unit::outline() const {
  Operation *last = ops.back();
  OpBuilder builder(last->getContext());
  SetVector<Value> arguments = getArguments();
  SmallVector<Type> types;
  for (Value argument : arguments) {
    // The runtime is given the first element's address, so there is no offset.
    auto type = cast<MemRefType>(argument.getType());
    types.push_back(MemRefType::get(
        type.getShape(), type.getElementType(),
        StridedLayoutAttr::get(last->getContext(), 0,
                               type.getStridesAndOffset().first)));
  }
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      last->getLoc(),
      ("fp8gemm_" +
       (links.empty() ? last->getName().stripDialect() : "experts"))
          .str(),
      builder.getFunctionType(types, {}));
  (*function)->setAttr(Fp8gemmDialect::kTargetAttrName,
                       TargetAttr::lookUp(last));
  builder.setInsertionPointToStart(function->addEntryBlock());
  Emitter host(func::ReturnOp::create(builder, last->getLoc()));
  IRMapping mapping;
  mapping.map(arguments, function->getArguments());

  for (ExpertChain::Link link : links)
    mapping.map(
        link.use->get(),
        allocate(host, *link.use, mapping.lookup(findGivenIds(ops)), mapping));
  for (Operation *op : ops) {
    // What is neither an argument nor a link is a constant.
    for (Value value : getUsedValues(op))
      if (!mapping.contains(value))
        host.clone(*value.getDefiningOp(), mapping);
    Operation *copy = host.clone(*op, mapping);
    // Bufferization may have put the result straight into a part of another.
    if (auto matmul = dyn_cast<MatmulOpInterface>(op);
        matmul && mayBeUnalignedSlice(matmul.getD()))
      TypeSwitch<Operation *>(copy)
          .Case<MatmulOp, BatchMatmulOp, GroupedMatmulOp, DispatchMatmulOp,
                CombineMatmulOp>(
              [](auto typed) { typed.setUnalignedOutput(true); });
  }

  std::string text;
  llvm::raw_string_ostream stream(text);
  // Flags on the command line could otherwise elide or add to it.
  function->print(stream, OpPrintingFlags().enableDebugInfo(false));
  return text;
}
