"""Block and libnfs tracing.

**This counts instructions, not hardware time.** In the QEMU guest (Linux 6.12), a nanosecond is one instruction. The
guest's one CPU runs the workload, each tool's own process and any server. Each figure is the share of IOps that is
lost, compared with the run without a tool in the same round. inquest runs as an agent with its store, and watches only
the protocol in question. Its counts are checked against the workload's.

fio makes 4 KiB direct random reads with libaio, one at a time. null_blk answers at once and moves no data, so no disk
costs fewer instructions. The NVMe disk is that device behind the guest's own target, over TCP; inquest also counts the
target's reads there. `qemu-img bench` makes 4 KiB reads from the guest's knfsd through libnfs, one at a time, and
inquest has `[capture] libnfs = true`.

biolatency is from Debian's libbpf-tools, with its defaults. "Empty programs" do nothing, on the two tracepoints that a
read passes.
"""

from bench.figures import Figure, ratios
from lab.guest.disks import Recording, record
from lab.guest.qemu import Guest

ROUNDS = 3
NOTHING = "bash -c 'echo ready; exec sleep infinity'"
BLOCK_TOOLS = {
    "nothing": NOTHING,
    "empty programs": "${INQUEST%/*}/empty_hooks tracepoint:block_bio_queue tracepoint:block_rq_complete",
    "inquest": "$INQUEST agent --data $OUT/block --config /tmp/block.toml",
    "biolatency": "stdbuf -oL biolatency",
}
LIBNFS_TOOLS = {"nothing": NOTHING, "inquest": "$INQUEST agent --data $OUT/libnfs --config /tmp/libnfs.toml"}
DISKS = {"null_blk": "/dev/instant", "NVMe over TCP": "/dev/nvme0n1"}
UID = 3000
SPAN_MS = 500
QEMU_READS = 10_000

SET_UP = """
rig up; rig file image 1; null_disk instant 0 64 irqmode=0; nvme_disk /dev/instant
warm() { dd if=$1 of=/dev/null iflag=direct bs=4k count=1 status=none; }
"""


def script() -> str:
    lines = [SET_UP, "qemu_load warm image -c 100 -d 1"]
    for turn in range(ROUNDS):
        for number, command in enumerate(BLOCK_TOOLS.values()):
            lines.append(f"start_daemon tool {command}; warm /dev/instant; warm /dev/nvme0n1; sleep 3")
            lines += [f"user_load disk-{turn}-{number}-{place} {UID} {disk} --norandommap --time_based "
                      f"--runtime={SPAN_MS}ms" for place, disk in enumerate(DISKS.values())]
            lines.append("sleep 2; kill $!; wait $! || true")
        for number, command in enumerate(LIBNFS_TOOLS.values()):
            lines.append(f"start_daemon tool {command}; qemu_load warm image -c 10 -d 1; sleep 3\n"
                         f"qemu_load q{turn}{number} image -c {QEMU_READS} -d 1; sleep 2; kill $!; wait $! || true")
    return "\n".join(lines)


def check_counts(recording: Recording, store: str, done: int, *conditions: str) -> None:
    where = [word for condition in (*conditions, "op=read") for word in ("--where", condition)]
    (counted,) = recording.rows("io", "--by", "none", *where, store=store)
    if counted["ops"] != done:
        raise RuntimeError(f"inquest counted {counted['ops']} of {done} reads")


def lost(name: str, rates: dict[str, list[float]], target: str) -> list[Figure]:
    plain = rates.pop("nothing")
    return [Figure(f"{name}: reads a second, no tool", plain, "{:,.0f}")] + [
        Figure(f"{name}: lost with {tool}", [1 - kept for kept in ratios(own, plain)], "{:.2%}",
               target if tool == "inquest" else "") for tool, own in rates.items()]


def measure() -> list[Figure]:
    with Guest("6.12", icount=True) as guest:
        recording = record(guest, "bench", script(), timeout=4 * 3600)
        figures = []
        for place, (name, disk) in enumerate(DISKS.items()):
            reads = {tool: [recording.fio(f"disk-{turn}-{number}-{place}", "read")["total_ios"]
                            for turn in range(ROUNDS)] for number, tool in enumerate(BLOCK_TOOLS)}
            check_counts(recording, "block", sum(reads["inquest"]), f"uid={UID}", f"file={disk}")
            figures += lost(name, {tool: [count * 1000 / SPAN_MS for count in own] for tool, own in reads.items()},
                            "under 1.5%, and less than biolatency")
        check_counts(recording, "libnfs", ROUNDS * QEMU_READS, "tenant=vm:q*")
        rates = {tool: [QEMU_READS / recording.qemu_seconds(f"q{turn}{number}") for turn in range(ROUNDS)]
                 for number, tool in enumerate(LIBNFS_TOOLS)}
        return figures + lost("libnfs", rates, "under 3%, or opt-in")
