"""A pytest plugin that keeps a seeded sample of each parametrized test.

TEST_SAMPLE is JSON: `per_function` is how many to keep, and `only` has the values that a parameter
may take. It thins the parameters before pytest makes tests of them, since a suite may have 500,000.
"""

import json
import os
import random
from collections.abc import Generator

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> Generator[None, object, object]:
    result = yield
    sample = json.loads(os.environ["TEST_SAMPLE"])
    allowed = sample.get("only", {}).items()
    calls = [
        call
        for call in metafunc._calls
        if all(call.params[name] in values for name, values in allowed if name in call.params)
    ]
    count = min(len(calls), sample["per_function"])
    metafunc._calls = random.Random(metafunc.function.__name__).sample(calls, count)
    return result
