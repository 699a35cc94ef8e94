"""The demo's lab, with its logs saved if a test fails."""

from demo.netns import hosts
from lab import failure_logs


class Lab(hosts.Lab):
    def __enter__(self) -> "Lab":
        super().__enter__()
        self._cleanup.enter_context(failure_logs.watching(self.directory))
        return self
