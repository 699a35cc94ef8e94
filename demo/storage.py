"""`inquest demo storage`: two tenants of one host share an NFS server, and one of them hurts the other."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from demo.binary import inquest_binary
from demo.error import LabError
from demo.guest.qemu import Guest
from demo.guest.recording import Recording, run_script

CONFIG = """\
[[tenant]]
name = "shop"
match = { job = "vm:shop-*" }

[[tenant]]
name = "archive"
match = { job = "vm:archive-*" }
"""

SET_UP = """
printf '[capture]\\ntraffic = false\\n' >/tmp/storage.toml
rig up wire; rig mtu 4500; rig file shop.img 4; rig file archive.img 8
rig network 2 rate 20mbit; rig mount /volumes 4.2
start_agent agent --config /tmp/storage.toml
"""

# As on a real hypervisor, both machines run as one user.
WORKLOADS = r"""
machine() {
    as 64055 "machine.slice/machine-qemu\x2d$1\x2d$2.scope" \
        fio --name=vm --thread --direct=1 --ioengine=libaio --time_based "${@:3}" >/dev/null
}
machine 1 'shop\x2ddb' --filename=/volumes/shop.img --rw=randread --bs=4k --thinktime=20ms --runtime=17 &
sleep 2; next_second
mark alone; sleep 6; mark together
machine 2 'archive\x2dcopy' --filename=/volumes/archive.img --rw=read --bs=256k --iodepth=4 --runtime=6
mark over; stop_agent agent
"""


def show(recording: Recording, heading: str, command: list[str], first: str, last: str, after_s: int = 0) -> None:
    print(f"\n== {heading}\n$ inquest {shlex.join(command)}")
    config = ["--config", str(recording.directory / "tenants.toml")]
    print(recording.output(*command, *config, *recording.within(first, last, after_s)), end="", flush=True)


def main() -> int:
    try:
        print("Booting a virtual machine with no network card. The first time, its kernel is downloaded.", flush=True)
        # The guest mounts the binary's directory, which must not be /tmp or somebody's home.
        with (tempfile.TemporaryDirectory(prefix="inquest-demo-") as alone,
              Guest(icount=True, inquest=Path(shutil.copy(inquest_binary(), alone))) as guest):
            print("Inside it: an NFS server 2 ms away on 20 Mbit/s, the agent, and two tenants' virtual machines.\n"
                  "The shop's database reads 4 KiB at a time; then the archive starts a copy. This takes a minute...",
                  flush=True)
            recording = Recording(run_script(guest, "demo", SET_UP + WORKLOADS))
            (recording.directory / "tenants.toml").write_text(CONFIG)
            by_tenant = ["nfs", "--by", "tenant,file", "--where", "op=read"]
            show(recording, "The shop alone", by_tenant, "alone", "together")
            show(recording, "With the archive's copy", by_tenant, "together", "over", after_s=2)
            show(recording, "Network or server?", ["rpc", "--by", "server", "--every", "3s"], "alone", "over")
            show(recording, "The answer for the shop", ["why", "shop"], "alone", "over")
    except (LabError, OSError) as error:
        print(f"error: the demo failed: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
