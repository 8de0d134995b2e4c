# Uses ccache and lld where they are installed.

find_program(FP8GEMM_CCACHE ccache)
if(FP8GEMM_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # ccache handles a precompiled header only with these settings.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${FP8GEMM_CCACHE})
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  endif()
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld FP8GEMM_HAVE_LLD)
if(FP8GEMM_HAVE_LLD)
  add_link_options(-fuse-ld=lld)
endif()
