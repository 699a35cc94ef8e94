"""Which source file each function of a Debian kernel came from, according to that kernel's debug information."""

import bisect
import json
import re
import subprocess
import tempfile
from pathlib import Path

from demo.guest.kernels import Kernel

# The first match wins.
DIRECTORIES = [
    (r"fs/[^/]+$", "vfs"),
    (r"fs/(iomap|notify|quota|crypto|verity|netfs|exportfs|nls|nfs_common)/", "other"),
    (r"fs/overlayfs/", "overlay"),
    (r"fs/([^/]+)/", r"\1"),
    (r"block/", "block"),
    (r"mm/", "mm"),
    (r"kernel/sched/", "sched"),
    (r"net/ipv[46]/tcp", "tcp"),
    (r"net/ipv[46]/udp", "udp"),
    (r"net/sunrpc/", "sunrpc"),
    (r"net/", "net"),
]


def subsystem_of(source: str) -> str:
    for pattern, name in DIRECTORIES:
        if found := re.match(pattern, source):
            return found.expand(name)
    return "other"


def functions_in(binary: Path) -> list[tuple[int, str]]:
    """Addresses and names, in the order of the addresses."""
    lines = subprocess.check_output(["nm", "-n", "--defined-only", binary], text=True).splitlines()
    symbols = (line.split() for line in lines)
    return [(int(address, 16), name) for address, kind, name in symbols if kind in "tTW"]


def _source_ranges(vmlinux: Path) -> list[tuple[int, int, str]]:
    def dump(*options: str) -> str:
        return subprocess.check_output(["readelf", *options, vmlinux], text=True, stderr=subprocess.DEVNULL)

    sources = {}
    for unit in dump("--debug-dump=info", "--dwarf-depth=1").split("Compilation Unit @ offset ")[1:]:
        if name := re.search(r"DW_AT_name .*: (\S+)", unit):
            sources[int(unit.partition(":")[0], 16)] = re.sub(r"^.*/linux-[^/]+/", "", name[1])
    ranges = []
    for unit in dump("--debug-dump=aranges").split("Offset into .debug_info:")[1:]:
        source = sources.get(int(unit.split()[0], 16), "")
        for start, length in re.findall(r"(ffff[0-9a-f]{12}) ([0-9a-f]{16})", unit):
            ranges.append((int(start, 16), int(start, 16) + int(length, 16), source))
    return sorted(ranges)


def built_in_functions(kernel: Kernel) -> list[tuple[int, str, str]]:
    """Address, name and source file. The first call downloads a package of about 1 GB."""
    cached = kernel.directory / "sources.json"
    if not cached.exists():
        with tempfile.TemporaryDirectory(dir=kernel.directory) as scratch:
            subprocess.run(["apt-get", "-qq", "download", f"linux-image-{kernel.release}-dbg"], cwd=scratch, check=True)
            package = next(Path(scratch).glob("*.deb"))
            member = f"./usr/lib/debug/boot/vmlinux-{kernel.release}"
            with subprocess.Popen(
                ["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as archive:
                subprocess.run(["tar", "-x", "--occurrence", member], stdin=archive.stdout, cwd=scratch, check=True)
            ranges = _source_ranges(Path(scratch, member))
            starts = [start for start, _, _ in ranges]
            found = []
            for address, name in functions_in(Path(scratch, member)):
                start, end, source = ranges[bisect.bisect(starts, address) - 1]
                if start <= address < end and not name.startswith("__pfx_"):
                    found.append((address, name, source))
            Path(scratch, cached.name).write_text(json.dumps(found))
            Path(scratch, cached.name).rename(cached)
    return [(address, name, source) for address, name, source in json.loads(cached.read_text())]
