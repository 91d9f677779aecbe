"""The fault checks."""
