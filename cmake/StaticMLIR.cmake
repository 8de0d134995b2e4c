# Finds MLIR 22, and links it statically so that the library needs no LLVM at
# run time.

find_package(MLIR CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT MLIR_FOUND)
  message(FATAL_ERROR "fp8gemm needs MLIR 22. In a checkout, `make dependencies` installs or lists "
    "all that the build needs. If MLIR 22 is installed, set MLIR_DIR to its lib/cmake/mlir.")
endif()
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "fp8gemm needs MLIR 22, but ${MLIR_DIR} has ${LLVM_VERSION}. "
    "Set MLIR_DIR to the lib/cmake/mlir folder of MLIR 22.")
endif()

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

# Distributions make MLIR's archives depend on the shared LLVM, which holds
# every backend. Name the archives that are needed instead.
llvm_map_components_to_libnames(FP8GEMM_LLVM_LIBS
  BitReader BitWriter Core FrontendOpenMP IRReader Passes Support
  NVPTXCodeGen NVPTXDesc NVPTXInfo)
foreach(target IN LISTS MLIR_EXPORTED_TARGETS)
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  if(libraries AND "LLVM" IN_LIST libraries)
    list(REMOVE_ITEM libraries LLVM)
    set_target_properties(${target} PROPERTIES
      INTERFACE_LINK_LIBRARIES "${libraries};${FP8GEMM_LLVM_LIBS}")
  endif()
endforeach()

# Adds a library of the compiler. All share one precompiled header of MLIR,
# unless they name another.
function(add_fp8gemm_compiler_library name)
  cmake_parse_arguments(ARG "OBJECT" "PRECOMPILE;PRECOMPILED_BY" "SOURCES;LINK_LIBS" ${ARGN})
  if(ARG_OBJECT)
    add_library(${name} OBJECT ${ARG_SOURCES})
  else()
    add_library(${name} STATIC ${ARG_SOURCES})
  endif()
  add_dependencies(${name} Fp8gemmIncGen)
  target_include_directories(${name} SYSTEM PRIVATE
    ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_compile_options(${name} PRIVATE -fno-exceptions)
  if(NOT LLVM_ENABLE_RTTI)
    target_compile_options(${name} PRIVATE -fno-rtti)
  endif()
  target_link_libraries(${name} PUBLIC ${ARG_LINK_LIBS})

  if(ARG_PRECOMPILE)
    target_precompile_headers(${name} PRIVATE ${ARG_PRECOMPILE})
  elseif(ARG_PRECOMPILED_BY)
    target_precompile_headers(${name} REUSE_FROM ${ARG_PRECOMPILED_BY})
  else()
    target_precompile_headers(${name} REUSE_FROM Fp8gemmSupport)
  endif()
endfunction()
