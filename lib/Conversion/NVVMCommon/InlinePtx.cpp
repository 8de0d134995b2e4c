// The few instructions for which upstream has no op that says what is needed.

#include "InlinePtx.h"

#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm::ptx {

// Not `nvvm.inline_ptx`, which mixes up read-only and read-write operands.
static LLVM::InlineAsmOp emit(Emitter &emitter, StringRef text,
                              const Twine &constraints, ValueRange operands,
                              Type result = nullptr) {
  return LLVM::InlineAsmOp::create(
      emitter, result, operands, text, (constraints + ",~{memory}").str(),
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
}

void arriveIf(Emitter &emitter, Value condition, Value address, Value rank) {
  if (!rank) {
    emit(emitter, "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];", "b,r",
         {condition, address});
    return;
  }
  // The default scope: `.cluster` would add a full memory barrier.
  emit(emitter,
       "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, $1, $2; "
       "@$0 mbarrier.arrive.shared::cluster.b64 _, [remote]; }",
       "b,r,r", {condition, address, rank});
}

void spinWait(Emitter &emitter, Value address, Value parity) {
  emit(emitter,
       "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 "
       "done, [$0], $1; @!done bra.uni again; }",
       "r,r", {address, parity});
}

void copyWord(Emitter &emitter, Value to, Value from) {
  Value address = LLVM::PtrToIntOp::create(emitter, emitter.getI32Type(), to);
  emit(emitter, "cp.async.ca.shared.global.L2::256B [$0], [$1], 4;", "r,l",
       {address, from});
}

void editTensorMap(Emitter &emitter, Value map, Value address, Value columns,
                   Value stride) {
  emit(emitter,
       "tensormap.replace.tile.global_address.global.b1024.b64 [$0], $1;\n"
       "tensormap.replace.tile.global_dim.global.b1024.b32 [$0], 0, $2;\n"
       "tensormap.replace.tile.global_stride.global.b1024.b64 [$0], 0, $3;",
       "l,l,r,l", {map, address, columns, stride});
}

void copyChunk(Emitter &emitter, Value to, Value base, Value chunk,
               Value bytes) {
  // The grid is 1 high. By a constant, ptxas would shift instead of
  // multiplying, and keep each upper half in a register.
  Int size =
      emitter.of(NVVM::GridDimYOp::create(emitter, emitter.getI32Type())) *
      chip::kChunkBytes;
  SmallVector<Value> operands{to, base, chunk, size};
  if (bytes)
    operands.push_back(bytes);
  emit(emitter,
       llvm::formatv("{{ .reg .b64 from; mad.wide.u32 from, $2, $3, $1; "
                     "cp.async.cg.shared.global [$0], [from], 16{0}; }",
                     bytes ? ", $4" : "")
           .str(),
       bytes ? "r,l,r,r,r" : "r,l,r,r", operands);
}

namespace {
/// How an access to global memory spells a value, as one register or several.
struct Access {
  explicit Access(Type type)
      : bits(DataLayout().getTypeSizeInBits(type)),
        count(llvm::divideCeilSigned(bits, 32)) {}

  std::string getType() const {
    return count == 1 ? llvm::formatv("b{0}", bits).str()
                      : llvm::formatv("v{0}.b32", count).str();
  }
  /// Joins `spell(i)` for each register.
  template <typename Spell>
  std::string list(Spell spell) const {
    return llvm::join(llvm::map_range(llvm::seq(count), spell), ",");
  }
  std::string listConstraints(const std::string &prefix) const {
    return list([&](int64_t) { return prefix + (bits < 32 ? "h" : "r"); });
  }
  std::string listOperands(int64_t first) const {
    std::string text =
        list([&](int64_t i) { return "$" + std::to_string(first + i); });
    return count == 1 ? text : "{" + text + "}";
  }

  SmallVector<Value> split(Emitter &emitter, Value value) const {
    if (count == 1) {
      value =
          LLVM::BitcastOp::create(emitter, emitter.getIntegerType(bits), value);
      if (bits < 16)
        value = LLVM::ZExtOp::create(emitter, emitter.getI16Type(), value);
      return {value};
    }
    value = LLVM::BitcastOp::create(
        emitter, VectorType::get(count, emitter.getI32Type()), value);
    return vector::ToElementsOp::create(emitter, value).getElements();
  }

  int64_t bits, count;
};
} // namespace

Value loadIf(Emitter &emitter, Value condition, Value address,
             Value otherwise) {
  Access access(otherwise.getType());
  SmallVector<Value> words = access.split(emitter, otherwise);
  Type type = words.front().getType();
  if (access.count > 1)
    type = LLVM::LLVMStructType::getLiteral(
        emitter.getContext(), SmallVector<Type>(access.count, type));
  SmallVector<Value> operands{condition, address};
  operands.append(words);
  std::string text =
      llvm::formatv("@${0} ld.global.{1} {2}, [${3}];", access.count,
                    access.getType(), access.listOperands(0), access.count + 1);
  // Each word of `otherwise` is tied to the output of its position.
  std::string ties = access.list([](int64_t i) { return std::to_string(i); });
  Value loaded =
      emit(emitter, text, access.listConstraints("=") + ",b,l," + ties,
           operands, type)
          .getRes();
  if (access.count > 1) {
    for (int64_t i = 0; i < access.count; ++i)
      words[i] = LLVM::ExtractValueOp::create(emitter, loaded, i);
    loaded = vector::FromElementsOp::create(
        emitter, VectorType::get(access.count, emitter.getI32Type()), words);
  }
  if (access.bits == CHAR_BIT)
    loaded = LLVM::TruncOp::create(emitter, emitter.getI8Type(), loaded);
  return LLVM::BitcastOp::create(emitter, otherwise.getType(), loaded);
}

Value loadIf(Emitter &emitter, Value condition, Value address, Type type) {
  return loadIf(emitter, condition, address,
                arith::ConstantOp::create(emitter, emitter.getZeroAttr(type)));
}

void storeIf(Emitter &emitter, Value condition, Value address, Value value) {
  Access access(value.getType());
  SmallVector<Value> operands{condition, address};
  operands.append(access.split(emitter, value));
  std::string text = llvm::formatv("@$0 st.global.{0} [$1], {1};",
                                   access.getType(), access.listOperands(2));
  emit(emitter, text, "b,l," + access.listConstraints(""), operands);
}

void sendFloats(Emitter &emitter, ValueRange floats, Value isLocal, Value local,
                Value remote, Value remoteBarrier) {
  SmallVector<Value> operands(floats);
  operands.append({isLocal, local, remote, remoteBarrier});
  emit(emitter,
       "@$4 st.shared.v4.f32 [$5], {$0, $1, $2, $3}; "
       "@!$4 st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 "
       "[$6], {$0, $1, $2, $3}, [$7];",
       "f,f,f,f,b,r,r,r", operands);
}

/// Ties each of so many floats to the output of its position.
static std::string tieFloats(size_t count) {
  SmallVector<std::string> constraints(count, "=f");
  for (size_t i = 0; i < count; ++i)
    constraints.push_back(std::to_string(i));
  return llvm::join(constraints, ",");
}

static Type getStruct(ValueRange values) {
  return LLVM::LLVMStructType::getLiteral(values.front().getContext(),
                                          llvm::to_vector(values.getTypes()));
}

Value multiplyRegisters(Emitter &emitter, ValueRange registers,
                        ArrayRef<MmaStep> steps, NVVM::WGMMATypes aType,
                        NVVM::WGMMATypes bType, bool adds, bool commits) {
  auto list = [](size_t first, size_t count) {
    auto spell = [](size_t i) { return "$" + std::to_string(i); };
    return "{" +
           llvm::join(llvm::map_range(llvm::seq(first, first + count), spell),
                      ", ") +
           "}";
  };
  size_t count = registers.size();
  SmallVector<Value> operands(registers);
  std::string constraints = tieFloats(count),
              text = "wgmma.fence.sync.aligned;";
  for (auto [position, step] : llvm::enumerate(steps)) {
    // The outputs are numbered before the operands.
    size_t a = count + operands.size();
    text += llvm::formatv(
        "\nwgmma.mma_async.sync.aligned.m64n{0}k32.f32.{1}.{2} {3}, {4}, ${5}, "
        "{6}, 1, 1;",
        2 * count, stringifyEnum(aType), stringifyEnum(bType), list(0, count),
        list(a, step.a.size()), a + step.a.size(),
        position == 0 && !adds ? 0 : 1);
    operands.append(step.a);
    operands.push_back(step.b);
    constraints += ",r,r,r,r,l";
  }
  return emit(emitter,
              text + (commits ? "\nwgmma.commit_group.sync.aligned;" : ""),
              constraints, operands, getStruct(registers))
      .getRes();
}

Value pin(Emitter &emitter, Value value) {
  return emit(emitter, "mov.b32 $0, $1;", "=r,r", value, value.getType())
      .getRes();
}

SmallVector<Value> waitForProducts(Emitter &emitter, ValueRange registers,
                                   int64_t later) {
  LLVM::InlineAsmOp wait = emit(
      emitter, "wgmma.wait_group.sync.aligned " + std::to_string(later) + ";",
      tieFloats(registers.size()), registers, getStruct(registers));
  wait->setAttr(Fp8gemmDialect::kProductAttrName, emitter.getUnitAttr());
  return llvm::map_to_vector(
      llvm::seq<int64_t>(static_cast<int64_t>(registers.size())),
      [&](int64_t i) -> Value {
        return LLVM::ExtractValueOp::create(emitter, wait.getRes(), i);
      });
}

} // namespace mlir::fp8gemm::ptx
