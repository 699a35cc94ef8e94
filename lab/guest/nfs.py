"""Runs a script against the guest's knfsd (nfs_rig.sh) and reads what it left: stores, times and outside truths.

The script has the steps of lab/guest/nfs_steps.sh. Queries run on the host afterwards, where they are quick.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from demo.guest import recording
from demo.guest.kernels import SERIES
from lab.guest.qemu import Guest

# The NFS probe needs the types of modules, which 5.10 does not have.
NFS_SERIES = tuple(series for series in SERIES if series != "5.10")

SERVER = "10.9.2.1"
SERVER_IPV6 = "fd00:9::2"
SAME_OPERATION = {"READ_PLUS": "read", "READDIRPLUS": "readdir", "OPEN_NOATTR": "open", "FSSTAT": "statfs"}

Row = dict[str, Any]


@dataclass
class OperationCounts:
    ops: int = 0
    errors: int = 0
    total_ms: int = 0


class Recording(recording.Recording):
    def between(self, first: str, last: str) -> list[str]:
        """The options for exactly what happened between two marks, if `await_tick` came before each."""
        return ["--since", str(int(self.time(first))), "--until", str(int(self.time(last)))]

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
    return Recording(recording.run_script(guest, name, script, timeout, steps="lab/guest/nfs_steps.sh"))
