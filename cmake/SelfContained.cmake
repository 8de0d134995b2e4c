# Makes binaries that need only glibc 2.34 and libgcc_s, so that they run on other machines and
# beside any other C++ library that a Python process has loaded.

include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ FP8GEMM_HAVE_STATIC_LIBSTDCXX)

add_library(Fp8gemmOlderGlibc OBJECT ${PROJECT_SOURCE_DIR}/lib/CAPI/OlderGlibc.c)

function(make_self_contained target)
  target_link_libraries(${target} PRIVATE Fp8gemmOlderGlibc)
  target_link_options(${target} PRIVATE LINKER:--gc-sections)
  # A private `operator new` would escape the sanitizers.
  if(FP8GEMM_HAVE_STATIC_LIBSTDCXX AND NOT FP8GEMM_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++)
  endif()
endfunction()

# LLVM names these shared libraries. Give it their archives, where the system has them.
function(prefer_archive target archive)
  find_library(FP8GEMM_${archive} ${archive})
  if(TARGET ${target} AND FP8GEMM_${archive})
    get_target_property(configurations ${target} IMPORTED_CONFIGURATIONS)
    list(TRANSFORM configurations PREPEND IMPORTED_LOCATION_)
    foreach(property IMPORTED_LOCATION ${configurations})
      set_property(TARGET ${target} PROPERTY ${property} ${FP8GEMM_${archive}})
    endforeach()
  endif()
endfunction()
prefer_archive(ZLIB::ZLIB libz.a)
prefer_archive(zstd::libzstd_shared libzstd.a)
