"""Builds the guest's root: busybox, the modules that reach the host's directories, and a small writable /etc."""

import stat
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from demo.error import LabError
from demo.guest.kernels import Kernel

BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]

# What the host's programs need of its /etc. Its accounts and its secrets stay outside.
HOST_FILES = ["ld.so.cache", "netconfig", "services", "protocols", "rpc", "mke2fs.conf", "os-release"]
OWN_FILES = {
    "passwd": "root:x:0:0:root:/root:/bin/bash\n"
    "_rpc:x:101:65534::/run/rpcbind:/usr/sbin/nologin\n"
    "statd:x:102:65534::/var/lib/nfs:/usr/sbin/nologin\n"
    "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n",
    "group": "root:x:0:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost guest\n::1 localhost\n",
    "nsswitch.conf": "".join(f"{name}: files\n" for name in "passwd group hosts services protocols rpc".split()),
    "fstab": "",
}


@dataclass(frozen=True)
class Share:
    """A directory of the host, and where the guest sees it."""

    host: Path
    guest: Path
    writable: bool = False


class _Archive:
    """The kernel's "newc" format. Writing it here needs no root, and no copy of the tree on disk."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._directories = {"."}

    def add(self, name: str, mode: int, content: bytes = b"") -> None:
        self.directory(str(Path(name).parent))
        path = name.encode() + b"\0"
        fields = [len(self.data), mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(path), 0]
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + path, content):
            self.data += part + b"\0" * (-len(part) % 4)

    def directory(self, name: str, mode: int = 0o755) -> None:
        if name not in self._directories:
            self._directories.add(name)
            self.add(name, stat.S_IFDIR | mode)

    def file(self, name: str, content: bytes, mode: int = 0o644) -> None:
        self.add(name, stat.S_IFREG | mode, content)

    def link(self, name: str, target: str | Path) -> None:
        self.add(name, stat.S_IFLNK | 0o777, str(target).encode())


def _script(name: str) -> bytes:
    return resources.files("demo.guest").joinpath(name).read_bytes()


def _static_busybox() -> bytes:
    program = Path("/usr/bin/busybox").read_bytes()
    if b"/ld-linux" in program[:4096]:
        raise LabError("the guest needs a busybox without shared libraries: apt-get install busybox-static")
    return program


def build(kernel: Kernel, shares: list[Share]) -> bytes:
    archive = _Archive()
    archive.file("busybox", _static_busybox(), 0o755)
    archive.file("init", _script("init.sh"), 0o755)
    for name in ("nfs_server.sh", "steps.sh"):
        archive.file(f"tree/.guest/{name}", _script(name))
    for number, module in enumerate(kernel.load_order(BOOT_MODULES)):
        archive.file(f"modules/{number:02}-{module.name}", module.read_bytes())

    for name in ("root", "mnt", "srv", "var/lib/nfs", "var/log"):
        archive.directory(f"tree/{name}")
    archive.directory("tree/var/tmp", 0o1777)
    archive.link("tree/var/run", "/run")
    for name in ("bin", "sbin", "lib64"):
        archive.link(f"tree/{name}", f"usr/{name}")
    # /lib is a directory of links, not one link: /lib/modules needs a place outside the host's read-only /usr.
    for entry in Path("/usr/lib").iterdir():
        if entry.name != "modules":
            archive.link(f"tree/lib/{entry.name}", entry)

    archive.link("tree/etc/mtab", "/proc/self/mounts")
    for name, text in OWN_FILES.items():
        archive.file(f"tree/etc/{name}", text.encode())
    for name in HOST_FILES:
        if Path("/etc", name).exists():
            archive.file(f"tree/etc/{name}", Path("/etc", name).read_bytes())
    archive.file(f"tree/boot/config-{kernel.release}", (kernel.directory / "config").read_bytes())

    # Whatever the guest cannot change it may cache for good; what it can, the host must see at once.
    lines = [
        f"share{number} {'rw' if share.writable else 'ro,cache=loose'} {share.guest}\n"
        for number, share in enumerate(shares)
    ]
    archive.file("tree/.guest/shares", "".join(lines).encode())
    archive.add("TRAILER!!!", 0)
    return bytes(archive.data)
