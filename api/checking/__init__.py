"""Compares what a program gives before and after a change."""
