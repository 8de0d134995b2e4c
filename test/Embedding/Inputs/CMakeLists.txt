cmake_minimum_required(VERSION 3.24)
project(use_dialect LANGUAGES C CXX)

find_package(Fp8gemm REQUIRED COMPONENTS Compiler)
add_executable(use-dialect use-dialect.c)
target_link_libraries(use-dialect PRIVATE Fp8gemm::DialectCAPI)

add_executable(headers-0.1 headers-0.1.cpp)
target_link_libraries(headers-0.1 PRIVATE Fp8gemm::Transforms)
