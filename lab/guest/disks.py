"""Runs a script that has the steps of lab/guest/disk_steps.sh, and reads the outside truths that it left."""

import re
from typing import NamedTuple

from demo.guest import recording
from lab.guest import nfs
from lab.guest.qemu import Guest


class DiskCounts(NamedTuple):
    """A request that was merged into another counts."""

    reads: int
    read_bytes: int
    writes: int
    written_bytes: int


class Recording(nfs.Recording):
    def diskstats(self, device: str, first: str, last: str) -> DiskCounts:
        """What grew between two copies of /proc/diskstats."""
        def counts(name: str) -> list[int]:
            (line,) = (line.split()[3:] for line in self.text(name).splitlines() if line.split()[2] == device)
            fields = list(map(int, line))
            return [fields[0] + fields[1], 512 * fields[2], fields[4] + fields[5], 512 * fields[6]]

        return DiskCounts(*(after - before for before, after in zip(counts(first), counts(last))))

    def qemu_seconds(self, name: str) -> float:
        return float(re.findall(r"Run completed in ([\d.]+) seconds", self.text(f"{name}.qemu"))[0])


def record(guest: Guest, name: str, script: str, timeout: float = 3000) -> Recording:
    return Recording(recording.run_script(guest, name, script, timeout, steps="lab/guest/disk_steps.sh"))
