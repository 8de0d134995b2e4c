"""The native library: where it is, its C API, and its devices."""
