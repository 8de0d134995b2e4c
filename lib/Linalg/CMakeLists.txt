add_fp8gemm_compiler_library(Fp8gemmLinalg
  PRECOMPILE Precompiled.h

  SOURCES
  Elements.cpp
  EpilogueBuilder.cpp
  ExpandFp8Casts.cpp
  Factors.cpp
  FuseEpilogue.cpp
  Interfaces.cpp
  MatmulToLinalg.cpp
  Matrix.cpp
  MemoryBoundToLinalg.cpp
  Raise.cpp
  RaiseMatmul.cpp
  RaiseQuantize.cpp
  TensorEmitter.cpp
  Tiling.cpp
  ToLinalg.cpp

  LINK_LIBS
  Fp8gemmTransforms
  MLIRLinalgDialect
  MLIRMemRefTransforms
  MLIRTilingInterface)
