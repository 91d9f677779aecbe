"""The cube's instructions and operands, which `matmul` and `attention` build on, and groups placed on it by hand."""
