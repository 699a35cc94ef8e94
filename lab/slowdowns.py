"""Two tenants on the guest's knfsd, slowed down again and again by the network, the disk, or a third tenant.

`python3 -m lab.slowdowns FOLDER` records the run that src/watch replays: each second's requests, and the injections.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from lab.guest import Guest
from lab.nfs import Recording, record

SLOW_S = 18
CALM_S = 16
MEASURES = ["ops", "bytes", "mean_ms", "queue_ms", "network_ms", "server_ms"]

SET_UP = """
rig up
# Two calls at a time, so that a deep queue of one tenant holds up the others on the client.
echo 2 >/proc/sys/sunrpc/tcp_slot_table_entries
echo 2 >/proc/sys/sunrpc/tcp_max_slot_table_entries
rig mount /mnt/a 3
for name in reader writer hog; do rig file $name 4; done
rig network 4
tenant() {
    as "$1" "$2" fio --name="$2" --filename="/mnt/a/$2" --thread --direct=1 --bs=4k --ioengine=libaio --time_based \\
        --output=/dev/null "${@:3}"
}
start_agent agent
tenant 1001 reader --rw=randread --thinktime=20ms --runtime=9000 &
tenant 1002 writer --rw=randwrite --thinktime=20ms --runtime=9000 &
sleep 45
"""


@dataclass(frozen=True)
class Slowdown:
    cause: str
    amount: int  # Milliseconds, or the third tenant's queue depth.

    def steps(self) -> str:
        return {
            "network": f"rig network {self.amount}; sleep {SLOW_S}; rig network 4",
            "server": f"rig disk {self.amount}; sleep {SLOW_S}; rig disk 0",
            "queue": f"tenant 1003 hog --rw=randread --iodepth={self.amount} --runtime={SLOW_S}",
        }[self.cause]


GRID = [
    Slowdown(cause, amount)
    for amounts in [(15, 8, 8), (16, 12, 8), (20, 12, 10), (30, 20, 12), (50, 40, 16), (15, 100, 32), (100, 8, 8)]
    for cause, amount in zip(["network", "server", "queue"], amounts)
]


def run(guest: Guest, slowdowns: list[Slowdown], calm_s: int) -> Recording:
    """The marks are slow0, calm0, slow1..."""
    steps = [f"mark slow{i}; {one.steps()}; mark calm{i}; sleep {CALM_S}" for i, one in enumerate(slowdowns)]
    return record(guest, "slowdowns", "\n".join([SET_UP, *steps, f"sleep {calm_s}; stop_agent agent"]))


def main(folder: Path) -> None:
    with Guest("6.1", cpus=1, icount=True) as guest:
        recording = run(guest, GRID, calm_s=300)
        rows = recording.rows("nfs", "--every", "1s", "--by", "uid,op")
        injections = [f"{recording.time(f'slow{i}'):.0f} {recording.time(f'calm{i}'):.0f} {one.cause}\n"
                      for i, one in enumerate(GRID)]
    (folder / "injections.txt").write_text("".join(injections))
    with open(folder / "seconds.txt", "w") as out:
        for row in rows:
            figures = (f"{row[name]:.3f}".rstrip("0").rstrip(".") if row[name] is not None else "-1" for name in MEASURES)
            print(row["time"], row["uid"], row["op"], *figures, file=out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
