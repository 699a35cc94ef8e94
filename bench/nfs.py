"""NFS and RPC tracing.

**This counts instructions, not hardware time.** In the QEMU guest (Linux 6.12, NFS v3) a nanosecond is one instruction,
and its one processor runs fio, the client, the server and each tool's own process. fio makes 4 KiB direct random
reads, then writes, one at a time and each for one second, which holds one of the agent's ticks. A figure is the share
of IOps lost against the run without any tool in the same round. inquest's counts are checked against fio's.

inquest runs as an agent with its store. "Traffic too" is the default configuration, which also counts each packet of
the requests; here it does so at the server's end as well, which a real client is spared. nfsdist and nfsslower are
those of Debian's libbpf-tools, with their defaults. The floor is an empty program on each of inquest's tracepoints.
"""

from bench.figures import Figure, ratios
from lab.guest import Guest
from lab.nfs import Recording, record

ROUNDS = 2
OPERATIONS = ("read", "write")

HOOKS = ("nfs_initiate_read", "nfs_initiate_write", "rpc_task_begin", "rpc_stats_latency")
OURS = "inquest, NFS and RPC"

# Each says "ready" or "Tracing" once it is at work. The first is the baseline.
TOOLS = {
    "nothing": "bash -c 'echo ready; exec sleep infinity'",
    "empty programs": "${INQUEST%/*}/empty_hooks " + " ".join(f"tracepoint:{hook}" for hook in HOOKS),
    OURS: "$INQUEST agent --data $OUT/agent --config /tmp/storage.toml",
    "nfsdist": "stdbuf -oL nfsdist",
    "nfsslower": "stdbuf -oL nfsslower",
    "inquest, traffic too": "$INQUEST agent --data /tmp/whole",
}


def script() -> str:
    lines = ["rig up; rig mount /mnt/a 3; rig file disk 16; load warm /mnt/a/disk --rw=randrw"]
    for turn in range(ROUNDS):
        for number, command in enumerate(TOOLS.values()):
            lines.append(f"start_daemon tool {command}; sleep 2")
            lines += [f"load {turn}-{number}-{operation} /mnt/a/disk --rw=rand{operation} --ioengine=psync "
                      "--time_based --runtime=1" for operation in OPERATIONS]
            lines.append(f"kill $!; wait $! || true; sleep 2; mark {turn}-{number}")
    return "\n".join(lines)


def runs(recording: Recording, tool: str, operation: str, field: str) -> list[float]:
    number = list(TOOLS).index(tool)
    return [recording.fio(f"{turn}-{number}-{operation}", operation)[field] for turn in range(ROUNDS)]


def figures(recording: Recording, operation: str) -> list[Figure]:
    done = sum(runs(recording, OURS, operation, "total_ios"))
    (counted,) = recording.rows("nfs", "--by", "file", "--where", f"op={operation}")
    if counted["ops"] != done:
        raise RuntimeError(f"inquest counted {counted['ops']} of fio's {done} {operation}s")
    plain = runs(recording, "nothing", operation, "iops")
    return [Figure(f"{operation}s a second, no tool", plain, "{:,.0f}")] + [
        Figure(f"{operation}s lost: {tool}",
               [1 - kept for kept in ratios(runs(recording, tool, operation, "iops"), plain)], "{:.2%}",
               "under 1.5%, and less than nfsdist" if tool == OURS else "")
        for tool in list(TOOLS)[1:]]


def measure() -> list[Figure]:
    with Guest("6.12", icount=True) as guest:
        recording = record(guest, "bench", script(), timeout=4 * 3600)
        return [figure for operation in OPERATIONS for figure in figures(recording, operation)]
