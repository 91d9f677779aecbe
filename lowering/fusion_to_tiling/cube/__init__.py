"""The cube's instructions, which `matmul` and `attention` build on, and the groups placed on the cube by hand."""
