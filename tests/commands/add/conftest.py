import pytest

from helpers.adding import Adding


@pytest.fixture
def adding(tmp_path):
    return Adding(tmp_path)
