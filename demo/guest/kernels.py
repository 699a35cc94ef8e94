"""Fetches Debian's kernels for the guest, and keeps them unpacked in the user's cache."""

import fcntl
import lzma
import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from demo.error import LabError

SERIES = ("6.1", "6.12")
IS_ARM = platform.machine() == "aarch64"
XZ_MAGIC = b"\xfd7zXZ\x00"


@dataclass(frozen=True)
class Kernel:
    release: str
    directory: Path

    @property
    def image(self) -> Path:
        return self.directory / "image"

    @property
    def modules(self) -> Path:
        return self.directory / "modules"

    def load_order(self, names: list[str]) -> list[Path]:
        """The files of these modules, each after those that it needs. Built-in ones have none."""
        order: list[Path] = []
        for line in (self.modules / "modules.dep").read_text().splitlines():
            module, _, needs = line.partition(":")
            if Path(module).stem in names:
                order += [self.modules / path for path in [*reversed(needs.split()), module]]
        return list(dict.fromkeys(order))


def cache_directory() -> Path:
    directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "inquest"
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise LabError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def current_release(series: str) -> str:
    """Debian renames the package with every update; its metapackage points at today's."""
    architecture = "arm64" if IS_ARM else "amd64"
    metapackage = f"linux-image-{architecture}" if series == "6.1" else f"linux-image-{series}-{architecture}"
    found = re.search(rf"Depends: linux-image-({re.escape(series)}\.\S+)", _output("apt-cache", "depends", metapackage))
    if not found:
        raise LabError(f"apt knows no Linux {series}: run apt-get update, with Debian 12's security archive")
    return found[1]


def _unpack(release: str, directory: Path) -> None:
    """Decompresses everything here, once: the emulated CPU would take seconds at every boot."""
    scratch = directory.with_name(directory.name + ".partial")
    shutil.rmtree(scratch, ignore_errors=True)
    tree = scratch / "tree"
    tree.mkdir(parents=True)
    _output("apt-get", "download", f"linux-image-{release}-unsigned", cwd=scratch)
    package = next(scratch.glob("*.deb"))
    _output("dpkg", "-x", package, tree)
    package.unlink()

    if not (tree / "lib").exists():
        (tree / "lib").symlink_to("usr/lib")
    modules = tree / "lib/modules" / release
    _output("find", modules, "-name", "*.ko.xz", "-exec", "xz", "-d", "{}", "+")
    _output("/usr/sbin/depmod", "-b", tree, release)
    modules.rename(scratch / "modules")

    image = (tree / f"boot/vmlinuz-{release}").read_bytes()
    if not IS_ARM:
        if XZ_MAGIC in image[:0x10000]:
            image = lzma.LZMADecompressor().decompress(image[image.index(XZ_MAGIC):])
        else:
            # zstd complains about what follows the frame, after it has written all of it.
            frame = image[image.index(b"\x28\xb5\x2f\xfd"):]
            image = subprocess.run(["zstd", "-dc"], input=frame, capture_output=True, check=False).stdout
        if not image.startswith(b"\x7fELF"):
            raise LabError(f"cannot unpack vmlinuz-{release}")
    (scratch / "image").write_bytes(image)
    (tree / f"boot/config-{release}").rename(scratch / "config")
    shutil.rmtree(tree)
    scratch.rename(directory)


def fetch(series: str) -> Kernel:
    if series not in SERIES:
        raise LabError(f"no kernel {series}: choose one of {', '.join(SERIES)}")
    with open(cache_directory() / f"linux-{series}.lock", "a+", encoding="ascii") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Asking apt takes a second, so the lock file remembers the answer until apt's lists change.
        lists = str(Path("/var/lib/apt/lists").stat().st_mtime_ns)
        lock.seek(0)
        asked_at, _, release = lock.read().partition(" ")
        if asked_at != lists:
            release = current_release(series)
            lock.truncate(0)
            lock.write(f"{lists} {release}")
        directory = cache_directory() / f"linux-{release}"
        if not directory.exists():
            print(f"fetching Linux {release} into {directory}", file=sys.stderr, flush=True)
            _unpack(release, directory)
    return Kernel(release, directory)
