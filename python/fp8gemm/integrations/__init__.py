"""Each module puts the kernels under another project, and imports that project."""
