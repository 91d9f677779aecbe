"""Makes Python's cycle collector run less often. IR is full of cycles, and it took a twelfth of the tests' time."""

import gc


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(200_000)
