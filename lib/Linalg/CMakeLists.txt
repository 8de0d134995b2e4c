add_fp8gemm_compiler_library(Fp8gemmLinalg
  PRECOMPILE Precompiled.h

  SOURCES
  Alignment.cpp
  DynamicSizes.cpp
  Elements.cpp
  EpilogueBuilder.cpp
  ExpandFp8Casts.cpp
  Factors.cpp
  FuseEpilogue.cpp
  Interfaces.cpp
  MatmulToLinalg.cpp
  Matrix.cpp
  MemoryBoundToLinalg.cpp
  Padding.cpp
  Raise.cpp
  RaiseMatmul.cpp
  RaiseQuantize.cpp
  TensorEmitter.cpp
  Tiling.cpp
  ToLinalg.cpp
  Trial.cpp

  LINK_LIBS
  Fp8gemmTransforms
  MLIRLinalgDialect
  MLIRMemRefTransforms
  MLIRTilingInterface)
