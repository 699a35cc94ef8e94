"""The few system calls that the namespace rig needs and Python 3.11 lacks."""

import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from demo.error import LabError

_CLONE_NEWNS, _CLONE_NEWNET = 0x00020000, 0x40000000
_MS_BIND, _MS_REC, _MS_SLAVE = 0x1000, 0x4000, 0x80000
_SIOCETHTOOL = 0x8946
# Turning checksums off also ends UDP segmentation, which has no request of its own.
_OFFLOAD_REQUESTS = {"tso": 0x1F, "gso": 0x24, "gro": 0x2C, "checksum": 0x17}

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> None:
    if getattr(_libc, name)(*arguments) != 0:
        raise LabError(f"{name} failed: {os.strerror(ctypes.get_errno())}")


def _unshared(flag: int, kind: str, prepare: Callable[[], None]) -> int:
    """A namespace that only the returned descriptor keeps alive, so that it cannot outlive this process."""
    def make() -> int:
        _call("unshare", flag)
        prepare()
        return os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


def new_network_namespace(prepare: Callable[[], None]) -> int:
    return _unshared(_CLONE_NEWNET, "net", prepare)


def new_mount_namespace(replacements: dict[Path, Path]) -> int:
    """Shows each value's file at its key."""
    def prepare() -> None:
        _call("mount", None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_SLAVE), None)
        for place, file in replacements.items():
            _call("mount", bytes(file), bytes(place), None, ctypes.c_ulong(_MS_BIND), None)

    return _unshared(_CLONE_NEWNS, "mnt", prepare)


@contextmanager
def in_network_namespace(descriptor: int) -> Iterator[None]:
    """Moves the calling thread alone. Sockets made meanwhile stay in that namespace."""
    with open("/proc/thread-self/ns/net", "rb") as home:
        _call("setns", descriptor, _CLONE_NEWNET)
        try:
            yield
        finally:
            _call("setns", home.fileno(), _CLONE_NEWNET)


def set_offloads(interface: str, **wanted: bool) -> None:
    """As `ethtool -K`, without starting a process."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for name, enabled in wanted.items():
            request = ctypes.create_string_buffer(struct.pack("II", _OFFLOAD_REQUESTS[name], enabled))
            fcntl.ioctl(handle, _SIOCETHTOOL, struct.pack("16sP16x", interface.encode(), ctypes.addressof(request)))


def cgroup_mount() -> Path:
    for line in Path("/proc/mounts").read_text().splitlines():
        _, place, kind, *_ = line.split()
        if kind == "cgroup2":
            return Path(place)
    raise LabError("cgroup v2 is not mounted")
