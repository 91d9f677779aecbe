import os
import sys
from pathlib import Path

import lit.formats

config = globals()["config"]
config.name = "xdsl-ascend"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
config.environment["PYTHONPATH"] = str(Path(__file__).with_name("startup"))
config.environment["OPENBLAS_NUM_THREADS"] = "1"
config.substitutions += [
    ("ROUNDTRIP_GENERIC", "xdsl-opt %s --print-op-generic | xdsl-opt | filecheck %s"),
    ("ROUNDTRIP", "xdsl-opt %s | xdsl-opt | filecheck %s"),
]
