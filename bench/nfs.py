"""What NFS and RPC tracing cost: IOps lost on 4 KiB direct I/O, beside libbpf-tools and the same hooks left empty.

    python3 -m bench.nfs [--kernel 6.1] [--version 3] [--rounds 3]

This counts instructions, not hardware time: a nanosecond of the guest is one instruction. Its single processor runs
fio, the client, the server and each tool's own process.
"""

import argparse
import statistics
import subprocess

from lab.guest import Guest
from lab.kernels import SERIES
from lab.nfs import Recording, record

HOOKS = ("nfs_initiate_read", "nfs_initiate_write", "rpc_task_begin", "rpc_stats_latency")
EMPTY_PROGRAMS = "".join(
    f'__attribute__((section("tp_btf/{hook}"))) int on_{hook}(void* context) {{ return 0; }}\n' for hook in HOOKS
) + '__attribute__((section("license"))) char LICENSE[] = "GPL";\n'

ATTACH = """
import ctypes, signal, sys
libbpf, pointer = ctypes.CDLL("libbpf.so.1"), ctypes.c_void_p
for call in (libbpf.bpf_object__open, libbpf.bpf_object__next_program, libbpf.bpf_program__attach):
    call.restype = pointer
probe, program = pointer(libbpf.bpf_object__open(sys.argv[1].encode())), None
assert libbpf.bpf_object__load(probe) == 0
while program := pointer(libbpf.bpf_object__next_program(probe, program)):
    assert libbpf.bpf_program__attach(program)
print("ready", flush=True)
signal.pause()
"""

# The command, and what it prints once it is at work.
TOOLS = {
    "nothing": ("bash -c 'echo ready; exec sleep infinity'", "ready"),
    "empty programs on the same hooks": ("python3 -S $WORK/attach.py $WORK/empty.o", "ready"),
    "inquest, NFS and RPC": ("$INQUEST agent --data $OUT/agent --config $WORK/storage-only.toml", "ready"),
    "inquest, traffic too": ("$INQUEST agent --data /tmp/whole", "ready"),
    "nfsdist": ("stdbuf -oL nfsdist", "Tracing"),
    "nfsslower": ("stdbuf -oL nfsslower", "Tracing"),
}
OPERATIONS = ("read", "write")


def script(version: str, rounds: int) -> str:
    lines = [f"rig up; rig mount /mnt/a {version}; rig file disk 16; load warm /mnt/a/disk --rw=randrw"]
    for turn in range(rounds):
        for number, (command, sign) in enumerate(TOOLS.values()):
            lines.append(f": >$OUT/tool.log; {command} >>$OUT/tool.log 2>&1 & echo $! >/tmp/tool.pid")
            lines.append(f"wait_until agent_says tool {sign}; sleep 2")
            # One whole second, so that each run has exactly one of the agent's ticks.
            lines += [f"load {turn}-{number}-{operation} /mnt/a/disk --rw=rand{operation} --ioengine=psync "
                      "--time_based --runtime=1" for operation in OPERATIONS]
            lines.append("kill $!; wait $! || true; sleep 2")
    return "\n".join(lines)


def measure(guest: Guest, version: str, rounds: int) -> Recording:
    (guest.work / "attach.py").write_text(ATTACH)
    (guest.work / "storage-only.toml").write_text("[capture]\ntraffic = false\n")
    subprocess.run(["clang-19", "-target", "bpf", "-O2", "-g", "-x", "c", "-c", "-", "-o", guest.work / "empty.o"],
                   input=EMPTY_PROGRAMS, text=True, check=True)
    recording = record(guest, "bench", script(version, rounds), timeout=4 * 3600)
    ours = list(TOOLS).index("inquest, NFS and RPC")
    for operation in OPERATIONS:
        done = sum(recording.fio(f"{turn}-{ours}-{operation}", operation)["total_ios"] for turn in range(rounds))
        (counted,) = recording.rows("nfs", "--by", "file", "--where", f"op={operation}")
        if counted["ops"] != done:
            raise RuntimeError(f"inquest counted {counted['ops']} of fio's {done} {operation}s")
    return recording


def table(recording: Recording, rounds: int) -> str:
    def iops(number: int, operation: str) -> list[float]:
        return [recording.fio(f"{turn}-{number}-{operation}", operation)["iops"] for turn in range(rounds)]

    lines = ["| IOps lost, median (range) | " + " | ".join(OPERATIONS) + " |", "|---|---|---|"]
    for number, tool in enumerate(TOOLS):
        cells = []
        for operation in OPERATIONS:
            plain = statistics.median(iops(0, operation))
            lost = [100 * (1 - rate / plain) for rate in iops(number, operation)]
            middle = f"{plain:.0f} IOps" if number == 0 else f"{statistics.median(lost):.2f}%"
            cells.append(f"{middle} ({min(lost):.2f} to {max(lost):.2f})")
        lines.append(f"| {tool} | " + " | ".join(cells) + " |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.nfs", description=__doc__.splitlines()[0])
    parser.add_argument("--kernel", choices=SERIES, action="append", help="default: each")
    parser.add_argument("--version", choices=("3", "4.2"), default="3")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for kernel in options.kernel or SERIES:
        with Guest(kernel, icount=True) as guest:
            recording = measure(guest, options.version, options.rounds)
            print(f"Linux {kernel}, NFS {options.version}:\n\n{table(recording, options.rounds)}\n", flush=True)


if __name__ == "__main__":
    main()
