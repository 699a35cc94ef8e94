import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
os.environ["INQUEST"] = str(Path(os.environ.get("INQUEST", ROOT / "build" / "inquest")).resolve())
pytest.register_assert_rewrite("tests.netns.traffic_bench")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run whole grids, soaks and every kernel")
    parser.addoption("--in-guest", action="store_true", help="this is the guest: run what needs the whole kernel")


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        return ((config.getoption("--full") or not item.get_closest_marker("full"))
                and (config.getoption("--in-guest") or not item.get_closest_marker("guest_only")))

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


@pytest.fixture(scope="session")
def inquest():
    """Runs the binary under test to its end, and returns the finished process."""
    def run(*arguments, **options):
        return subprocess.run([os.environ["INQUEST"], *map(str, arguments)], capture_output=True, text=True,
                              timeout=120, check=False, **options)
    return run


@pytest.fixture(scope="session")
def public_data():
    directory = ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip(f"the public test data is not in {directory}")
    return directory
