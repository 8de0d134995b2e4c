// Moves the body of each launch into a kernel. What it used from the host
// becomes its parameters.

#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Support/Emitter.h"

#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_OUTLINEKERNELS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr StringLiteral kSharedMemoryName = "fp8gemm_shared";

static gpu::GPUModuleOp getOrCreateKernelModule(ModuleOp module) {
  auto existing = module.getOps<gpu::GPUModuleOp>();
  if (!existing.empty())
    return *existing.begin();

  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto kernels = gpu::GPUModuleOp::create(builder, "kernels");
  kernels->remove();
  SymbolTable(module).insert(kernels);
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  builder.getUnitAttr());
  // An external array is dynamic shared memory. `gpu.dynamic_shared_memory`
  // cannot state this alignment.
  builder.setInsertionPointToStart(kernels.getBody());
  memref::GlobalOp::create(
      builder, kSharedMemoryName, StringAttr(),
      getSharedMemoryType(module.getContext()), Attribute(), /*constant=*/false,
      builder.getI64IntegerAttr(chip::kSwizzleRows * chip::kMaxSwizzle));
  return kernels;
}

/// The function's name, as a PTX identifier.
static std::string getKernelName(Operation *launch) {
  auto function = launch->getParentOfType<func::FuncOp>();
  std::string name = function ? function.getName().str() : "";
  std::replace_if(name.begin(), name.end(), std::not_fn(llvm::isAlnum), '_');
  // PTX predefines one name that has no prefix.
  bool isValid = !name.empty() && llvm::isAlpha(name[0]) && name != "WARP_SZ";
  return isValid ? name : "kernel_" + name;
}

static ScheduleAttr getSchedule(LaunchOp launch) {
  return launch.getSchedule();
}
static ScheduleAttr getSchedule(LaunchThreadsOp) { return nullptr; }

/// An `llvm.func`, since a `gpu.func` cannot take a tensor map by value.
template <typename LaunchT>
static LLVM::LLVMFuncOp createKernel(LaunchT launch, ValueRange parameters) {
  MLIRContext *context = launch.getContext();
  OpBuilder builder(context);
  DictionaryAttr byValue = builder.getDictionaryAttr(
      {builder.getNamedAttr(LLVM::LLVMDialect::getByValAttrName(),
                            TypeAttr::get(LLVM::LLVMArrayType::get(
                                builder.getI8Type(), chip::kTensorMapBytes))),
       builder.getNamedAttr(
           LLVM::LLVMDialect::getAlignAttrName(),
           builder.getI64IntegerAttr(chip::kTensorMapAlignment)),
       builder.getNamedAttr(NVVM::NVVMDialect::getGridConstantAttrName(),
                            builder.getUnitAttr())});
  SmallVector<Type> types;
  SmallVector<DictionaryAttr> attributes;
  for (Type type : parameters.getTypes()) {
    bool isMap = isa<nvgpu::TensorMapDescriptorType>(type);
    types.push_back(isMap ? LLVM::LLVMPointerType::get(context) : type);
    attributes.push_back(isMap ? byValue : builder.getDictionaryAttr({}));
  }
  auto kernel = LLVM::LLVMFuncOp::create(
      builder, launch.getLoc(), getKernelName(launch),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(context), types));
  kernel.setAllArgAttrs(attributes);

  auto alongX = [&](int64_t size) {
    return builder.getDenseI32ArrayAttr({static_cast<int32_t>(size), 1, 1});
  };
  using NVVM::NVVMDialect;
  kernel->setAttr(NVVMDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  // Without both of these, ptxas ignores `setmaxnreg`.
  kernel->setAttr(NVVMDialect::getMaxntidAttrName(),
                  alongX(launch.getThreadsAttr().getInt()));
  ScheduleAttr schedule = getSchedule(launch);
  if (!schedule)
    return kernel;
  kernel->setAttr(
      NVVMDialect::getMinctasmAttrName(),
      builder.getI32IntegerAttr(static_cast<int32_t>(schedule.getCtasPerSm())));
  if (int64_t size = schedule.getClusterSize(); size > 1)
    kernel->setAttr(NVVMDialect::getClusterDimAttrName(), alongX(size));
  return kernel;
}

