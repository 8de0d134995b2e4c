# The runtime needs neither LLVM nor a CUDA toolkit.
find_package(nlohmann_json 3.9 REQUIRED)

add_library(Fp8gemmRuntime STATIC
  Arguments.cpp
  Artifact.cpp
  CudaContext.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  CudaKernels.cpp
  CudaStreams.cpp
  CudaWorkspaces.cpp
  Expression.cpp
  Groups.cpp
  Intermediates.cpp
  JsonField.cpp
  KernelSignature.cpp
  Parameters.cpp
  ParseExpression.cpp
  ParseProblem.cpp
  Program.cpp
  TensorMaps.cpp)
target_link_libraries(Fp8gemmRuntime PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
