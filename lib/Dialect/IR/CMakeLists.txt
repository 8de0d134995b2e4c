add_fp8gemm_compiler_library(Fp8gemmDialect
  SOURCES
  Attributes.cpp
  Chip.cpp
  Dialect.cpp
  LaunchOps.cpp
  ProblemOps.cpp
  ShapeRules.cpp
  TileOps.cpp
  Types.cpp
  Verification.cpp
  WarpOps.cpp

  LINK_LIBS
  MLIRDestinationStyleOpInterface
  MLIRLLVMDialect
  MLIRNVGPUDialect
  MLIRSCFDialect)
