add_executable(fp8-compile CCode.cpp Cubin.cpp fp8-compile.cpp)
target_link_libraries(fp8-compile PRIVATE Fp8gemmToolSupport Fp8gemmRuntime fp8gemm)
