// The few instructions for which upstream has no op that says what is needed.

#include "InlinePtx.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"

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

Value loadIf(Emitter &emitter, Value condition, Value address, Type type) {
  Type bits = emitter.getIntegerType(type.getIntOrFloatBitWidth());
  Value zero = emitter.constant(bits, 0);
  LLVM::InlineAsmOp load =
      type.isF32() ? emit(emitter, "@$1 ld.global.b32 $0, [$2];", "=r,b,l,0",
                          {condition, address, zero}, bits)
                   : emit(emitter, "@$1 ld.global.b16 $0, [$2];", "=h,b,l,0",
                          {condition, address, zero}, bits);
  return LLVM::BitcastOp::create(emitter, type, load.getRes());
}

void storeIf(Emitter &emitter, Value condition, Value address, Value value) {
  Type type = value.getType();
  if (type.isInteger(8)) {
    Value wide = arith::ExtUIOp::create(emitter, emitter.getI16Type(), value);
    emit(emitter, "@$0 st.global.b8 [$1], $2;", "b,l,h",
         {condition, address, wide});
    return;
  }
  Value bits = LLVM::BitcastOp::create(
      emitter, emitter.getIntegerType(type.getIntOrFloatBitWidth()), value);
  if (type.isF32())
    emit(emitter, "@$0 st.global.b32 [$1], $2;", "b,l,r",
         {condition, address, bits});
  else
    emit(emitter, "@$0 st.global.b16 [$1], $2;", "b,l,h",
         {condition, address, bits});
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

constexpr StringLiteral kWaitForProducts = "wgmma.wait_group.sync.aligned 0;";

bool isWaitForProducts(Operation *op) {
  auto assembly = dyn_cast<LLVM::InlineAsmOp>(op);
  return assembly && assembly.getAsmString() == kWaitForProducts;
}

SmallVector<Value> waitForProducts(Emitter &emitter, ValueRange registers) {
  // Each input is tied to the output of its position.
  SmallVector<std::string> constraints(registers.size(), "=f");
  for (size_t i = 0; i < registers.size(); ++i)
    constraints.push_back(std::to_string(i));
  auto type = LLVM::LLVMStructType::getLiteral(
      emitter.getContext(), llvm::to_vector(registers.getTypes()));
  Value results = emit(emitter, kWaitForProducts, llvm::join(constraints, ","),
                       registers, type)
                      .getRes();
  return llvm::map_to_vector(
      llvm::seq<int64_t>(static_cast<int64_t>(registers.size())),
      [&](int64_t i) -> Value {
        return LLVM::ExtractValueOp::create(emitter, results, i);
      });
}

} // namespace mlir::fp8gemm::ptx
