"""The binary of an earlier release, built from git's history."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from demo.guest.kernels import cache_directory
from lab.paths import REPOSITORY


def release_binary(commit: str) -> Path:
    """$INQUEST_RELEASE, if that is set. The first call for a commit takes minutes."""
    if given := os.environ.get("INQUEST_RELEASE"):
        return Path(given).resolve()
    binary = cache_directory() / f"release-{commit}" / "inquest"
    binary.parent.mkdir(parents=True, exist_ok=True)
    with open(binary.with_name("lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not binary.exists():
            _build(commit, binary)
    return binary


def _build(commit: str, binary: Path) -> None:
    with tempfile.TemporaryDirectory(dir=binary.parent) as directory:
        # The tests run as root, in a checkout that may be another user's.
        git = ["git", "-c", f"safe.directory={REPOSITORY}", "-C", str(REPOSITORY)]
        archive = subprocess.run([*git, "archive", commit], stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
        for command in (["scripts/configure", "build", "-DCMAKE_BUILD_TYPE=None"], ["ninja", "-C", "build", "inquest"]):
            subprocess.run(command, cwd=directory, check=True)
        shutil.move(Path(directory, "build/inquest"), binary)
