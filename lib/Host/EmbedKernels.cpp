// Compiles each level 0 op or expert layer on its own, and launches the
// artifact in its place.

#include "Outline.h"
#include "RuntimeCalls.h"
#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Dialect/IR/Level0.h"
#include "fp8gemm/Host/Passes.h"
#include "fp8gemm/Target/Compile.h"

#include "mlir/IR/Threading.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EMBEDKERNELS
#include "fp8gemm/Host/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Units that compile to the same artifact.
struct Program {
  Location getLoc() const { return units.front().ops.back()->getLoc(); }

  std::string source;
  SmallVector<Unit, 1> units;
  std::string artifact;
};
} // namespace

/// A context cannot take in dialects while it runs a pass, so this has its own.
static LogicalResult compile(Program &program,
                             const SelectScheduleOptions &options) {
  DialectRegistry registry;
  registerDialectsForCompiling(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      emitError(program.getLoc(), diagnostic.str());
  });
  OwningOpRef<ModuleOp> module =
      parseSourceString<ModuleOp>(program.source, &context);
  if (!module)
    return failure();
  FailureOr<std::string> artifact =
      compile(*module, OutputKind::Artifact, options);
  if (succeeded(artifact))
    program.artifact = std::move(*artifact);
  return artifact;
}

static Fp8gemmElementType getElementType(MemRefType type) {
  return TypeSwitch<Type, Fp8gemmElementType>(type.getElementType())
      .Case([](Float8E4M3FNType) { return FP8GEMM_TYPE_F8E4M3FN; })
      .Case([](Float8E5M2Type) { return FP8GEMM_TYPE_F8E5M2; })
      .Case([](Float8E8M0FNUType) { return FP8GEMM_TYPE_F8E8M0FNU; })
      .Case([](BFloat16Type) { return FP8GEMM_TYPE_BF16; })
      .Case([](Float16Type) { return FP8GEMM_TYPE_F16; })
      .Case([](Float32Type) { return FP8GEMM_TYPE_F32; })
      .Case([](IntegerType integer) {
        return integer.getWidth() == 64 ? FP8GEMM_TYPE_I64 : FP8GEMM_TYPE_I32;
      })
      .DefaultUnreachable("the op has been compiled");
}

/// An `Fp8gemmTensor`.
static Type getTensorType(Builder &builder) {
  Type i32 = builder.getI32Type();
  Type list = LLVM::LLVMArrayType::get(builder.getI64Type(), FP8GEMM_MAX_RANK);
  return LLVM::LLVMStructType::getLiteral(
      builder.getContext(),
      {builder.getType<LLVM::LLVMPointerType>(), i32, i32, list, list});
}

/// An array of `Fp8gemmTensor`, as a value.
static Value describe(Emitter &host, ArrayRef<Value> memrefs) {
  Value tensors = LLVM::ZeroOp::create(
      host, LLVM::LLVMArrayType::get(getTensorType(host), memrefs.size()));
  auto set = [&](ArrayRef<int64_t> position, Value value) {
    tensors = LLVM::InsertValueOp::create(host, tensors, value, position);
  };
  for (int64_t index : llvm::seq<int64_t>(memrefs.size())) {
    auto type = cast<MemRefType>(memrefs[index].getType());
    set({index, 0}, getAddress(host, memrefs[index]));
    set({index, 1}, host.i32(getElementType(type)));
    set({index, 2}, host.i32(type.getRank()));
    MemRefDescriptor descriptor = getDescriptor(host, memrefs[index]);
    for (int64_t axis = 0; axis < type.getRank(); ++axis) {
      set({index, 3, axis}, descriptor.size(host, host.getLoc(), axis));
      set({index, 4, axis}, descriptor.stride(host, host.getLoc(), axis));
    }
  }
  return tensors;
}

static void erase(const Unit &unit) {
  auto buffers = llvm::map_to_vector(unit.links, [](ExpertChain::Link link) {
    return link.destination->get().getDefiningOp();
  });
  for (Operation *op : unit.ops)
    op->erase();
  for (Operation *buffer : buffers) {
    // One whose sizes the host still asks for stays, untouched.
    if (!llvm::all_of(buffer->getUsers(), llvm::IsaPred<memref::DeallocOp>))
      continue;
    for (Operation *user : llvm::make_early_inc_range(buffer->getUsers()))
      user->erase();
    buffer->erase();
  }
}

static void replaceByLaunch(const Unit &unit, LLVM::GlobalOp artifact,
                            int64_t size) {
  Emitter host(unit.ops.back());
  SetVector<Value> arguments = unit.getArguments();
  Value tensors = describe(host, arguments.getArrayRef());
  // A loop around the op must not grow the stack.
  auto pointer = host.getType<LLVM::LLVMPointerType>();
  Value stack = LLVM::StackSaveOp::create(host, pointer);
  Value array =
      LLVM::AllocaOp::create(host, pointer, tensors.getType(), host.i64(1));
  LLVM::StoreOp::create(host, tensors, array);
  callRuntime(host, "fp8gemmHostLaunch",
              {LLVM::AddressOfOp::create(host, artifact), host.i64(size), array,
               host.i64(arguments.size())});
  LLVM::StackRestoreOp::create(host, stack);
  erase(unit);
}

static void embed(const Program &program, SymbolTable &symbols) {
  OpBuilder builder(symbols.getOp()->getContext());
  size_t size = program.artifact.size();
  auto global = LLVM::GlobalOp::create(
      builder, program.getLoc(),
      LLVM::LLVMArrayType::get(builder.getI8Type(), size), /*isConstant=*/true,
      LLVM::Linkage::Internal, "fp8gemm_artifact",
      builder.getStringAttr(program.artifact));
  symbols.insert(global);
  for (const Unit &unit : program.units)
    replaceByLaunch(unit, global, size);
}

static LogicalResult checkOperands(Operation *op) {
  for (Value operand : op->getOperands()) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    if (!type || type.getMemorySpace())
      return op->emitOpError(
          "must be bufferized first, into the default memory space");
    if (operand.getDefiningOp<GatherRowsOp>())
      return op->emitOpError("reads a gather_rows view, which host code cannot "
                             "pass; use a dispatch_matmul, or fp8-compile");
  }
  return success();
}

namespace {
struct EmbedKernels : fp8gemm::impl::EmbedKernelsBase<EmbedKernels> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<Program, 0> programs;
    llvm::StringMap<size_t> positions;
    for (Operation *op : getLevel0Ops(getOperation()))
      if (failed(checkOperands(op)))
        return signalPassFailure();
    for (Unit &unit : findUnits(getOperation())) {
      std::string source = unit.outline();
      auto [position, isNew] = positions.try_emplace(source, programs.size());
      if (isNew)
        programs.push_back({std::move(source), {}, {}});
      programs[position->second].units.push_back(std::move(unit));
    }

    SelectScheduleOptions options;
    options.expectedM = expectedM;
    options.smLimit = smLimit;
    options.tuningFile = tuningFile;
    if (failed(failableParallelForEach(
            &getContext(), programs,
            [&](Program &program) { return compile(program, options); })))
      return signalPassFailure();

    SymbolTable symbols(getOperation());
    for (const Program &program : programs)
      embed(program, symbols);
  }
};
} // namespace
