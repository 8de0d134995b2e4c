// The accesses and the arithmetic of one thread's part of a quantize.

#include "QuantizePatch.h"

#include "fp8gemm/Support/Quantization.h"

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kPatchColumns = QuantizeTiling::kPatchColumns;

static int64_t getRank(QuantizeOp op) {
  return cast<ShapedType>(op.getX().getType()).getRank();
}

QuantizeProblem::QuantizeProblem(GridEmitter &host, QuantizeOp op,
                                 QuantizeTiling tiling)
    : op(op), tiling(tiling),
      sourceRows(host.size(op.getX(), getRank(op) - 2).toI32()),
      dataRows(host.size(op.getData(), getRank(op) - 2).toI32()),
      matrices(getRank(op) == 3 ? host.size(op.getX(), 0).toI32()
                                : host.i32(1)),
      rows(op.getScatter() ? sourceRows : dataRows),
      columns(host.size(op.getData(), getRank(op) - 1).toI32()) {}

QuantizePatch::QuantizePatch(GridEmitter &emitter,
                             const QuantizeProblem &problem, Int matrix,
                             Int row, Int column)
    : emitter(emitter), problem(problem), op(problem.op), matrix(matrix),
      row(row), column(column) {
  // They are read first, to be in flight together with x.
  if (Value scatter = op.getScatter()) {
    Run places = getRun(row, emitter.i32(0), row < problem.rows);
    int64_t count = cast<ShapedType>(scatter.getType()).getDimSize(1);
    dataRows =
        emitter.unpack(emitter.read(scatter, places, count, /*padding=*/-1)[0]);
    return;
  }
  for (int64_t i = 0; i < problem.tiling.patchRows; ++i)
    dataRows.push_back(row + i);
}

QuantizePatch QuantizePatch::atColumn(Int other) const {
  QuantizePatch patch = *this;
  patch.column = other;
  return patch;
}

Run QuantizePatch::getRun(Value runRow, Value runColumn, Value live) const {
  if (getRank(op) == 3)
    return {{matrix, runRow, runColumn}, live};
  return {{runRow, runColumn}, live};
}

VectorType QuantizePatch::getScalesType() const {
  return VectorType::get(
      QuantizeOp(op).getScaling().getRows() == 1 ? problem.tiling.patchRows : 1,
      emitter.getF32Type());
}

SmallVector<Value> QuantizePatch::getSourceRows(Int first, int64_t count) {
  if (Value gather = op.getGather())
    return emitter.unpack(
        emitter.read(gather, Run{{first}, {}}, count, /*padding=*/-1)[0]);
  return llvm::map_to_vector(llvm::seq(count),
                             [&](int64_t i) -> Value { return first + i; });
}

Lines QuantizePatch::load() {
  Int first = row, start = column;
  int64_t count = problem.tiling.patchRows, length = kPatchColumns;
  if (op.getTranspose()) {
    std::swap(first, start);
    std::swap(count, length);
  }
  SmallVector<Run> runs;
  for (Value source : getSourceRows(first, count))
    runs.push_back(
        getRun(source, start, emitter.isWithin(source, problem.sourceRows)));
  Lines lines = emitter.read(op.getX(), runs, length);
  for (Value &line : lines)
    line = quantization::sanitize(emitter, line);
  return lines;
}

Value QuantizePatch::findAmax(const Lines &lines) {
  auto combine = [&](ValueRange some) {
    Value amax = math::AbsFOp::create(emitter, some.front());
    for (Value line : some.drop_front())
      amax = quantization::accumulateAmax(emitter, amax, line);
    return amax;
  };
  auto reduce = [&](ValueRange some) -> Value {
    return vector::ReductionOp::create(emitter, vector::CombiningKind::MAXNUMF,
                                       combine(some));
  };
  Value amax;
  if (op.getScaling().getRows() != 1)
    amax = emitter.pack(reduce(lines));
  else if (op.getTranspose())
    amax = combine(lines);
  else
    amax = emitter.pack(llvm::map_to_vector(lines, reduce));
  return emitter.convert(amax, emitter.getF32Type());
}

