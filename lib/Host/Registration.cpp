// Registers all that the kernel pipelines do, and the host lowering too.

#include "fp8gemm/Host/Registration.h"

#include "fp8gemm/Host/Passes.h"
#include "fp8gemm/Pipelines/Pipelines.h"
#include "fp8gemm/TransformOps/TransformOps.h"

#include "mlir/Dialect/Arith/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferViewFlowOpInterfaceImpl.h"
#include "mlir/Dialect/ControlFlow/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/Transforms/AllocationOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/Transforms/BufferViewFlowOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Pass/PassRegistry.h"

#include <mutex>

using namespace mlir;
using namespace mlir::fp8gemm;

void mlir::fp8gemm::registerAllDialects(DialectRegistry &registry) {
  registerDialects(registry);
  registerTransformDialectExtension(registry);
  arith::registerBufferDeallocationOpInterfaceExternalModels(registry);
  arith::registerBufferViewFlowOpInterfaceExternalModels(registry);
  cf::registerBufferDeallocationOpInterfaceExternalModels(registry);
  memref::registerAllocationOpInterfaceExternalModels(registry);
  memref::registerBufferViewFlowOpInterfaceExternalModels(registry);
  scf::registerBufferDeallocationOpInterfaceExternalModels(registry);
}

namespace {
struct HostFlags : SelectionFlags {
  Option<bool> forbidHostWork{
      *this, "forbid-host-work",
      llvm::cl::desc("Makes it an error for an op to run on the host")};
};
} // namespace

void mlir::fp8gemm::registerAllPasses() {
  static std::once_flag registered;
  std::call_once(registered, [] {
    registerPassesAndPipelines();
    registerHostPasses();
    PassPipelineRegistration<HostFlags>(
        "fp8gemm-lower-to-host",
        "Lowers level 0 ops amid others to calls that launch embedded kernels",
        [](OpPassManager &passes, const HostFlags &flags) {
          buildHostLowering(passes,
                            {flags.expectedM, flags.smLimit, flags.tuningFile},
                            {flags.forbidHostWork});
        });
  });
}
