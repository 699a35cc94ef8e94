"""What tracing costs: inquest beside trace-cmd's function graph and bpftrace, on the same functions and workload.

    python3 -m bench.trace [--kernel 6.1] [--rounds 3]

Times are the guest's, where a nanosecond is one instruction. The guest has one processor, so the work of each
tool's own process counts against the workload.
"""

import argparse
import statistics
from typing import NamedTuple

from lab.guest import Guest
from lab.kernels import SERIES

FUNCTIONS = "ext4_*"
READS = 8000

# As near as bpftrace comes without a second program to read its output: each function's histogram, but no edges.
HISTOGRAMS = f"""
kprobe:{FUNCTIONS} /comm == "dd"/ {{
    $depth = @depth[tid] + 1; @depth[tid] = $depth; @function[tid, $depth] = reg("ip"); @start[tid, $depth] = nsecs;
}}
kretprobe:{FUNCTIONS} /@depth[tid]/ {{
    $depth = @depth[tid]; @depth[tid] = $depth - 1; @ns[@function[tid, $depth]] = hist(nsecs - @start[tid, $depth]);
}}"""

# The command, and a check that it really saw every read.
TOOLS = {
    "nothing": ("/bin/bash workload", "true"),
    "inquest": (f"$INQUEST trace '{FUNCTIONS}' -- /bin/bash workload", f"grep -E ' {READS} .*ext4_file_read_iter' out"),
    "trace-cmd": (
        f"trace-cmd record -b 32768 -p function_graph -l '{FUNCTIONS}' -F -c /bin/bash workload",
        "grep -E '\\([0-9]{7,} uncompressed|[0-9]{7,} bytes in size' out; trace-cmd reset",
    ),
    "bpftrace": (
        "BPFTRACE_MAX_PROBES=4096 BPFTRACE_MAX_BPF_PROGS=4096 bpftrace histograms.bt -c '/bin/bash workload'",
        "grep '^@ns' out",
    ),
}


class Timing(NamedTuple):
    start_s: float  # from the tool's launch to the workload's first step
    workload_s: float
    end_s: float  # from the workload's last step to the tool's exit


def prepare(guest: Guest) -> None:
    (guest.work / "histograms.bt").write_text(HISTOGRAMS)
    (guest.work / "workload").write_text(f"""start=$EPOCHREALTIME
        dd if=/mnt/file of=/dev/null bs=4k count={READS} iflag=direct status=none
        echo $start $EPOCHREALTIME >times""")
    guest.check("""modprobe -a ext4 crc32c_generic; modprobe brd rd_nr=1 rd_size=65536
        mkfs.ext4 -q -b 4096 -E lazy_itable_init=0 /dev/ram0; mount -o noatime /dev/ram0 /mnt
        dd if=/dev/zero of=/mnt/file bs=1M count=32 conv=fsync status=none
        mount -t debugfs debugfs /sys/kernel/debug
        cp $WORK/histograms.bt $WORK/workload /tmp""")


def measure(guest: Guest, tool: str) -> Timing:
    command, check = TOOLS[tool]
    printed = guest.check(f"""cd /tmp; rm -f times; ulimit -n 16384
        launch=$EPOCHREALTIME; {command} >out 2>&1 || {{ tail out; exit 1; }}; exit=$EPOCHREALTIME
        {{ {check}; }} >/dev/null
        echo $launch $(cat times) $exit""", timeout=3600)
    launch, start, end, exited = map(float, printed.split())
    return Timing(start - launch, end - start, exited - end)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kernel", choices=SERIES, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--without", choices=list(TOOLS)[2:], action="append", default=[])
    options = parser.parse_args()
    tools = [tool for tool in TOOLS if tool not in options.without]
    print("| kernel | tool | start | workload, against none | end |\n|---|---|---|---|---|")
    for kernel in options.kernel or SERIES:
        with Guest(kernel, icount=True) as guest:
            prepare(guest)
            # The first round only fills the guest's cache: a wait for the host's files makes its clock jump.
            rounds = [{tool: measure(guest, tool) for tool in tools} for _ in range(options.rounds + 1)][1:]
        for tool in tools[1:]:
            start_s = statistics.median(one[tool].start_s for one in rounds)
            ratio = statistics.median(one[tool].workload_s / one["nothing"].workload_s for one in rounds)
            end_s = statistics.median(one[tool].end_s for one in rounds)
            print(f"| {kernel} | {tool} | {start_s:.2f} s | {ratio:.2f} x | {end_s:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
