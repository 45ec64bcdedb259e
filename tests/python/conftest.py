import pytest
from python_inputs import write_manifest


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("clips"))


@pytest.fixture(scope="session")
def other_manifest(tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("others"), rows=10, first=100)
