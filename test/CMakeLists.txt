enable_testing()
add_subdirectory(Runtime)
