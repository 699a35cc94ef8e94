"""A wall clock that a test sets, for the processes that it starts and for nothing else."""

import os
import sysconfig
from unittest.mock import patch

from demo.netns.daemon import Daemon
from demo.netns.hosts import Host

FAKETIME = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/faketime/libfaketimeMT.so.1"


def clock_behind(seconds: int) -> list[str]:
    """What to put before a command, to set its wall clock back."""
    return ["env", f"LD_PRELOAD={FAKETIME}", f"FAKETIME=-{seconds}", "DONT_FAKE_MONOTONIC=1"] if seconds else []


class Clock:
    def __init__(self, host: Host, ahead: int) -> None:
        self.host = host
        self.set(ahead)

    def set(self, ahead: int) -> None:
        self.file = self.host.lab.write("clock.next", f"{ahead:+}").replace(self.host.lab.directory / "clock")

    def start_agent(self) -> Daemon:
        with patch.dict(os.environ, LD_PRELOAD=FAKETIME, FAKETIME_TIMESTAMP_FILE=str(self.file), FAKETIME_NO_CACHE="1",
                        DONT_FAKE_MONOTONIC="1", FAKETIME_FORCE_MONOTONIC_FIX="0"):
            return self.host.start_agent()
