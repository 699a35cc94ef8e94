"""Guests for the tests of this directory. A boot is costly, so the tests of one file share it."""

import pytest

from demo.guest.kernels import SERIES
from lab.guest.qemu import Guest


@pytest.fixture(scope="module", params=SERIES)
def guest(request):
    """One boot for each kernel. A file may set GUEST_OPTIONS, such as {"cpus": 2}, and choose its kernels:

    pytestmark = pytest.mark.parametrize("guest", ["6.12", pytest.param("6.1", marks=pytest.mark.full)], indirect=True)
    """
    with Guest(request.param, **getattr(request.module, "GUEST_OPTIONS", {})) as booted:
        yield booted