static Lines transpose(GridEmitter &emitter, const Lines &columns) {
  SmallVector<SmallVector<Value>> rows;
  for (Value column : columns) {
    SmallVector<Value> elements = emitter.unpack(column);
    rows.resize(elements.size());
    for (auto [row, element] : llvm::zip(rows, elements))
      row.push_back(element);
  }
  return llvm::map_to_vector(
      rows, [&](ArrayRef<Value> row) { return emitter.pack(row); });
}

SmallVector<Run> QuantizePatch::getDataRows(Value runColumn) {
  return llvm::map_to_vector(dataRows, [&](Value dataRow) {
    return getRun(dataRow, runColumn,
                  emitter.isWithin(dataRow, problem.dataRows));
  });
}

void QuantizePatch::storeData(const Lines &lines, Value scales) {
  SmallVector<Run> runs = getDataRows(column);
  SmallVector<Value> reciprocals =
      emitter.unpack(quantization::getReciprocal(emitter, scales));
  Lines rows = llvm::map_to_vector(lines, [&](Value line) {
    return emitter.convert(line, emitter.getF32Type());
  });
  if (op.getTranspose())
    rows = transpose(emitter, rows);
  auto *round = op.getGivenScales() ? quantization::quantizeSaturating
                                    : quantization::quantize;
  for (auto [i, values] : llvm::enumerate(rows))
    values =
        round(emitter, values,
              emitter.splat(reciprocals[i % reciprocals.size()], kPatchColumns),
              getElementTypeOrSelf(op.getData()));
  rows.resize(runs.size(), rows.front());
  emitter.write(rows, op.getData(), runs);
}

/// The patch's scales lie along a column.
Run QuantizePatch::getScalesRun() {
  auto getBlock = [&](Int index, int64_t size) {
    return ShapedType::isDynamic(size) ? emitter.i32(0) : index / size;
  };
  Int blockRow = getBlock(row, op.getScaling().getRows());
  return getRun(blockRow, getBlock(column, op.getScaling().getColumns()), {});
}

Value QuantizePatch::loadScales() {
  Run run = getScalesRun();
  if (op.getScaling().variesAlongK())
    run.live = column < problem.columns;
  return quantization::widenScale(
      emitter,
      emitter.read(op.getScales(), run, getScalesType().getNumElements(),
                   /*padding=*/1, Along::Column)[0]);
}

void QuantizePatch::storeScales(Value scales, Int isOwner) {
  if (op.getScaling().variesAlongK())
    isOwner = isOwner & (column < problem.columns);
  SmallVector<Run> runs{getScalesRun()};
  if (op.getScatter())
    runs = getDataRows(runs.front().indices.back());
  for (Run &run : runs)
    run.live = run.live ? isOwner & emitter.of(run.live) : isOwner;
  scales = quantization::narrowScale(emitter, scales,
                                     getElementTypeOrSelf(op.getScales()));
  emitter.write(SmallVector<Value>(runs.size(), scales), op.getScales(), runs,
                Along::Column);
}

void QuantizePatch::raiseScales(Value scales, Int isOwner) {
  Run first = getScalesRun();
  int64_t next = 0;
  for (Value scale : emitter.unpack(scales)) {
    Int scaleRow = emitter.of(first.indices.end()[-2]) + next++;
    emitter.ifThen(isOwner & (scaleRow < problem.rows), [&] {
      Run run = getRun(scaleRow, first.indices.back(), {});
      for (Value &index : run.indices)
        index = emitter.of(index).toIndex();
      memref::AtomicRMWOp::create(emitter, arith::AtomicRMWKind::maxnumf, scale,
                                  op.getScales(), run.indices);
    });
  }
}
