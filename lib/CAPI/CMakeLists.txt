# The one shared library. The tools and the Python package are thin layers on it.
add_library(fp8gemm SHARED Runtime.cpp Support.cpp)
target_link_libraries(fp8gemm PRIVATE Fp8gemmRuntime Fp8gemmEmulator)
target_compile_definitions(fp8gemm PRIVATE FP8GEMM_VERSION="${PROJECT_VERSION}")
# LLVM's archives name libraries that we never call, such as Z3, and that a
# user's machine may lack. --as-needed drops them.
target_link_options(fp8gemm PRIVATE
  LINKER:--as-needed LINKER:--gc-sections LINKER:--exclude-libs,ALL LINKER:--no-undefined)

if(FP8GEMM_BUILD_COMPILER)
  add_fp8gemm_compiler_library(Fp8gemmCompilerCAPI OBJECT
    SOURCES Compiler.cpp
    LINK_LIBS Fp8gemmTarget MLIROptLib MLIRParser)
  target_link_libraries(fp8gemm PRIVATE Fp8gemmCompilerCAPI)
endif()
