add_fp8gemm_compiler_library(Fp8gemmTransformOps
  PRECOMPILED_BY Fp8gemmExternalModels

  SOURCES
  TransformOps.cpp

  LINK_LIBS
  Fp8gemmLinalg
  MLIRControlFlowDialect
  MLIRTransformDialect)
