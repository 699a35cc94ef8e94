"""Guests for the tests of this directory. A boot is costly, so the tests of one file share it.

A file, or a single test, names the kernels that it runs on by default. The others run under --full:

    pytestmark = pytest.mark.kernels("5.10", "newest")
    pytestmark = pytest.mark.kernels("6.1", full=NFS_SERIES)    # and never on 5.10
    pytestmark = pytest.mark.kernels()                          # only under --full
"""

import pytest

from demo.guest.kernels import SERIES
from lab.guest.qemu import Guest


def pytest_generate_tests(metafunc):
    if chosen := metafunc.definition.get_closest_marker("kernels"):
        wanted = {*chosen.args, *chosen.kwargs.get("full", SERIES)}
        # pytest boots again unless the parameter is the very same object.
        kernels = [SERIES[place] for place in sorted(map(SERIES.index, wanted))]
        metafunc.parametrize("guest", [pytest.param(one, marks=() if one in chosen.args else pytest.mark.full)
                                       for one in kernels], indirect=True, scope="module")


@pytest.fixture(scope="module")
def guest(request):
    """One boot for each kernel. A file may set GUEST_OPTIONS, such as {"cpus": 2}."""
    with Guest(request.param, **getattr(request.module, "GUEST_OPTIONS", {})) as booted:
        yield booted
