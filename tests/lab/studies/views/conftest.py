import pytest
from tests.lab.studies.views import examples


@pytest.fixture(scope="session")
def pipeline():
    return examples.pipeline()


@pytest.fixture(scope="session")
def odd():
    return examples.oddly_named()


@pytest.fixture(scope="session")
def wide():
    return examples.wide()


@pytest.fixture(scope="session")
def deep():
    return examples.deep()
