"""Python runs this first in each process of a lit test. Collecting cycles is a quarter of a short `xdsl-opt` run."""

import atexit
import gc

gc.disable()
atexit.register(gc.freeze)  # Python collects at exit even so, but not what is frozen
