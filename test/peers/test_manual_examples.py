import manual
import pytest


@pytest.mark.parametrize("page", manual.pages_with_examples(), ids=lambda page: page.stem)
def test_examples_run(page, tmp_path):
    manual.run_examples(page, tmp_path)
