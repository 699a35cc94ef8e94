"""Saves the logs of a failed test's labs and guests, which remove their directories when they end."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PATTERNS = ("*.log", "*.errors", "*.toml", "*/log", "*/output", "*/*.log", "work/*/*.log", "jobs/*")

_watched: set[Path] = set()


def destination(test: str) -> Path | None:
    """Below $INQUEST_TEST_LOGS. Without that, nothing is saved."""
    root = os.environ.get("INQUEST_TEST_LOGS")
    return Path(root, re.sub(r"[^\w.-]+", "-", test)[-200:]) if root else None


def save(test: str) -> None:
    """Copies the logs of every lab and guest that is running."""
    if target := destination(test):
        for directory in list(_watched):
            for file in (file for pattern in PATTERNS for file in directory.glob(pattern)):
                copy = target / directory.name / file.relative_to(directory)
                # A process that still runs may remove its file.
                with suppress(OSError):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)


@contextmanager
def watching(directory: Path) -> Iterator[None]:
    """An exception that ends the lab would remove the directory before pytest reports it, so it saves the logs."""
    _watched.add(directory)
    try:
        yield
    except BaseException:
        save(os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0])
        raise
    finally:
        _watched.remove(directory)
