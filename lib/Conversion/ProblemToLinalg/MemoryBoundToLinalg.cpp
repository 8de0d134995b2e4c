// Quantisation, routing and combining in upstream dialects.

#include "ToLinalg.h"
#include "fp8gemm/Support/Quantization.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::fp8gemm {

using Values = SmallVector<Value>;

Position getBlock(TensorEmitter &emitter, Position position,
                  ScalingAttr scaling) {
  auto divide = [&](Int &index, int64_t block) {
    index = ShapedType::isDynamic(block) ? emitter.index(0) : index / block;
  };
  divide(position.end()[-2], scaling.getRows());
  divide(position.back(), scaling.getColumns());
  return position;
}

/// The indices that block `index` covers, of `size` in all.
static std::pair<Int, Int> getRange(TensorEmitter &emitter, Int index,
                                    int64_t block, Int size) {
  if (ShapedType::isDynamic(block))
    return {emitter.index(0), size};
  Int first = index * block;
  return {first, (first + block).min(size)};
}

Values quantize(TensorEmitter &emitter, function_ref<Value(Position)> read,
                Value data, Value scales, Quantization how) {
  Type fp8 = getElementTypeOrSelf(data);
  Int rows = emitter.dim(data, -2), columns = emitter.dim(data, -1);
  auto findScale = [&](Position at, ValueRange old) {
    auto down = getRange(emitter, at.end()[-2], how.scaling.getRows(), rows);
    auto across =
        getRange(emitter, at.back(), how.scaling.getColumns(), columns);
    auto addElement = [&](Int column, ValueRange amax) -> Values {
      at.back() = column;
      return {quantization::accumulateAmax(
          emitter, amax[0], quantization::sanitize(emitter, read(at)))};
    };
    auto addRow = [&](Int row, ValueRange amax) -> Values {
      at.end()[-2] = row;
      return emitter.forEach(across.first, across.second, amax, addElement);
    };
    Value amax =
        emitter.forEach(down.first, down.second, emitter.f32(0), addRow)
            .front();
    Value scale =
        quantization::getScale(emitter, amax, fp8, how.powerOfTwo, how.minAmax);
    return quantization::narrowScale(emitter, scale, old[0].getType());
  };
  if (!how.givenScales)
    scales = emitter.generate(scales, {}, findScale);
  auto *round = how.givenScales ? quantization::quantizeSaturating
                                : quantization::quantize;
  data = emitter.generate(data, {}, [&](const Position &at, ValueRange) {
    Value scale = quantization::widenScale(
        emitter, emitter.extract(scales, getBlock(emitter, at, how.scaling)));
    Value reciprocal = quantization::getReciprocal(emitter, scale);
    return round(emitter, quantization::sanitize(emitter, read(at)), reciprocal,
                 fp8);
  });
  return how.givenScales ? Values{data} : Values{data, scales};
}

static Value isRowOf(TensorEmitter &emitter, Int row, Value matrix) {
  return (row >= 0) & (row < emitter.dim(matrix, 0));
}

/// Runs `body` on each position of `matrix`, in row-major order.
static ValueRange
forEachEntry(TensorEmitter &emitter, Value matrix, ValueRange carried,
             function_ref<Values(Position, ValueRange)> body) {
  Int zero = emitter.index(0), columns = emitter.dim(matrix, 1);
  auto doRow = [&](Int row, ValueRange outer) -> Values {
    return emitter.forEach(zero, columns, outer,
                           [&](Int column, ValueRange inner) {
                             return body({row, column}, inner);
                           });
  };
  return emitter.forEach(zero, emitter.dim(matrix, 0), carried, doRow);
}

static Values scatter(TensorEmitter &emitter, ValueRange sources, Value targets,
                      ValueRange destinations) {
  Int zero = emitter.index(0), one = emitter.index(1);
  return forEachEntry(
      emitter, targets, destinations,
      [&](const Position &at, ValueRange old) -> Values {
        Int target = emitter.extractIndex(targets, at);
        auto copyRow = [&] {
          Values written;
          for (auto [source, destination] : llvm::zip_equal(sources, old)) {
            Value row = emitter.slice(source, {at[0], zero},
                                      {one, emitter.dim(source, 1)});
            written.push_back(
                emitter.insertSlice(row, destination, {target, zero}));
          }
          return written;
        };
        return emitter.ifElse(isRowOf(emitter, target, old[0]), copyRow, old);
      });
}

