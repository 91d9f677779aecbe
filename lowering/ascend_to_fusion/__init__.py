"""`convert-ascend-to-fusion`: decides what is fused, and writes it as launches of groups."""
