# Finds MLIR 22.
