add_library(Fp8gemmRuntimeCAPI OBJECT Host.cpp Runtime.cpp Support.cpp Xla.cpp)
target_link_libraries(Fp8gemmRuntimeCAPI PUBLIC Fp8gemmRuntime Fp8gemmEmulator)
target_compile_definitions(Fp8gemmRuntimeCAPI PRIVATE FP8GEMM_VERSION="${PROJECT_VERSION}")

# The tools and the Python package are thin layers on `fp8gemm`. Programs whose
# kernels were compiled ahead of time need only `fp8gemm_runtime`.
foreach(library fp8gemm fp8gemm_runtime)
  add_library(${library} SHARED)
  target_link_libraries(${library} PRIVATE Fp8gemmRuntimeCAPI)
  # LLVM's archives name libraries that we never call, such as Z3, and that a
  # user's machine may lack. --as-needed drops them.
  target_link_options(${library} PRIVATE
    LINKER:--as-needed LINKER:--gc-sections LINKER:--exclude-libs,ALL LINKER:--no-undefined)
endforeach()

add_fp8gemm_compiler_library(Fp8gemmCompilerCAPI OBJECT
  SOURCES Compiler.cpp Opt.cpp ParserFaults.cpp
  LINK_LIBS Fp8gemmHost MLIRLinalgTransformOps MLIROptLib MLIRTransformDialectTransforms)
target_link_libraries(fp8gemm PRIVATE Fp8gemmCompilerCAPI)

add_fp8gemm_compiler_library(Fp8gemmDialectCAPI
  SOURCES Dialect.cpp
  LINK_LIBS Fp8gemmHost MLIRCAPIIR)
