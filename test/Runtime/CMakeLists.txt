find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
include(GoogleTest)

# In a folder of its own, so that nothing takes it for the driver by accident.
add_library(MockCuda SHARED MockCuda.cpp)
target_include_directories(MockCuda PUBLIC ${PROJECT_SOURCE_DIR}/lib/Runtime)
set_target_properties(MockCuda PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)

# Linking the mock loads it, and then dlopen("libcuda.so.1") finds it first.
add_executable(RuntimeTests
  ArgumentsTest.cpp
  ArtifactTest.cpp
  ChipTest.cpp
  DeviceTest.cpp
  ExpressionTest.cpp
  Fixture.cpp
  GroupsTest.cpp
  HostTest.cpp
  IntermediatesTest.cpp
  LaunchTest.cpp
  StreamTest.cpp)
target_link_libraries(RuntimeTests PRIVATE
  Fp8gemmRuntimeCAPI Fp8gemmToolSupport MockCuda
  GTest::gmock_main nlohmann_json::nlohmann_json)
target_precompile_headers(RuntimeTests PRIVATE <gmock/gmock.h> <nlohmann/json.hpp>)
target_compile_options(RuntimeTests PRIVATE -O0)
# An RPATH wins over an LD_LIBRARY_PATH that leads to a real driver.
target_link_options(RuntimeTests PRIVATE LINKER:--disable-new-dtags)
set_target_properties(RuntimeTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
gtest_discover_tests(RuntimeTests TEST_PREFIX Runtime. DISCOVERY_MODE PRE_TEST)

# Where a toolkit happens to be, hold our declarations against its header.
find_package(CUDAToolkit 12.0 QUIET)
if(CUDAToolkit_FOUND)
  add_library(CudaAbiTest OBJECT CudaAbiTest.cpp)
  target_include_directories(CudaAbiTest PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
  target_include_directories(CudaAbiTest SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
