add_fp8gemm_compiler_library(Fp8gemmTarget
  SOURCES
  Compile.cpp
  Constants.cpp
  Expressions.cpp
  LaunchPlan.cpp
  Ptx.cpp
  Reports.cpp
  Resources.cpp
  Signature.cpp
  Views.cpp

  LINK_LIBS
  Fp8gemmPipelines
  MLIRGPUToLLVMIRTranslation
  MLIRLLVMToLLVMIRTranslation
  MLIRNVVMToLLVMIRTranslation
  MLIRTargetLLVMIRExport)
