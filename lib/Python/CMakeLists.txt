# Uses only Python's stable ABI, so one binary serves every version from 3.10 on.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(fp8gemm_replay MODULE Replay.cpp)
target_include_directories(fp8gemm_replay SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_compile_definitions(fp8gemm_replay PRIVATE Py_LIMITED_API=0x030A0000)
target_compile_options(fp8gemm_replay PRIVATE -fno-exceptions)
target_link_options(fp8gemm_replay PRIVATE LINKER:--as-needed)
set_target_properties(fp8gemm_replay PROPERTIES PREFIX "" SUFFIX .abi3.so)
