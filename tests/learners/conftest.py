from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture
def refused(csi):
    def call(*arguments):
        result = csi(*arguments)
        assert (result.status, result.err.count("\n")) == (2, 1), result.err
        return result.err

    return call
