"""Incidents on a local disk, on NVMe over TCP, and under libnfs.

    python3 -m lab.guest.disk_incidents      records tests/fixtures/incidents/disks.tar.xz

tests/test_incident_matrix.py replays the recording. The true cause of each is what was injected.
"""

import itertools

from lab.guest.disks import record
from lab.guest.incidents import FIXTURES, NEIGHBOUR, VICTIM, Incident, keep, played
from lab.guest.qemu import Guest

FIXTURE = FIXTURES / "disks.tar.xz"

WELL = 'volume victim "$(delayed /dev/disk 0 0)"'
QUICK_TARGET = 'volume target "$(delayed /dev/store 0 0)"'
INCIDENTS = [
    Incident("slow_device", "device", 'volume victim "$(delayed /dev/disk 0 20)"', WELL, "block"),
    Incident("deep_queue", "queue", f"start crowd {VICTIM} /dev/mapper/vg-victim --numjobs=24", "stop crowd", "block"),
    Incident("neighbour", "queue", f"start crowd {NEIGHBOUR} /dev/mapper/vg-other --numjobs=24", "stop crowd", "block"),
    Incident("failing_writes", "errors", "volume victim 'flakey /dev/disk 0 0 1000 1 error_writes'",
             f"{WELL}; sleep 40", "block"),
    Incident("hung_device", "device", "dm suspend --nolockfs vg-victim", "dm resume vg-victim", "block"),
    Incident("far_target", "network", "rig network 25", "rig network 4", "nvme"),
    Incident("slow_target", "server", 'volume target "$(delayed /dev/store 0 30)"', QUICK_TARGET, "nvme"),
    Incident("thin_link", "network",
             f"rig network 4 rate 8mbit; start bulk {NEIGHBOUR} /dev/nvme0n1 --rw=read --bs=256k --iodepth=2",
             "stop bulk; rig network 4", "nvme"),
    Incident("far_server", "network", "rig network 40", "rig network 10", "libnfs"),
    Incident("slow_server", "server", "rig disk 60", "rig disk 0", "libnfs"),
]

SET_UP = """
modprobe dm-flakey; rig up wire; rig mtu 4500; rig file victim 2
null_disk disk 4 2; null_disk store 0 64; volume other "linear /dev/disk 131072"
# start NAME UID DEVICE [FIO OPTION...]: direct writes of 4 KiB.
start() {
    as "$2" "$1" "${FIO[@]}" --name="$1" --filename="$3" --rw=randwrite --time_based --runtime=9000 --invalidate=0 \
        --continue_on_error=all --output=/dev/null "${@:4}" 2>/dev/null &
}
"""

BEFORE = {
    "block": f"{WELL}; start_agent block --config /tmp/block.toml\n"
             f"start victim {VICTIM} /dev/mapper/vg-victim --thinktime=30ms",
    "nvme": f"{QUICK_TARGET}; rig network 4; nvme_disk /dev/mapper/vg-target\n"
            f"start_agent nvme --config /tmp/block.toml; start victim {VICTIM} /dev/nvme0n1 --thinktime=30ms",
    "libnfs": "rig network 10; start_agent libnfs --config /tmp/libnfs.toml\n"
              f"as {VICTIM} victim qemu-img bench -f raw -t none -s 4096 -w -c 1000000 -d 1 --flush-interval=1 "
              "nfs://$TARGET_ADDRESS/srv/export/victim >/dev/null & wait_until grep -q ':0801 01' /proc/net/tcp",
}


def script() -> str:
    lines = [SET_UP]
    for store, incidents in itertools.groupby(INCIDENTS, lambda incident: incident.store):
        lines += [BEFORE[store], *played(store, incidents), f"stop victim; stop_agent {store}"]
    return "\n".join(lines)


if __name__ == "__main__":
    with Guest("6.12", icount=True) as guest:
        keep(record(guest, "incidents", script()).directory, BEFORE, FIXTURE)
