import os

import lit.formats

config = globals()["config"]
config.name = "pipeline-example"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.environment.update(os.environ)
