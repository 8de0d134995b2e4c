# A plugin must share its host's MLIR. So it takes our archives as plain files,
# without the static MLIR that their targets bring.

if(NOT TARGET MLIR OR NOT TARGET LLVM)
  message(STATUS "This MLIR has no shared library, so the plugin is not built")
  return()
endif()

add_library(Fp8gemmPlugin MODULE Plugin.cpp)
target_include_directories(Fp8gemmPlugin SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_definitions(Fp8gemmPlugin PRIVATE FP8GEMM_VERSION="${PROJECT_VERSION}")
target_compile_options(Fp8gemmPlugin PRIVATE -fno-exceptions -fno-rtti)
add_dependencies(Fp8gemmPlugin Fp8gemmHost)
foreach(part Host Target Pipelines TransformOps Linalg Conversion Transforms Schedule
    ExternalModels Dialect Support)
  target_link_libraries(Fp8gemmPlugin PRIVATE $<TARGET_FILE:Fp8gemm${part}>)
endforeach()
target_link_libraries(Fp8gemmPlugin PRIVATE $<TARGET_FILE:MLIR> LLVM)
target_link_options(Fp8gemmPlugin PRIVATE LINKER:--gc-sections LINKER:--no-undefined)
set_target_properties(Fp8gemmPlugin PROPERTIES PREFIX "")
