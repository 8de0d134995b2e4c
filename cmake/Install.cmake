# What `cmake --install` copies, and the package that find_package(Fp8gemm) reads.

include(CMakePackageConfigHelpers)
include(MovedHeaders)
set(package lib/cmake/Fp8gemm)

set_target_properties(fp8gemm PROPERTIES EXPORT_NAME Library)
set_target_properties(fp8gemm_runtime PROPERTIES EXPORT_NAME Runtime)
set(tools fp8-compile fp8-layout fp8-opt fp8-run)
set_target_properties(${tools} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS fp8gemm fp8gemm_runtime ${tools} EXPORT Fp8gemmTargets
  LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(EXPORT Fp8gemmTargets NAMESPACE Fp8gemm:: DESTINATION ${package})
install(DIRECTORY include/fp8gemm-c DESTINATION include)

# The compiler's parts are archives, so that they join the embedder's own MLIR.
foreach(part Support Dialect ExternalModels Schedule Transforms Conversion Linalg TransformOps
    Pipelines Target Host DialectCAPI Plugin)
  if(NOT TARGET Fp8gemm${part})
    continue()
  endif()
  set_target_properties(Fp8gemm${part} PROPERTIES EXPORT_NAME ${part})
  install(TARGETS Fp8gemm${part} EXPORT Fp8gemmCompilerTargets
    ARCHIVE DESTINATION lib LIBRARY DESTINATION lib INCLUDES DESTINATION include)
endforeach()
install(EXPORT Fp8gemmCompilerTargets NAMESPACE Fp8gemm:: DESTINATION ${package})
install(DIRECTORY include/fp8gemm ${PROJECT_BINARY_DIR}/include/fp8gemm DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td
  REGEX "/fp8gemm/(CMakeFiles|Emulator|Runtime)$" EXCLUDE)

configure_file(cmake/Fp8gemmConfig.cmake.in ${PROJECT_BINARY_DIR}/Fp8gemmConfig.cmake @ONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/Fp8gemmConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/Fp8gemmConfig.cmake ${PROJECT_BINARY_DIR}/Fp8gemmConfigVersion.cmake
  DESTINATION ${package})
