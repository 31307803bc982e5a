from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the outside test data is not beside this checkout")
    return folder


def pytest_runtest_setup(item):
    if ("ros2" in item.name or "dds" in item.name.split("_")) and not find_spec("cyclonedds"):
        pytest.skip("needs the extra ros2")
