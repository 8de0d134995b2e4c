add_subdirectory(Emulator)
add_subdirectory(Runtime)
add_subdirectory(CAPI)
