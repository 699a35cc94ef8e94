"""Two tenants on the guest's knfsd, slowed down again and again by the network, the disk, or a third tenant.

`python3 -m lab.guest.slowdowns FILE` records the run that a unit test replays: requests and injections, by second.
"""

import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from lab.guest.nfs import Recording, Row, record
from lab.guest.qemu import Guest

SLOW_S = 18
CALM_S = 16

SET_UP = """
rig up
# Two calls at a time, so that one tenant can hold up the others on the client.
echo 2 >/proc/sys/sunrpc/tcp_slot_table_entries
echo 2 >/proc/sys/sunrpc/tcp_max_slot_table_entries
rig mount /mnt/a 3
for name in reader writer hog; do rig file $name 4; done
rig network 4
tenant() {
    as "$1" "$2" fio --name="$2" --filename="/mnt/a/$2" --direct=1 --bs=4k --ioengine=libaio --time_based \\
        --output=/dev/null "${@:3}"
}
start_agent agent --config /tmp/storage.toml
tenant 1001 reader --rw=randread --thinktime=20ms --runtime=9000 &
tenant 1002 writer --rw=randwrite --rate_iops=30 --rate_process=poisson --runtime=9000 &
sleep 45
"""


@dataclass(frozen=True)
class Slowdown:
    cause: str
    amount: int  # Milliseconds, or the third tenant's requests at a time.

    def steps(self) -> str:
        return {
            "network": f"rig network {self.amount}; sleep {SLOW_S}; rig network 4",
            "server": f"rig disk {self.amount}; sleep {SLOW_S}; rig disk 0",
            # The kernel hands out free slots process by process, so it takes a crowd to hold up the others.
            "queue": f"tenant 1003 hog --rw=randread --numjobs={self.amount} --runtime={SLOW_S}",
            "harmless": f"tenant 1003 hog --rw=randread --iodepth={self.amount} --runtime={SLOW_S}",
        }[self.cause]


GRID = [
    *(Slowdown(cause, amount)
      for amounts in [(15, 8, 8), (16, 12, 8), (20, 12, 10), (30, 20, 12)]
      for cause, amount in zip(["network", "server", "harmless"], amounts)),
    Slowdown("queue", 6),
    Slowdown("queue", 10),
    Slowdown("network", 13),
    Slowdown("server", 4),
]


def run(guest: Guest, slowdowns: list[Slowdown], calm_s: int) -> Recording:
    """The marks are slow0, calm0, slow1..."""
    steps = [f"mark slow{i}; {one.steps()}; mark calm{i}; sleep {CALM_S}" for i, one in enumerate(slowdowns)]
    return record(guest, "slowdowns", "\n".join([SET_UP, *steps, f"sleep {calm_s}; stop_agent agent"]))


def as_text(recording: Recording, slowdowns: list[Slowdown]) -> str:
    """Times are seconds since the run began. `nfs` and `rpc` lines end with the three parts' means in microseconds."""
    began = int(recording.time("begin"))

    def second(row: Row) -> int:
        return int(datetime.fromisoformat(row["time"]).timestamp()) - began

    def parts(row: Row) -> str:
        return " ".join(str(round(1000 * row[f"{part}_ms"])) for part in ("queue", "network", "server"))

    lines = [(second(row), f"nfs {row['uid']} {row['op']} {row['ops']} {row['bytes']} {parts(row)}")
             for row in recording.rows("nfs", "--every", "1s", "--by", "uid,op") if row["queue_ms"] is not None]
    lines += [(second(row), f"rpc {row['program']} {row['calls']} {parts(row)}")
              for row in recording.rows("rpc", "--every", "1s", "--by", "program") if row["queue_ms"] is not None]
    lines += [(int(recording.time(f"slow{i}")) - began, f"slow {one.cause} {one.amount} {SLOW_S}")
              for i, one in enumerate(slowdowns)]
    return "".join(f"{time} {text}\n" for time, text in sorted(lines))


if __name__ == "__main__":
    with Guest("6.1", icount=True, memory_mb=1024) as booted:
        Path(sys.argv[1]).write_text(as_text(run(booted, GRID, calm_s=600), GRID))
