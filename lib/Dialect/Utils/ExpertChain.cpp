// Follows an expert matmul's operands back to the ops that give them.

#include "fp8gemm/Dialect/Utils/ExpertChain.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static bool usesElements(OpOperand &use) {
  return !isa<tensor::DimOp, memref::DimOp, memref::DeallocOp>(use.getOwner());
}

/// The fresh destination that holds `value`, if nothing else uses that than its
/// writer and then the operands in `readers`.
static OpOperand *findDestination(Value value, ArrayRef<OpOperand *> readers) {
  SmallVector<OpOperand *> others;
  for (OpOperand &use : value.getUses())
    if (usesElements(use) && !llvm::is_contained(readers, &use))
      others.push_back(&use);

  OpOperand *destination = nullptr;
  if (auto op = value.getDefiningOp<DestinationStyleOpInterface>()) {
    if (others.empty())
      destination = op.getTiedOpOperand(cast<OpResult>(value));
  } else if (others.size() == 1) {
    destination = others.front();
  }
  if (!destination || !isa_and_present<tensor::EmptyOp, memref::AllocOp>(
                          destination->get().getDefiningOp()))
    return nullptr;
  Operation *writer = destination->getOwner();
  Operation *reader = readers.front()->getOwner();
  return writer->getBlock() == reader->getBlock() &&
                 writer->isBeforeInBlock(reader)
             ? destination
             : nullptr;
}

/// The op whose two destinations are the A of `matmul` and its scales.
template <typename Producer, typename Matmul>
static Producer findProducerOfA(Matmul matmul) {
  OpOperand *data = findDestination(matmul.getA(), &matmul.getAMutable());
  OpOperand *scales =
      findDestination(matmul.getAScales(), &matmul.getAScalesMutable());
  if (!data || !scales)
    return {};
  auto producer = dyn_cast<Producer>(data->getOwner());
  if (!producer || producer.getNumDpsInits() != 2 ||
      producer.getDpsInitOperand(0) != data ||
      producer.getDpsInitOperand(1) != scales)
    return {};
  return producer;
}

static bool routeAlike(DispatchMatmulOp first, CombineMatmulOp second) {
  auto getRouting = [](ExpertMatmulOpInterface op) {
    return std::tuple(op.getIds(), op.getFirstExpert(),
                      cast<ShapedType>(op.getB().getType()).getDimSize(0));
  };
  return getRouting(first) == getRouting(second);
}

static SmallVector<OpOperand *, 2> getIdOperands(ExpertChain &chain) {
  SmallVector<OpOperand *, 2> operands;
  if (chain.dispatch)
    operands.push_back(&chain.dispatch.getIdsMutable());
  if (chain.combine)
    operands.push_back(&chain.combine.getIdsMutable());
  return operands;
}

ExpertChain ExpertChain::endingIn(ExpertMatmulOpInterface last) {
  ExpertChain chain;
  chain.dispatch = dyn_cast<DispatchMatmulOp>(*last);
  chain.combine = dyn_cast<CombineMatmulOp>(*last);
  if (chain.combine)
    if (auto op = findProducerOfA<DispatchMatmulOp>(chain.combine);
        op && routeAlike(op, chain.combine))
      chain.dispatch = op;
  if (chain.dispatch)
    if (auto op = findProducerOfA<QuantizeOp>(chain.dispatch);
        op && !op.getGather() && !op.getScatter() && !op.getTranspose() &&
        op.getScaling() == chain.dispatch.getAScaling())
      chain.quantize = op;
  if (OpOperand *ids = findDestination(last.getIds(), getIdOperands(chain)))
    if (auto op = dyn_cast<MapIdsOp>(ids->getOwner()); op && op.isDpsInit(ids))
      chain.mapIds = op;
  return chain;
}

SmallVector<ExpertChain::Link> ExpertChain::getLinks() {
  SmallVector<Link> links;
  auto addLinks = [&](auto producer, auto matmul) {
    if (producer && matmul)
      links.append(
          {{producer.getDpsInitOperand(0), &matmul.getAMutable()},
           {producer.getDpsInitOperand(1), &matmul.getAScalesMutable()}});
  };
  if (mapIds)
    links.push_back({&mapIds.getDMutable(), getIdOperands(*this).front()});
  addLinks(quantize, dispatch);
  addLinks(dispatch, combine);
  return links;
}

SmallVector<Operation *> ExpertChain::getOps() {
  SmallVector<Operation *> ops{mapIds, quantize, dispatch, combine};
  llvm::erase(ops, nullptr);
  llvm::sort(ops,
             [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  return ops;
}

SmallVector<ExpertMatmulOpInterface, 2> ExpertChain::getMatmuls() {
  SmallVector<ExpertMatmulOpInterface, 2> matmuls;
  for (OpOperand *ids : getIdOperands(*this))
    matmuls.push_back(cast<ExpertMatmulOpInterface>(ids->getOwner()));
  return matmuls;
}

SmallVector<ExpertChain> mlir::fp8gemm::findExpertChains(Operation *root) {
  SmallVector<ExpertMatmulOpInterface> matmuls;
  root->walk([&](ExpertMatmulOpInterface op) { matmuls.push_back(op); });
  SmallVector<ExpertChain> chains;
  DenseSet<Operation *> taken;
  for (ExpertMatmulOpInterface op : llvm::reverse(matmuls)) {
    if (taken.contains(op))
      continue;
    ExpertChain chain = ExpertChain::endingIn(op);
    SmallVector<Operation *> ops = chain.getOps();
    taken.insert_range(ops);
    if (ops.size() > 1)
      chains.push_back(chain);
  }
  return chains;
}
