"""Upstream MLIR in and out."""