Values toLinalg(TensorEmitter &emitter, QuantizeOp op) {
  auto read = [&](Position at) -> Value {
    if (op.getTranspose())
      std::swap(at.end()[-2], at.back());
    auto load = [&]() -> Values {
      return {emitter.toF32(emitter.extract(op.getX(), at))};
    };
    if (!op.getGather())
      return load().front();
    at[0] = emitter.extractIndex(op.getGather(), at[0]);
    Value exists = isRowOf(emitter, at[0], op.getX());
    return emitter.ifElse(exists, load, emitter.f32(0)).front();
  };
  Quantization how{op.getScaling(), op.getPowerOfTwo(),
                   op.getMinAmax().convertToFloat(), op.getGivenScales()};
  if (!op.getScatter())
    return quantize(emitter, read, op.getData(), op.getScales(), how);

  Values destinations{op.getData(), op.getScales()}, unscattered;
  for (Value destination : destinations)
    unscattered.push_back(
        emitter.empty({emitter.dim(op.getX(), 0), emitter.dim(destination, 1)},
                      getElementTypeOrSelf(destination)));
  return scatter(emitter,
                 quantize(emitter, read, unscattered[0], unscattered[1], how),
                 op.getScatter(), destinations);
}

Values toLinalg(TensorEmitter &emitter, RouteOp op) {
  // The loops carry the ends, the next free row, the rows, and perhaps the
  // order.
  auto placeGroup = [&](Int group, ValueRange before) -> Values {
    Int expert = group + static_cast<int64_t>(op.getFirstExpert());
    auto place = [&](const Position &at, ValueRange state) -> Values {
      auto takeRow = [&]() -> Values {
        Int row = emitter.of(state[0]);
        Values next{row + 1, emitter.insert(row, state[1], at)};
        if (op.getOrder())
          next.push_back(emitter.insert(
              (at[0] * emitter.dim(op.getIds(), 1) + at[1]).toI32(), state[2],
              row.toIndex()));
        return next;
      };
      Int chosen = emitter.extractIndex(op.getIds(), at) == expert;
      return emitter.ifElse(chosen, takeRow, state);
    };
    Values after =
        forEachEntry(emitter, op.getIds(), before.drop_front(), place);
    after.insert(after.begin(), emitter.insert(after[0], before[0], group));
    return after;
  };
  Values state{op.getEnds(), emitter.i32(0), emitter.fill(op.getRows(), -1)};
  if (op.getOrder())
    state.push_back(op.getOrder());
  Int zero = emitter.index(0);
  state =
      emitter.forEach(zero, emitter.dim(op.getEnds(), 0), state, placeGroup);
  Values results{state[2], state[0]};
  llvm::append_range(results, llvm::drop_begin(state, 3));
  return results;
}

Values toLinalg(TensorEmitter &emitter, MapIdsOp op) {
  return {emitter.generate(op.getD(), {}, [&](const Position &at, ValueRange) {
    Int id = emitter.extractIndex(op.getIds(), at);
    auto lookUp = [&]() -> Values {
      return {emitter.extract(op.getMap(), id)};
    };
    Value absent = emitter.i32(-1);
    return emitter.ifElse(isRowOf(emitter, id, op.getMap()), lookUp, absent)
        .front();
  })};
}

Value addTerm(TensorEmitter &emitter, Value sum, Value term, Value weights,
              const Position &choice) {
  if (!weights)
    return arith::AddFOp::create(emitter, term, sum);
  return math::FmaOp::create(
      emitter, emitter.toF32(emitter.extract(weights, choice)), term, sum);
}

Value addAddend(TensorEmitter &emitter, Value sum, Value addend,
                const Position &at) {
  if (!addend)
    return sum;
  return arith::AddFOp::create(emitter, sum,
                               emitter.toF32(emitter.extract(addend, at)));
}

Values toLinalg(TensorEmitter &emitter, CombineOp op) {
  Int zero = emitter.index(0), choices = emitter.dim(op.getRows(), 1);
  return {
      emitter.generate(op.getD(), {}, [&](const Position &at, ValueRange old) {
        auto addChoice = [&](Int choice, ValueRange sum) -> Values {
          Int row = emitter.extractIndex(op.getRows(), {at[0], choice});
          auto add = [&]() -> Values {
            Value x = emitter.toF32(emitter.extract(op.getX(), {row, at[1]}));
            return {
                addTerm(emitter, sum[0], x, op.getWeights(), {at[0], choice})};
          };
          return emitter.ifElse(isRowOf(emitter, row, op.getX()), add, sum);
        };
        Value sum =
            emitter.forEach(zero, choices, emitter.f32(0), addChoice).front();
        return emitter.convert(addAddend(emitter, sum, op.getAddend(), at),
                               old[0].getType());
      })};
}

} // namespace mlir::fp8gemm
