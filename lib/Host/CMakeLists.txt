add_fp8gemm_compiler_library(Fp8gemmHost
  SOURCES
  DropArgumentResults.cpp
  EmbedKernels.cpp
  InsertWaits.cpp
  Lowering.cpp
  PlaceBuffers.cpp
  Registration.cpp
  RuntimeCalls.cpp

  LINK_LIBS
  Fp8gemmTarget
  MLIRArithValueBoundsOpInterfaceImpl
  MLIRBufferizationPipelines
  MLIRBufferizationToMemRef
  MLIRLinalgTransforms
  MLIRLLVMCommonConversion
  MLIRParser)
