"""PyTorch programs in."""
