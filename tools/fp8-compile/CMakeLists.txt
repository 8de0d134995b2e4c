if(FP8GEMM_BUILD_COMPILER)
  add_executable(fp8-compile Cubin.cpp fp8-compile.cpp)
  target_link_libraries(fp8-compile PRIVATE Fp8gemmToolSupport fp8gemm)
endif()
