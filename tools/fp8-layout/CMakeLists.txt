add_executable(fp8-layout Access.cpp Render.cpp Tile.cpp Views.cpp fp8-layout.cpp)
target_link_libraries(fp8-layout PRIVATE Fp8gemmToolSupport fp8gemm)
