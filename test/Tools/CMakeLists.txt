# The tools' own tests are the lit files here. Their parts have unit tests.
find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(ToolTests
  Unit/CheckTest.cpp
  Unit/EpilogueTest.cpp
  Unit/FloatFormatTest.cpp
  Unit/FusedCheckTest.cpp
  Unit/LayerCheckTest.cpp
  Unit/NpyTest.cpp
  Unit/RoutingTest.cpp)
target_link_libraries(ToolTests PRIVATE Fp8gemmWorkload GTest::gmock_main)
target_compile_options(ToolTests PRIVATE -O0)
set_target_properties(ToolTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
gtest_discover_tests(ToolTests TEST_PREFIX Tools. DISCOVERY_MODE PRE_TEST)

# The lit files run the tools on the mock driver too. Their target comes later.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies check-fp8gemm MockCuda)
