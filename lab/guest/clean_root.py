"""A minimal Debian with no compiler and no checkout, to install a package into. Needs root and apt's mirror."""

import fcntl
import shutil
import subprocess
from pathlib import Path

from demo.guest.kernels import cache_directory

CODENAMES = {11: "bullseye", 13: "trixie"}

# pivot_root and not chroot: a process that joins a mount namespace gets that namespace's root.
_ENTER = """
mount --bind "$0" "$0"
cd "$0"
for directory in proc sys dev; do mount --rbind "/$directory" "$directory"; done
pivot_root . mnt
umount -l /mnt
exec env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive bash -ec "$1"
"""

# For the guest of demo/guest/qemu.py: starts systemd as the first process of a writable copy of the root in $1.
BOOT = """
modprobe overlay
mkdir -p /tmp/system/{upper,work,root}
cd /tmp/system
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" system root
cd root
for directory in sys dev; do mount --rbind "/$directory" "$directory"; done
unshare --fork --pid --mount sh -ec 'mount -t proc proc proc; pivot_root . mnt; umount -l /mnt
    exec env -i container=other /lib/systemd/systemd --unit=multi-user.target' >/tmp/system/log 2>&1 &
until pgrep -x systemd >/tmp/system/pid; do sleep 1; done
"""


def _base(release: int) -> Path:
    base = cache_directory() / f"debian-{release}-base"
    with open(base.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not base.exists():
            partial = base.with_suffix(".partial")
            subprocess.run(["rm", "-rf", "--one-file-system", partial], check=True)
            subprocess.run(["unshare", "--mount", "debootstrap", "--variant=minbase", "--include=systemd,dbus",
                            CODENAMES[release], partial], check=True, stdout=subprocess.DEVNULL)
            partial.rename(base)
    return base


class CleanRoot:
    """A fresh copy in `directory`. Its mounts exist only while a command runs, and only for that command."""

    def __init__(self, release: int, directory: Path) -> None:
        self.directory = directory
        subprocess.run(["cp", "-a", _base(release), directory], check=True)
        for name in ("hosts", "resolv.conf"):
            shutil.copy(f"/etc/{name}", directory / "etc")

    def run(self, script: str, timeout: float = 800) -> str:
        done = subprocess.run(["unshare", "--mount", "sh", "-ec", _ENTER, self.directory, script], timeout=timeout,
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"exit status {done.returncode}: {script}\n{done.stdout[-3000:]}\n{done.stderr}")
        return done.stdout

    def install(self, *packages: str) -> None:
        """Starts none of their services. The option --install-recommends may stand among them."""
        policy = self.directory / "usr/sbin/policy-rc.d"
        policy.write_text("#!/bin/sh\nexit 101\n")
        policy.chmod(0o755)
        self.run("apt-get -qq update; apt-get -qq -o Dpkg::Options::=--force-unsafe-io install "
                 f"--no-install-recommends {' '.join(packages)}")
        policy.unlink()
