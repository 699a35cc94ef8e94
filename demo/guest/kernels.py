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

SERIES = ("5.10", "6.1", "6.12", "6.18", "newest")
# The others are Debian 12's own.
OTHER_SUITES = {"5.10": "bullseye", "6.18": "trixie-backports", "newest": "trixie-backports"}
IS_ARM = platform.machine() == "aarch64"
ARCHITECTURE = "arm64" if IS_ARM else "amd64"
XZ_MAGIC = b"\xfd7zXZ\x00"

# Most of a kernel's modules drive hardware that the guest does not have.
VIRTUAL_DRIVERS = {"base", "block", "char", "dax", "md", "net", "nvme", "scsi", "target", "vhost", "virtio"}
OTHER_HARDWARE = ["sound", "drivers/net/ethernet", "drivers/net/wireless"]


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

    def has_option(self, name: str) -> bool:
        """Whether it was built with CONFIG_NAME, also as a module."""
        return re.search(rf"(?m)^CONFIG_{name}=[ym]$", (self.directory / "config").read_text()) is not None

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


def _directory_of(release: str) -> Path:
    return cache_directory() / f"linux-{release}"


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise LabError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def _apt_options(series: str) -> list[str]:
    """Another suite is read from the machine's own mirror into a private list, which the machine's apt never sees."""
    if series not in OTHER_SUITES:
        return []
    mirrors = _output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise LabError("apt knows no mirror of Debian: run apt-get update")
    directory = cache_directory() / f"apt-{series}"
    (directory / "lists/partial").mkdir(parents=True, exist_ok=True)
    (directory / "sources.list").write_text(
        f"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {mirrors[0]} {OTHER_SUITES[series]} main\n")
    settings = {"Etc::sourcelist": directory / "sources.list", "Etc::sourceparts": "/dev/null",
                "State::lists": directory / "lists", "State::status": "/dev/null", "Cache": directory}
    options = [f"-oDir::{name}={value}" for name, value in settings.items()]
    _output("apt-get", *options, "update")
    return options


def _latest_release(series: str, apt_options: list[str]) -> str:
    """Debian renames the package with every update."""
    version = r"[0-9]+\.[0-9]+" if series == "newest" else re.escape(series)
    pattern = rf"^linux-image-({version}\.[0-9]+(-[0-9]+|\+deb[0-9]+)-{ARCHITECTURE})$"
    names = _output("apt-cache", *apt_options, "pkgnames", "linux-image-").split()
    releases = [found[1] for name in names if (found := re.match(pattern, name))]
    if not releases:
        raise LabError(f"apt knows no Linux {series}: run apt-get update, with Debian 12's security archive")
    return max(releases, key=lambda release: [int(number) for number in re.findall(r"\d+", release)])


def _extract_packages(release: str, apt_options: list[str], tree: Path) -> None:
    """From 6.19 on, the image's package is empty, and depends on one for each part."""
    image = f"linux-image-{release}"
    parts = re.findall(rf"Depends: (linux-\w+-{re.escape(release)})\n",
                       _output("apt-cache", *apt_options, "depends", image))
    _output("apt-get", *apt_options, "download", image, *parts, cwd=tree.parent)
    for package in tree.parent.glob("*.deb"):
        _output("dpkg", "-x", package, tree)
        package.unlink()


def _remove_hardware_drivers(modules: Path) -> None:
    drivers = [path for path in (modules / "kernel/drivers").iterdir() if path.name not in VIRTUAL_DRIVERS]
    for directory in drivers + [modules / "kernel" / name for name in OTHER_HARDWARE]:
        shutil.rmtree(directory)


def _unpack(release: str, apt_options: list[str], directory: Path) -> None:
    """Decompresses everything here, once: the emulated CPU would take seconds at every boot."""
    scratch = directory.with_name(directory.name + ".partial")
    shutil.rmtree(scratch, ignore_errors=True)
    tree = scratch / "tree"
    tree.mkdir(parents=True)
    _extract_packages(release, apt_options, tree)

    if not (tree / "lib").exists():
        (tree / "lib").symlink_to("usr/lib")
    modules = tree / "lib/modules" / release
    _remove_hardware_drivers(modules)
    _output("find", modules, "-name", "*.ko.xz", "-exec", "xz", "-d", "{}", "+")
    _output("/usr/sbin/depmod", "-b", tree, release)
    for name in ("vmlinuz", "config"):
        in_boot = tree / f"boot/{name}-{release}"
        (modules / name if (modules / name).exists() else in_boot).rename(scratch / name)
    modules.rename(scratch / "modules")

    image = (scratch / "vmlinuz").read_bytes()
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
    (scratch / "vmlinuz").unlink()
    shutil.rmtree(tree)
    scratch.rename(directory)


def fetch(series: str) -> Kernel:
    if series not in SERIES:
        raise LabError(f"no kernel {series}: choose one of {', '.join(SERIES)}")
    with open(cache_directory() / f"linux-{series}.lock", "a+", encoding="ascii") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Asking apt takes seconds, so the lock file remembers the answer until the machine's own lists change.
        lists = str(Path("/var/lib/apt/lists").stat().st_mtime_ns)
        lock.seek(0)
        asked_at, _, release = lock.read().partition(" ")
        if asked_at != lists or not _directory_of(release).exists():
            apt_options = _apt_options(series)
            release = _latest_release(series, apt_options)
            if not _directory_of(release).exists():
                print(f"fetching Linux {release} into {_directory_of(release)}", file=sys.stderr, flush=True)
                _unpack(release, apt_options, _directory_of(release))
            lock.truncate(0)
            lock.write(f"{lists} {release}")
    return Kernel(release, _directory_of(release))
