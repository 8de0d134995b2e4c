add_fp8gemm_compiler_library(Fp8gemmFit OBJECT
  SOURCES Fit.cpp Timings.cpp fp8-fit.cpp
  LINK_LIBS Fp8gemmSchedule MLIRMathDialect MLIRParser MLIRTensorDialect)
add_executable(fp8-fit)
target_link_libraries(fp8-fit PRIVATE Fp8gemmFit)
target_link_options(fp8-fit PRIVATE LINKER:--as-needed LINKER:--gc-sections)
