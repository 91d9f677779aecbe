"""Attention in one mixed launch, a tile of scores at a time."""
