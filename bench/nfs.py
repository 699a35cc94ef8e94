"""NFS and RPC tracing.

**This counts instructions, not hardware time.** In the QEMU guest (Linux 6.12, NFS v3), a nanosecond is one
instruction. The guest's one CPU runs fio, the client, the server and each tool's own process. fio makes 4 KiB direct
random reads and then writes, one at a time. For "NFS and RPC", each phase lasts a second, so that it includes one of
the agent's readings. For the other rows, it lasts a quarter of a second.

Each figure is the share of IOps that is lost, compared with the run without a tool in the same round. inquest runs as
an agent with its store, and its counts are checked against mountstats. "Traffic too" is the default configuration,
which also counts each packet. Here it counts them at the server's end as well, which would not happen on a real client.
One kernel cannot leave that end out, because its NFS client makes sockets in the root cgroup. So "at the client" is a
difference: it takes off what an agent for the server's cgroup costs more with traffic counting than without. That also
takes off the client's idle runs of the traffic tracepoints, so the figure is a little low.

nfsdist and nfsslower are from Debian's libbpf-tools, with their defaults. "Empty programs" are BPF programs that do
nothing, on each of inquest's tracepoints.
"""

from bench.figures import Figure, ratios
from lab.guest.nfs import Recording, record
from lab.guest.qemu import Guest

ROUNDS = 3
SHORT_MS = 250
OPERATIONS = ("read", "write")

HOOKS = ("nfs_initiate_read", "nfs_initiate_write", "rpc_task_begin", "rpc_stats_latency")
OURS, BOTH_ENDS, AT_CLIENT = "inquest, NFS and RPC", "inquest, traffic too", "inquest, traffic too, at the client"
TARGETS = {OURS: "under 1.5%, and less than nfsdist", AT_CLIENT: "3%"}
SERVER_WITH, SERVER_WITHOUT = "the server's cgroup, with traffic", "the server's cgroup, without"
ON_SERVER = "$INQUEST agent --data /tmp/server --cgroup /sys/fs/cgroup/server --config"

# Each says "ready" or "Tracing" once it is at work. The first is the baseline.
TOOLS = {
    "nothing": "bash -c 'echo ready; exec sleep infinity'",
    "empty programs": "${INQUEST%/*}/empty_hooks " + " ".join(f"tracepoint:{hook}" for hook in HOOKS),
    OURS: "$INQUEST agent --data $OUT/agent --config /tmp/storage.toml",
    "nfsdist": "stdbuf -oL nfsdist",
    "nfsslower": "stdbuf -oL nfsslower",
    BOTH_ENDS: "$INQUEST agent --data /tmp/whole",
    SERVER_WITH: f"{ON_SERVER} /tmp/no-uplinks.toml",
    SERVER_WITHOUT: f"{ON_SERVER} /tmp/storage.toml",
}


def span_ms(tool: str) -> int:
    return 1000 if tool == OURS else SHORT_MS


def workload(each_ms: int) -> str:
    jobs = " ".join(f"--name={operation} --rw=rand{operation} --stonewall" for operation in OPERATIONS)
    return ('"${FIO[@]}" --filename=/mnt/a/disk --ioengine=psync --norandommap --invalidate=0 --io_size=1g '
            f"--time_based --ramp_time=20ms --runtime={each_ms}ms {jobs}")


def script() -> str:
    # The first run after a mount is not like the later ones, so it is thrown away.
    lines = [r"""printf '[capture]\nuplinks = ["none"]\n' >/tmp/no-uplinks.toml""",
             "as 0 server $REPOSITORY/lab/guest/nfs_rig.sh up",
             f"rig mount /mnt/a 3; rig file disk 1; {workload(SHORT_MS)} >/dev/null; sleep 2"]
    for turn in range(ROUNDS):
        for number, (tool, command) in enumerate(TOOLS.items()):
            name = f"{turn}-{number}"
            lines.append(f"""
                start_daemon tool {command}; sleep 3; cat /proc/self/mountstats >$OUT/{name}.before
                {workload(span_ms(tool))} >$OUT/{name}.json
                cat /proc/self/mountstats >$OUT/{name}.after; kill $!; wait $! || true; sleep 2; mark {name}""")
    return "\n".join(lines)


def run_names(tool: str) -> list[str]:
    return [f"{turn}-{list(TOOLS).index(tool)}" for turn in range(ROUNDS)]


def rates(recording: Recording, tool: str, operation: str) -> list[float]:
    """fio's own rate rests on whole milliseconds, which is too coarse."""
    return [recording.fio(name, operation, OPERATIONS.index(operation))["total_ios"] * 1000 / span_ms(tool)
            for name in run_names(tool)]


def check_counts(recording: Recording, operation: str) -> None:
    done = sum(sign * recording.mountstats(f"{name}.{moment}")["/mnt/a"][operation.upper()].ops
               for name in run_names(OURS) for sign, moment in ((-1, "before"), (1, "after")))
    (counted,) = recording.rows("nfs", "--by", "file", "--where", f"op={operation}")
    if counted["ops"] != done:
        raise RuntimeError(f"inquest counted {counted['ops']} of {done} {operation}s")


def figures(recording: Recording, operation: str) -> list[Figure]:
    check_counts(recording, operation)
    plain = rates(recording, "nothing", operation)
    lost = {tool: [1 - kept for kept in ratios(rates(recording, tool, operation), plain)] for tool in list(TOOLS)[1:]}
    at_server = [more - less for more, less in zip(lost.pop(SERVER_WITH), lost.pop(SERVER_WITHOUT))]
    lost[AT_CLIENT] = [both - server for both, server in zip(lost[BOTH_ENDS], at_server)]
    return [Figure(f"{operation}s a second, no tool", plain, "{:,.0f}"),
            *(Figure(f"{operation}s lost: {tool}", shares, "{:.2%}", TARGETS.get(tool, ""))
              for tool, shares in lost.items())]


def measure() -> list[Figure]:
    with Guest("6.12", icount=True) as guest:
        recording = record(guest, "bench", script(), timeout=4 * 3600)
        return [figure for operation in OPERATIONS for figure in figures(recording, operation)]
