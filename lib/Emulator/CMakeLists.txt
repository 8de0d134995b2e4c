add_library(Fp8gemmEmulator STATIC
  Device.cpp
  TensorMap.cpp
)
