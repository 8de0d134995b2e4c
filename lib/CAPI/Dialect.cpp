// The dialect for users of MLIR's own C API.

#include "fp8gemm-c/Dialect.h"

#include "fp8gemm/Host/Registration.h"
#include "fp8gemm/Target/Compile.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::fp8gemm;

MlirDialectHandle mlirGetDialectHandle__fp8gemm__() {
  static MlirDialectRegistrationHooks hooks{
      [](MlirDialectRegistry registry) {
        registerAllDialects(*unwrap(registry));
      },
      [](MlirContext context) {
        DialectRegistry registry;
        registerAllDialects(registry);
        unwrap(context)->appendDialectRegistry(registry);
        return wrap(unwrap(context)->getOrLoadDialect<Fp8gemmDialect>());
      },
      [] { return wrap(Fp8gemmDialect::getDialectNamespace()); }};
  return {&hooks};
}

void fp8gemmRegisterPasses() { registerAllPasses(); }

MlirLogicalResult fp8gemmCompileModule(MlirModule module,
                                       MlirStringCallback callback,
                                       void *userData) {
  DialectRegistry registry;
  registerDialectsForCompiling(registry);
  unwrap(module).getContext()->appendDialectRegistry(registry);
  if (failed(verify(unwrap(module))))
    return mlirLogicalResultFailure();
  OwningOpRef<ModuleOp> copy = unwrap(module).clone();
  FailureOr<std::string> artifact = compile(*copy, OutputKind::Artifact, {});
  if (succeeded(artifact))
    callback(wrap(StringRef(*artifact)), userData);
  return wrap(LogicalResult(artifact));
}
