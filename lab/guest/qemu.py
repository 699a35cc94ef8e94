"""The demo's guest, which also sees this repository read-only, starts its commands there and saves its logs."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from demo.guest import qemu
from lab import failure_logs
from lab.paths import REPOSITORY


class Guest(qemu.Guest):
    working_directory = REPOSITORY

    def __init__(self, kernel: str = "6.12", cpus: int = 1, icount: bool = False, memory_mb: int = 1536,
                 work: Path | None = None, read_only: Sequence[Path] = ()) -> None:
        super().__init__(kernel, cpus, icount, memory_mb, work, [REPOSITORY, *read_only])

    def __enter__(self) -> "Guest":
        super().__enter__()
        self._cleanup.enter_context(failure_logs.watching(self._directory))
        return self

    def stream(self, command: str) -> int:
        """Like `run`, but passes the output on as it comes."""
        job = self._start(command)
        out_path, err_path = self._outputs(job)
        with open(out_path, "rb") as stdout, open(err_path, "rb") as stderr:
            while True:
                status = self._await(job, 0.2)
                for source, sink in ((stdout, sys.stdout.buffer), (stderr, sys.stderr.buffer)):
                    shutil.copyfileobj(source, sink)
                    sink.flush()
                if status is not None:
                    return status