/// Constants are copied into the body. The rest that it uses is returned.
template <typename LaunchT>
static FailureOr<SmallVector<Value>> collectParameters(LaunchT launch,
                                                       IRMapping &inside) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getRegion(), captured);
  auto builder = OpBuilder::atBlockBegin(launch.getBody());
  SmallVector<Value> parameters;
  for (Value value : captured) {
    Operation *op = value.getDefiningOp();
    Type type = value.getType();
    if (op && op->hasTrait<OpTrait::ConstantLike>())
      builder.clone(*op, inside);
    else if (type.isSignlessInteger(32) || type.isSignlessInteger(64) ||
             isa_and_nonnull<AddressOp, CounterOp, TensorMapOp>(op))
      parameters.push_back(value);
    else
      return launch.emitOpError()
             << "cannot take a " << type << " from the host: parameters are "
             << "i32, i64, addresses and tensor maps";
  }
  return parameters;
}

template <typename LaunchT>
static LogicalResult outline(LaunchT launch, SymbolTableCollection &symbols) {
  if (!launch.getGrid() || !launch.getThreadsAttr() ||
      !launch.getSharedBytesAttr())
    return launch.emitOpError(
        "needs its grid, threads and shared memory before "
        "it can be outlined");
  WalkResult leftOver = launch.getBody()->walk([](Operation *op) -> WalkResult {
    if (!isa_and_nonnull<Fp8gemmDialect>(op->getDialect()) ||
        isa<SharedMemoryOp>(op))
      return success();
    if (!isOpTriviallyDead(op))
      return op->emitOpError("must be lowered before its launch is outlined");
    op->erase();
    return WalkResult::skip();
  });
  if (leftOver.wasInterrupted())
    return failure();
  IRMapping inside;
  FailureOr<SmallVector<Value>> parameters = collectParameters(launch, inside);
  if (failed(parameters))
    return failure();

  gpu::GPUModuleOp kernels =
      getOrCreateKernelModule(launch->template getParentOfType<ModuleOp>());
  LLVM::LLVMFuncOp kernel = createKernel(launch, *parameters);
  symbols.getSymbolTable(kernels).insert(kernel);

  Emitter emitter(launch);
  Block *body = kernel.addEntryBlock(emitter);
  emitter.setInsertionPointToStart(body);
  for (auto [parameter, argument] :
       llvm::zip(*parameters, body->getArguments())) {
    Value value = argument;
    if (value.getType() != parameter.getType())
      value = UnrealizedConversionCastOp::create(emitter, parameter.getType(),
                                                 value)
                  .getResult(0);
    inside.map(parameter, value);
  }
  // Not by each value's uses, of which every other launch has its share.
  visitUsedValuesDefinedAbove(launch->getRegions(), [&](OpOperand *use) {
    use->set(inside.lookup(use->get()));
  });
  Value shared = memref::GetGlobalOp::create(
      emitter, getSharedMemoryType(launch.getContext()), kSharedMemoryName);
  launch.walk([&](SharedMemoryOp op) {
    op.replaceAllUsesWith(shared);
    op.erase();
  });
  body->getOperations().splice(body->end(), launch.getBody()->getOperations());
  LLVM::ReturnOp::create(emitter, ValueRange());

  emitter.setInsertionPoint(launch);
  LaunchKernelOp::create(
      emitter,
      SymbolRefAttr::get(kernels.getSymNameAttr(), SymbolRefAttr::get(kernel)),
      getSchedule(launch), launch.getGrid(), launch.getThreadsAttr(),
      launch.getSharedBytesAttr(), *parameters);
  launch.erase();
  return success();
}

namespace {
struct OutlineKernels : fp8gemm::impl::OutlineKernelsBase<OutlineKernels> {
  void runOnOperation() override {
    SymbolTableCollection symbols;
    auto rewrite = [&](auto launch) { return outline(launch, symbols); };
    if (failed(rewriteEach<LaunchOp>(getOperation(), rewrite)) ||
        failed(rewriteEach<LaunchThreadsOp>(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace
