add_fp8gemm_compiler_library(Fp8gemmDialect
  SOURCES
  IR/Attributes.cpp
  IR/Bytecode.cpp
  IR/CheckTarget.cpp
  IR/Dialect.cpp
  IR/Effects.cpp
  IR/LaunchOps.cpp
  IR/MemoryBoundOps.cpp
  IR/ProblemOps.cpp
  IR/RingOps.cpp
  IR/ShapeRules.cpp
  IR/SlotAccess.cpp
  IR/Syntax.cpp
  IR/TileInterfaces.cpp
  IR/TileOps.cpp
  IR/Types.cpp
  IR/Verification.cpp
  IR/WarpOps.cpp

  LINK_LIBS
  Fp8gemmSupport
  MLIRDestinationStyleOpInterface
  MLIRNVGPUDialect
  MLIRTransformUtils)

add_fp8gemm_compiler_library(Fp8gemmExternalModels
  PRECOMPILE ${PROJECT_SOURCE_DIR}/lib/LinalgPrecompiled.h

  SOURCES
  ExternalModels/Bufferization.cpp
  ExternalModels/TensorModels.cpp
  ExternalModels/Tiling.cpp
  Utils/Alignment.cpp
  Utils/ExpertChain.cpp

  LINK_LIBS
  Fp8gemmDialect
  MLIRBufferizationDialect
  MLIRLinalgDialect
  MLIRTilingInterface)
