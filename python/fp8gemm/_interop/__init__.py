"""Other libraries' tensors: their layouts, memory and streams."""
