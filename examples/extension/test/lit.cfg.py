import os

import lit.formats

config = globals()["config"]
config.name = "ascend-activations"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.environment.update(os.environ)
