"""Runs a script in the guest, and reads the stores and the times that it left. Queries run on the host, for speed."""

import math
import subprocess
from pathlib import Path

from demo.binary import inquest_binary
from demo.guest.qemu import Guest


class Recording:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def text(self, name: str) -> str:
        return (self.directory / name).read_text(errors="replace")

    def time(self, mark: str) -> float:
        return float(dict(line.split() for line in self.text("marks").splitlines())[mark])

    def within(self, first: str, last: str, after_s: int = 0) -> list[str]:
        """The options for the whole seconds between two marks."""
        return ["--since", str(math.ceil(self.time(first) - 0.1) + after_s), "--until", str(int(self.time(last)))]

    def around(self, first: str, last: str) -> list[str]:
        """The options for every second that anything between two marks may be counted in."""
        return ["--since", str(int(self.time(first))), "--until", str(int(self.time(last)) + 2)]

    def output(self, command: str, *options: str, store: str = "agent") -> str:
        whole = [] if "--since" in options else self.around("begin", "end")
        line = [inquest_binary(), command, "--data", str(self.directory / store), *whole, *options]
        return subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout


def run_script(guest: Guest, name: str, script: str, timeout: float = 3000, steps: str = "/.guest/steps.sh") -> Path:
    """Runs the script, which stops at its first failure, between the marks `begin` and `end`. Returns its results."""
    (guest.work / f"{name}.sh").write_text(f"mark begin\n{script}\nmark end; finish {name}\n")
    guest.check(f'source {steps}; cd /tmp; cp "$WORK/{name}.sh" .; source ./{name}.sh', timeout)
    return guest.work / name
