import pytest


@pytest.fixture(scope="module", autouse=True)
def _forked_workers(forked_smoke_workers):
    """Tests that pass `--python` or run `python -m PACKAGE.selftest` start real interpreters."""
