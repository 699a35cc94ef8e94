"""A matrix of incidents on the guest's knfsd: each kind, on three paths, with two versions of NFS.

    python3 -m lab.guest.incidents [--version 3] [--path 0.1]      records tests/fixtures/incidents/

lab/guest/disk_incidents.py has those of the other protocols.

tests/test_incident_matrix.py replays the recordings. The true cause of each is what was injected.
"""

import argparse
import itertools
import os
import tarfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lab.guest.nfs import record
from lab.guest.qemu import Guest
from lab.paths import REPOSITORY

FIXTURES = REPOSITORY / "tests/fixtures/incidents"
VERSIONS = ("3", "4.2")
PATHS_MS = ("0.1", "1", "20")
VICTIM, NEIGHBOUR, LOCKER = "1001", "1003", "1004"
START = 1_798_000_000  # In the past, since the guest's clock runs ahead and an SLA ends at the present.
TROUBLE_S, CALM_S = 16, 22


@dataclass(frozen=True)
class Incident:
    name: str
    cause: str  # Or the state, where that blames no part.
    begin: str
    end: str = "true"
    store: str = "quick"  # With `disk`, the server's disk takes 5 ms even while all is well.
    subject: str = VICTIM


BULK = f"start bulk {NEIGHBOUR} --rw=read --bs=256k --iodepth=4"
INCIDENTS = [
    Incident("delay", "network", "rig network $far", "rig network $path"),
    Incident("loss", "network", "rig network $path loss 6%", "rig network $path"),
    Incident("full_link", "network", f"rig network $path rate 8mbit; {BULK}", "stop bulk; rig network $path"),
    Incident("disk", "server", "rig disk $slow", "rig disk 0"),
    Incident("hang", "server", "rig freeze", "rig thaw"),
    Incident("errors", "errors", "rig access ro", "rig access rw; sleep 20"),
    Incident("lock", "lock-wait",
             f"rig hold lock locked {TROUBLE_S}; as {LOCKER} locker flock /mnt/a/locked true & locker=$!",
             "wait $locker", subject=LOCKER),
    Incident("disk_and_less_delay", "server", "rig network $further; rig disk 80", "rig network $path; rig disk 0"),
    Incident("delay_and_less_disk", "network", "rig network 160; rig disk 8", "rig network $path; rig disk 0"),
    Incident("disk_and_full_link", "server",
             f"rig network $path rate 20mbit; rig disk 300; {BULK} --bs=64k --iodepth=3",
             "stop bulk; rig network $path; rig disk 0"),
    Incident("restart", "unreachable", "rig stop", "rig start; sleep 20"),
    Incident("threads", "server", "rig threads 1", "rig threads 8", "disk"),
    Incident("neighbour", "server", f"start crowd {NEIGHBOUR} --iodepth=40", "stop crowd", "disk"),
    # The kernel hands out free slots process by process, so it takes a crowd to hold up the others.
    Incident("slots", "queue", f"start crowd {NEIGHBOUR} --thread=0 --numjobs=8", "stop crowd", "slots"),
    Incident("disk_and_slots", "server", "rig disk 100; start crowd 1005 --numjobs=3", "stop crowd; rig disk 5",
             "slots"),
]

SET_UP = """
rig up wire; rig mtu 4500; rig lock_managers; rig file victim bulk crowd steady locked 2; rig network $path
# start NAME UID [FIO OPTION...]: direct writes of 4 KiB to the file of that name.
start() {
    as "$2" "$1" "${FIO[@]}" --name="$1" --filename="/mnt/a/$1" --rw=randwrite --time_based --runtime=9000 \\
        --continue_on_error=all --ignore_error=,EROFS --output=/dev/null "${@:3}" 2>/dev/null &
}
"""

BEFORE = {
    "quick": "",
    "disk": "rig disk 5; rig threads 8",
    # From v4.1 on, the session's slots count, and not the transport's.
    "slots": "echo 2 >/proc/sys/sunrpc/tcp_max_slot_table_entries; "
             "echo 2 >/sys/module/nfs/parameters/max_session_slots",
}


def played(store: str, incidents: Iterable[Incident]) -> list[str]:
    return [f"sleep 10; mark {store}.calm; sleep 35; mark {store}.calm.end",
            *(f"next_second; {each.begin}\nmark {each.name}; sleep {TROUBLE_S}; mark {each.name}.end\n"
              f"{each.end}; sleep {CALM_S}" for each in incidents)]


def script(version: str, path_ms: str) -> str:
    path = float(path_ms)
    lines = [f"path={path_ms} far={4 * path + 0.6:g} further={path + 15:g} slow={int(2 * path + 4)}",
             f"date -s @{START} >/dev/null", SET_UP]
    for store, incidents in itertools.groupby(INCIDENTS, lambda incident: incident.store):
        lines += [BEFORE[store], f"rig mount /mnt/a {version} lock; start_agent {store} --config /tmp/storage.toml",
                  f"start victim {VICTIM} --thinktime=30ms"]
        if store == "disk":
            lines.append("start steady 1002 --iodepth=8 --rate_iops=70")
        lines += played(store, incidents)
        lines += ["stop steady"] * (store == "disk")
        lines.append(f"stop victim; stop_agent {store}; umount /mnt/a; wait_until nothing_is_mounted")
    return "\n".join(lines)


def fixture_of(version: str, path_ms: str) -> Path:
    return FIXTURES / f"v{version}-{path_ms}ms.tar.xz"


def keep(directory: Path, stores: Iterable[str], fixture: Path) -> None:
    with tarfile.open(fixture, "w:xz") as archive:
        for name in ("marks", *(f"{store}/history.db" for store in stores)):
            archive.add(directory / name, name)


def record_one(version: str, path_ms: str) -> None:
    with Guest("6.12", icount=True) as guest:
        keep(record(guest, "incidents", script(version, path_ms)).directory, BEFORE, fixture_of(version, path_ms))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m lab.guest.incidents", description=__doc__.splitlines()[0])
    parser.add_argument("--version", choices=VERSIONS, action="append", help="default: each")
    parser.add_argument("--path", choices=PATHS_MS, action="append", help="in milliseconds; default: each")
    options = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = itertools.product(options.version or VERSIONS, options.path or PATHS_MS)
        list(pool.map(lambda run: record_one(*run), runs))


if __name__ == "__main__":
    main()
