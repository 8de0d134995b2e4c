find_package(Threads REQUIRED)

# Check uses Reference, which uses Data. They are a library so that they have unit
# tests. From the runtime they take the artifact's parser and the rules for groups.
add_library(Fp8gemmWorkload STATIC
  Check/Check.cpp
  Check/CheckLayer.cpp
  Check/CheckQuantize.cpp
  Check/Compare.cpp
  Check/Judge.cpp
  Data/AnyFunction.cpp
  Data/FloatFormat.cpp
  Data/Generate.cpp
  Data/HostTensor.cpp
  Data/InputFiles.cpp
  Data/Layer.cpp
  Data/Npy.cpp
  Data/PackedWeights.cpp
  Data/Routing.cpp
  Data/Sizes.cpp
  Data/Workload.cpp
  Reference/Epilogue.cpp
  Reference/LayerReference.cpp
  Reference/Quantize.cpp
  Reference/Reference.cpp
  Reference/ScalarOps.cpp)
target_include_directories(Fp8gemmWorkload PUBLIC .)
target_link_libraries(Fp8gemmWorkload PUBLIC Fp8gemmToolSupport Fp8gemmRuntime Threads::Threads)

add_executable(fp8-run fp8-run.cpp Options.cpp Report.cpp Runner.cpp)
target_link_libraries(fp8-run PRIVATE Fp8gemmWorkload fp8gemm)
