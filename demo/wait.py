"""Polling with a timeout."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from demo.error import LabError

Result = TypeVar("Result")


def wait_for(condition: Callable[[], Result | None], what: str, timeout: float = 120, every: float = 0.05) -> Result:
    """The first value of `condition` that is true."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"timed out after {timeout:g} s waiting for {what}")
        time.sleep(every)
    return value
