"""A running agent or hub: its log, its store and its end."""

import json
import re
import signal
import subprocess
from pathlib import Path
from typing import Any

from demo.binary import inquest_binary
from demo.error import LabError
from demo.wait import wait_for


class Daemon:
    def __init__(self, process: "subprocess.Popen[str]", log: Path, where: list[str], data: Path) -> None:
        self.process, self.data = process, data
        self._log, self._where = log, where

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def url(self) -> str:
        """Where it said that it listens."""
        return str(re.findall(r"(?m)^ready: .*?(https?://[^\s,]+)", self.log())[0])

    def wait_until_ready(self) -> None:
        self._wait_for_line("^ready: ")

    def wait_for_log(self, text: str) -> None:
        self._wait_for_line(re.escape(text))

    def stop(self) -> None:
        """Sends SIGTERM, and expects a clean end."""
        self.process.send_signal(signal.SIGTERM)
        if self.process.wait(120) != 0:
            raise LabError(f"exit status {self.process.returncode} after SIGTERM:\n{self.log()}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def ask(self, *arguments: object) -> str:
        """What a query command prints about this daemon's store."""
        argv = [inquest_binary(), *map(str, arguments), *self._where]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=120, check=False)
        if done.returncode != 0:
            raise LabError(f"exit status {done.returncode}: {argv}\n{done.stderr}")
        return done.stdout

    def query(self, *arguments: object) -> Any:
        return json.loads(self.ask(*arguments, "--json"))

    def _wait_for_line(self, pattern: str) -> None:
        def logged() -> bool:
            return re.search(f"(?m){pattern}.*\n", self.log()) is not None

        wait_for(lambda: self.process.poll() is not None or logged(), f"'{pattern}' in {self._log}", 400)
        if not logged() or self.process.returncode:
            raise LabError(f"exit status {self.process.returncode} while waiting for '{pattern}':\n{self.log()}")
