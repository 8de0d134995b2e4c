find_package(CLI11 2.1 REQUIRED)

add_library(Fp8gemmToolSupport STATIC Files.cpp)
target_include_directories(Fp8gemmToolSupport PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(Fp8gemmToolSupport PUBLIC CLI11::CLI11)
