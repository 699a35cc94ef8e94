"""`inquest trace '*'`, which has the kernel patch all of its functions while another CPU runs them."""

import pytest

from lab.guest.qemu import Guest
from lab.guest.trace_rig import NFS_FILE, TRACING, TraceRig

pytestmark = pytest.mark.kernels()


class GuestOnOneThread(Guest):
    """With a thread for each CPU, QEMU may run a breakpoint that the kernel has removed, and the kernel panics."""

    accelerator = "tcg,thread=single"


@pytest.fixture(scope="module")
def guest(request):
    with GuestOnOneThread(request.param, cpus=2) as booted:
        yield booted


def test_every_safe_function_of_the_kernel_can_be_traced_at_once(guest):
    trace = TraceRig(guest).trace(f"'*' -- dd if={NFS_FILE} of=/dev/null bs=4k count=3 iflag=direct")

    assert trace.summary["probes"] > 0.9 * int(guest.check(f"wc -l <{TRACING}/available_filter_functions"))
    assert trace.calls("nfs_file_read") == 3
    assert "WARNING" not in guest.check("dmesg")
