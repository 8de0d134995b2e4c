find_package(GTest REQUIRED)

add_executable(emulator-tests
  ArithmeticTest.cpp
  CopyTest.cpp
  DeviceTest.cpp
  Harness.cpp
  InterruptTest.cpp
  RefillTest.cpp
  RingTest.cpp
  SynchronizationTest.cpp
  WarpTest.cpp
  WgmmaTest.cpp
)
target_compile_definitions(emulator-tests PRIVATE
  FP8GEMM_TEST_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/Inputs")
# Optimising the tests themselves takes longer than running them.
target_compile_options(emulator-tests PRIVATE -O0)
target_link_libraries(emulator-tests PRIVATE Fp8gemmEmulator GTest::gtest_main)
add_test(NAME emulator-tests COMMAND emulator-tests)
