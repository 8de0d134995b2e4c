add_library(Fp8gemmEmulator STATIC
  Device.cpp
  Instructions/Barrier.cpp
  Instructions/Bits.cpp
  Instructions/BulkCopy.cpp
  Instructions/Compare.cpp
  Instructions/Control.cpp
  Instructions/Copy.cpp
  Instructions/Decoder.cpp
  Instructions/Float.cpp
  Instructions/Integer.cpp
  Instructions/MBarrier.cpp
  Instructions/MapEdit.cpp
  Instructions/Memory.cpp
  Instructions/Move.cpp
  Instructions/Statement.cpp
  Instructions/Symbols.cpp
  Instructions/WarpLevel.cpp
  Instructions/Wgmma.cpp
  Machine/AddressSpaces.cpp
  Machine/Block.cpp
  Machine/BulkTransfer.cpp
  Machine/Cluster.cpp
  Machine/Divergence.cpp
  Machine/Interrupt.cpp
  Machine/Launch.cpp
  Machine/Rendezvous.cpp
  Machine/SharedMemory.cpp
  Machine/TensorMap.cpp
  Machine/Warp.cpp
  Numerics/Floats.cpp
  Numerics/TensorCore.cpp
  PTX/Lexer.cpp
  PTX/Parser.cpp
)
target_include_directories(Fp8gemmEmulator PRIVATE .)
# Results must not depend on the host, and unoptimised it is too slow to test with.
target_compile_options(Fp8gemmEmulator PRIVATE -ffp-contract=off -O3)
