add_fp8gemm_compiler_library(Fp8gemmSupport
  PRECOMPILE ${PROJECT_SOURCE_DIR}/lib/Precompiled.h

  SOURCES
  CloneSlice.cpp
  Emitter.cpp
  KernelMath.cpp
  Packing.cpp
  Quantization.cpp
  Rewriting.cpp
  ThreadState.cpp

  LINK_LIBS
  MLIRArithUtils
  MLIRLLVMDialect
  MLIRMathDialect
  MLIRMemRefDialect
  MLIRSCFDialect
  MLIRTransformUtils)
