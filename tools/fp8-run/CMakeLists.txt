find_package(Threads REQUIRED)

# Data, reference and check, apart from the tool so that they have unit tests.
# From the runtime they take the artifact's parser and the rules for groups.
add_library(Fp8gemmWorkload STATIC
  Check.cpp
  Compare.cpp
  Epilogue.cpp
  FloatFormat.cpp
  Generate.cpp
  HostTensor.cpp
  InputFiles.cpp
  Npy.cpp
  QuantizeWorkload.cpp
  Reference.cpp
  Routing.cpp
  ScalarOps.cpp
  Sizes.cpp
  Workload.cpp)
target_link_libraries(Fp8gemmWorkload PUBLIC Fp8gemmToolSupport Fp8gemmRuntime Threads::Threads)

add_executable(fp8-run fp8-run.cpp Options.cpp Report.cpp Runner.cpp)
target_link_libraries(fp8-run PRIVATE Fp8gemmWorkload fp8gemm)
