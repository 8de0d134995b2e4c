add_fp8gemm_compiler_library(Fp8gemmDialect
  PRECOMPILE ${PROJECT_SOURCE_DIR}/lib/Precompiled.h

  SOURCES
  Attributes.cpp
  Bytecode.cpp
  CheckTarget.cpp
  Dialect.cpp
  Effects.cpp
  LaunchOps.cpp
  MemoryBoundOps.cpp
  ProblemOps.cpp
  RingOps.cpp
  ShapeRules.cpp
  Syntax.cpp
  TileOps.cpp
  Types.cpp
  Verification.cpp
  WarpOps.cpp

  LINK_LIBS
  MLIRDestinationStyleOpInterface
  MLIRLLVMDialect
  MLIRMemRefDialect
  MLIRNVGPUDialect
  MLIRSCFDialect)
