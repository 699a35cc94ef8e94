import os
import subprocess
from pathlib import Path

import pytest

from lab import failure_logs
from lab.paths import REPOSITORY

os.environ["INQUEST"] = str(Path(os.environ.get("INQUEST", REPOSITORY / "build" / "inquest")).resolve())
os.environ.setdefault("INQUEST_TEST_LOGS", str(REPOSITORY / "build" / "test-logs"))
pytest.register_assert_rewrite("tests.netns.traffic_bench")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run whole grids, soaks and every kernel")
    parser.addoption("--in-guest", action="store_true", help="this is the guest: run what needs the whole kernel")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Runs before -m selects."""
    def wanted(item):
        return ((config.getoption("--full") or not item.get_closest_marker("full"))
                and (config.getoption("--in-guest") or not item.get_closest_marker("guest_only")))

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)
    for item in items:
        if item.path.is_relative_to(REPOSITORY / "tests/vm"):
            item.add_marker("boots_guest")
    # Workers take files in this order. A long one that started last would leave the others idle.
    items.sort(key=lambda item: not item.get_closest_marker("long_file"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a missing part is a failure, never a skip: {report.longrepr}"
    if report.failed:
        failure_logs.save(item.nodeid)
        for log in sorted(failure_logs.destination(item.nodeid).glob("*/*.log")):
            report.sections.append((str(log), "\n".join(log.read_text(errors="replace").splitlines()[-10:])))


@pytest.fixture(scope="session")
def inquest():
    """Runs the binary under test to its end, and returns the finished process."""
    def run(*arguments, **options):
        return subprocess.run([os.environ["INQUEST"], *map(str, arguments)], capture_output=True, text=True,
                              timeout=120, check=False, **options)
    return run


@pytest.fixture(scope="session")
def public_data():
    directory = REPOSITORY.parent / "shared" / "data"
    assert directory.is_dir(), f"the public test data is not in {directory}"
    return directory
