"""Tensors and other output on disk."""
