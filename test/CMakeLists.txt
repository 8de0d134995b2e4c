enable_testing()
add_subdirectory(Emulator)
add_subdirectory(Runtime)
add_subdirectory(Tools)

find_program(FP8GEMM_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR})
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_custom_target(check-fp8gemm
  COMMAND ${FP8GEMM_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS fp8-opt fp8-compile fp8-fit fp8-layout fp8-run fp8gemm_runtime Fp8gemmDialectCAPI
    $<TARGET_NAME_IF_EXISTS:Fp8gemmPlugin>
  USES_TERMINAL)
add_custom_target(fp8gemm-docs
  COMMAND ${CMAKE_COMMAND} -E env
    "PATH=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}:${LLVM_TOOLS_BINARY_DIR}:$ENV{PATH}"
    ${PROJECT_SOURCE_DIR}/scripts/docs.py
  DEPENDS fp8-opt fp8-compile fp8-layout
  VERBATIM)
