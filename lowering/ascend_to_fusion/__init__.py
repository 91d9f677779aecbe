"""Turns a graph into groups: boxes of a result, each with an expression over strided reads of `gm`."""
