# A small compiler that embeds fp8gemm, and a program made with it.
cmake_minimum_required(VERSION 3.24)
project(embedding LANGUAGES C CXX)

find_package(Fp8gemm REQUIRED COMPONENTS Compiler)
find_program(LLC llc HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

add_executable(example-compiler Compiler.cpp)
target_link_libraries(example-compiler PRIVATE
  Fp8gemm::Host
  MLIRAffineToStandard
  MLIRBuiltinToLLVMIRTranslation
  MLIRFuncInlinerExtension
  MLIRFuncToLLVM)

# Compiles mlp.mlir into NAME.o. Further arguments go to the compiler.
function(compile_mlp name)
  add_custom_command(OUTPUT ${name}.o
    COMMAND example-compiler ${CMAKE_CURRENT_SOURCE_DIR}/mlp.mlir ${ARGN} > ${name}.ll
    COMMAND ${LLC} -O2 --relocation-model=pic --filetype=obj ${name}.ll -o ${name}.o
    DEPENDS example-compiler mlp.mlir)
endfunction()
compile_mlp(mlp)
compile_mlp(reference --reference)

# The program needs neither MLIR nor LLVM.
add_executable(run-mlp main.c mlp.o reference.o)
target_link_libraries(run-mlp PRIVATE Fp8gemm::Runtime m)
