# Any finding ends the program, so that a test cannot pass over one.

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -O1 -g1 -fno-omit-frame-pointer)

# With a shared runtime, the stock mlir-opt can preload it and then load the plugin.
set(FP8GEMM_SANITIZER_LINK_OPTIONS ${sanitizers})
set(runtime libasan.so)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  set(runtime libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
  list(APPEND FP8GEMM_SANITIZER_LINK_OPTIONS -shared-libasan)
endif()
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${runtime}
  OUTPUT_VARIABLE FP8GEMM_SANITIZER_RUNTIME OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET FP8GEMM_SANITIZER_RUNTIME PARENT_PATH folder)
list(APPEND FP8GEMM_SANITIZER_LINK_OPTIONS -Wl,-rpath,${folder})
add_link_options(${FP8GEMM_SANITIZER_LINK_OPTIONS})

# A wrong cast or index inside MLIR's own allocations is invisible to the sanitizers. The
# assertions in its headers catch those, even where its libraries were built without any.
add_compile_options(-UNDEBUG)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
