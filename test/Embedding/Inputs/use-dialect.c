/* Uses the dialect through MLIR's C API alone. */

#include "fp8gemm-c/Dialect.h"

#include "mlir-c/Pass.h"

#include <stdio.h>

static const char kSource[] =
    "!a = tensor<8x128xf8E4M3FN>\n"
    "!s = tensor<8x1xf32>\n"
    "!d = tensor<8x8xf32>\n"
    "func.func @f(%a: !a, %s: !s, %d: !d) -> !d {\n"
    "  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s)\n"
    "      b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d) -> !d\n"
    "  return %0 : !d\n"
    "}\n";

static void print(MlirStringRef text, void *unused) {
  fwrite(text.data, 1, text.length, stderr);
}

int main(void) {
  MlirContext context = mlirContextCreate();
  MlirDialectHandle handle = mlirGetDialectHandle__fp8gemm__();
  MlirDialect dialect = mlirDialectHandleLoadDialect(handle, context);
  fputs("dialect: ", stderr);
  print(mlirDialectGetNamespace(dialect), NULL);

  MlirModule module =
      mlirModuleCreateParse(context, mlirStringRefCreateFromCString(kSource));
  fputs("\nartifact: ", stderr);
  if (mlirModuleIsNull(module) ||
      mlirLogicalResultIsFailure(fp8gemmCompileModule(module, print, NULL)))
    return 1;

  fp8gemmRegisterPasses();
  MlirPassManager passes = mlirPassManagerCreate(context);
  MlirOperation root = mlirModuleGetOperation(module);
  if (mlirLogicalResultIsFailure(mlirOpPassManagerAddPipeline(
          mlirPassManagerGetAsOpPassManager(passes),
          mlirStringRefCreateFromCString("fp8gemm-to-linalg"), print, NULL)) ||
      mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(passes, root)))
    return 1;
  mlirOperationDump(root);

  /* There is no matmul of ours left. */
  if (mlirLogicalResultIsSuccess(fp8gemmCompileModule(module, print, NULL)))
    return 1;
  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return 0;
}
