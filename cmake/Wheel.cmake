# The native files of the Python package: the install component `wheel`.

set(FP8GEMM_WHEEL_TOOLS fp8-compile fp8-layout fp8-opt fp8-run)
foreach(target fp8gemm fp8gemm_runtime ${FP8GEMM_WHEEL_TOOLS})
  make_self_contained(${target})
endforeach()
set_target_properties(${FP8GEMM_WHEEL_TOOLS} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

# Only the C API is exported, so that the process's own C++ library never mixes with ours. The
# build's id is part of the disk cache's key.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: fp8gemm*; local: *; };\n")
foreach(target fp8gemm fp8gemm_runtime)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map LINKER:--build-id=sha1)
endforeach()

add_custom_target(wheel-files DEPENDS fp8gemm fp8gemm_replay fp8gemm_runtime ${FP8GEMM_WHEEL_TOOLS})
set(component COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS fp8gemm fp8gemm_replay fp8gemm_runtime DESTINATION fp8gemm/lib ${component})
install(TARGETS ${FP8GEMM_WHEEL_TOOLS} DESTINATION fp8gemm/bin ${component})
install(DIRECTORY include/fp8gemm-c DESTINATION fp8gemm/include ${component})

# The notices of what is linked in, where Debian keeps them.
foreach(package libcli11-dev libmlir-22-dev libzstd-dev nlohmann-json3-dev zlib1g-dev)
  install(FILES /usr/share/doc/${package}/copyright
    DESTINATION fp8gemm/licenses RENAME ${package}.txt OPTIONAL ${component})
endforeach()
