"""Executes a program: translates its kernels, lists each core's events, and applies them to bytes."""
