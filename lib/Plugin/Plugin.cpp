// The dialect and its passes, as a plugin for the stock mlir-opt.

#include "fp8gemm-c/Support.h"
#include "fp8gemm/Host/Registration.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

extern "C" FP8GEMM_API DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "fp8gemm", FP8GEMM_VERSION,
          [](DialectRegistry *registry) {
            fp8gemm::registerAllDialects(*registry);
            fp8gemm::registerAllPasses();
          }};
}

extern "C" FP8GEMM_API PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "fp8gemm", FP8GEMM_VERSION,
          fp8gemm::registerAllPasses};
}
