"""Runs a script against the guest's knfsd (nfs_rig.sh) and reads what it left: stores, times and outside truths.

The script has the steps of lab/guest/nfs_steps.sh. Queries run on the host afterwards, where they are quick.
"""

import json
import math
import re
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demo.guest.qemu import Guest, binary_under_test

SERVER = "10.9.2.1"
SERVER_IPV6 = "fd00:9::2"
SAME_OPERATION = {"READ_PLUS": "read", "READDIRPLUS": "readdir", "OPEN_NOATTR": "open", "FSSTAT": "statfs"}

Row = dict[str, Any]


@dataclass
class OperationCounts:
    ops: int = 0
    errors: int = 0
    total_ms: int = 0


class Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def text(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace")

    def time(self, mark: str) -> float:
        return float(dict(line.split() for line in self.text("marks").splitlines())[mark])

    def within(self, first: str, last: str, after_s: int = 0) -> list[str]:
        """The options for the whole seconds between two marks."""
        return ["--since", str(math.ceil(self.time(first) - 0.1) + after_s), "--until", str(int(self.time(last)))]

    def between(self, first: str, last: str) -> list[str]:
        """The options for exactly what happened between two marks, if `await_tick` came before each."""
        return ["--since", str(int(self.time(first))), "--until", str(int(self.time(last)))]

    def around(self, first: str, last: str) -> list[str]:
        """The options for every second that anything between two marks may be counted in."""
        return ["--since", str(int(self.time(first))), "--until", str(int(self.time(last)) + 2)]

    def output(self, command: str, *options: str, store: str = "agent") -> str:
        whole = [] if "--since" in options else self.around("begin", "end")
        line = [str(binary_under_test()), command, "--data", str(self.folder / store), *whole, *options]
        return subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout

    def answer(self, command: str, *options: str, store: str = "agent") -> Row:
        limit = [] if "--limit" in options else ["--limit", "0"]
        return dict(json.loads(self.output(command, *options, *limit, "--json", store=store)))

    def rows(self, command: str, *options: str, store: str = "agent") -> list[Row]:
        return list(self.answer(command, *options, store=store)["rows"])

    def fio(self, name: str, direction: str, job: int = 0) -> Row:
        text = self.text(f"{name}.json")
        return dict(json.loads(text[text.index("{"):])["jobs"][job][direction])

    def mountstats(self, name: str) -> dict[str, dict[str, OperationCounts]]:
        """A copy of /proc/self/mountstats, by mount point and the kernel's name of the operation."""
        mounts: dict[str, dict[str, OperationCounts]] = defaultdict(dict)
        mount = ""
        for line in self.text(name).splitlines():
            if found := re.match(r"device \S+ mounted on (\S+)", line):
                mount = found[1]
            elif found := re.fullmatch(r"\s*([A-Z_]+): (\d+)(?: \d+){6} (\d+) (\d+)", line):
                mounts[mount][found[1]] = OperationCounts(int(found[2]), int(found[4]), int(found[3]))
        return mounts

    def ops_and_errors(self, mount: str, first: str, last: str) -> tuple[dict[str, int], dict[str, int]]:
        """What grew between two copies of mountstats, by inquest's name of the operation."""
        before, after = (self.mountstats(name)[mount] for name in (first, last))
        ops: Counter[str] = Counter()
        errors: Counter[str] = Counter()
        for name in after.keys() - {"SEQUENCE", "RENEW", "OPEN_CONFIRM"}:  # These lead to no mount.
            operation = SAME_OPERATION.get(name, name.lower())
            ops[operation] += after[name].ops - before[name].ops
            errors[operation] += after[name].errors - before[name].errors
        return dict(+ops), dict(+errors)

    def traced_ms(self, name: str, event: str, field: str, having: str = "") -> list[float]:
        """One field, in microseconds in the trace, of each such event."""
        pattern = re.compile(rf" {event}: .*\b{field}=(\d+)")
        matches = (pattern.search(line) for line in self.text(f"{name}.trace").splitlines() if having in line)
        return [int(found[1]) / 1000 for found in matches if found]


def record(guest: Guest, name: str, script: str, timeout: float = 3000) -> Recording:
    """Runs the script, which stops at its first failure, between the marks `begin` and `end`."""
    (guest.work / f"{name}.sh").write_text(f"mark begin\n{script}\nmark end; finish {name}\n")
    guest.check(f'REPOSITORY=$PWD; source lab/guest/nfs_steps.sh; cd /tmp; cp "$WORK/{name}.sh" .; source ./{name}.sh',
                timeout)
    return Recording(guest.work / name)
