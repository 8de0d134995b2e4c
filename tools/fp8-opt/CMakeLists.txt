add_executable(fp8-opt Main.cpp)
target_link_libraries(fp8-opt PRIVATE fp8gemm)
