enable_testing()
add_subdirectory(Emulator)
add_subdirectory(Runtime)
add_subdirectory(Tools)
