"""Entry points, kept lazy so that loading them costs nothing."""
