"""Tracing a subsystem.

**This counts instructions, not hardware time.** In the QEMU guest, a nanosecond is one instruction. The guest's one CPU
runs the workload and each tool's own process. Every tool probes the functions `ext4_*` while `dd` makes 8,000 direct
reads from a RAM disk. This is the worst case, because no read waits. Each tool's output must show all 8,000 reads.

"Start" is the time from the tool's launch to the workload's first step, and includes attaching. "End" is the time from
the workload's last step to the tool's exit, and includes detaching. The slow-down is compared with the run without a
tool in the same round. One more row starts inquest on several whole subsystems, including built-in ones.

With no subsystem, the cost lies in each sleep and in a thousand samples a second. `dd` never sleeps, so another row has
two shells that pass a line back and forth through pipes 8,000 times, and do nothing else.

inquest builds its call tree, judges each call and prints its summary. trace-cmd only records ftrace's function graph to
a file, and `trace-cmd report` is not counted. bpftrace keeps a histogram for each function, but no call graph.
"""

import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.figures import Figure, interleaved, ratios
from lab.guest.qemu import Guest
from lab.guest.trace_rig import TraceRig, files_of
from lab.paths import REPOSITORY

ROUNDS = 1  # instructions hardly vary, and a round of bpftrace on 6.1 takes a minute
READS = 8000
ROOT = "/tmp/root"
FUNCTIONS = "ext4_*"
READER = "ext4_file_read_iter"
SUBSYSTEMS = "vfs,mm,block,ext4"

SLOW_DOWN_TARGETS = {"inquest": "less than trace-cmd", "inquest, no subsystem": "under 1.1"}

HISTOGRAMS = """
kprobe:FUNCTIONS /comm == "dd"/ {
    $depth = @depth[tid] + 1; @depth[tid] = $depth; @function[tid, $depth] = reg("ip"); @start[tid, $depth] = nsecs;
}
kretprobe:FUNCTIONS /@depth[tid]/ {
    $depth = @depth[tid]; @depth[tid] = $depth - 1; @ns[@function[tid, $depth]] = hist(nsecs - @start[tid, $depth]);
}"""


class Tool(NamedTuple):
    command: str  # probes $functions
    reads_seen: str  # prints how many reads its output holds


INQUEST_READS = f"awk '/-{READER} / {{ print $(NF - 2); exit }}' out"
TOOLS = {
    "nothing": Tool("/bin/bash workload", f"echo {READS}"),
    "inquest": Tool('$INQUEST trace "$functions" -- /bin/bash workload', INQUEST_READS),
    "inquest with --out": Tool('$INQUEST trace "$functions" --out report -- /bin/bash workload', INQUEST_READS),
    "inquest, no subsystem": Tool("$INQUEST trace -- /bin/bash workload",
                                  f"grep -q '^workload took' out && echo {READS}"),
    "trace-cmd": Tool('trace-cmd record -b 32768 -p function_graph -l "$functions" -F -c /bin/bash workload',
                      "trace-cmd reset >/dev/null; cp trace.dat $WORK"),
    # A histogram's key is an address, a few bytes into its function. A row ends with its count and a bar.
    "bpftrace": Tool('bpftrace -e "${histograms//FUNCTIONS/$functions}" -c "/bin/bash workload"',
                     f"""address=$((0x$(awk '$3 == "{READER}" {{ print $1; exit }}' /proc/kallsyms)))
                     for key in $(seq $address $((address + 9))); do sed -n "/^@ns.$key]/,/^$/p" out; done |
                         awk -F'|' 'NF == 3 {{ n = split($1, row, " "); sum += row[n] }} END {{ print sum }}'"""),
}


class Timing(NamedTuple):
    start_s: float
    workload_s: float
    end_s: float


def prepare(guest: Guest) -> None:
    """Everything that is timed runs from the guest's memory: a wait for the host's files makes its clock jump."""
    (guest.work / "histograms.bt").write_text(HISTOGRAMS)
    (guest.work / "reads").write_text("""start=$EPOCHREALTIME
        dd if=/mnt/file of=/dev/null bs=4k count=$reads iflag=direct status=none
        echo $start $EPOCHREALTIME >times""")
    (guest.work / "pipe").write_text("""start=$EPOCHREALTIME
        coproc while read -r line; do echo; done
        for ((turn = 0; turn < reads; turn++)); do echo >&${COPROC[1]}; read -ru ${COPROC[0]}; done
        echo $start $EPOCHREALTIME >times; kill $COPROC_PID""")
    (guest.work / "timed").write_text("""histograms=$(<histograms.bt)
        launch=$EPOCHREALTIME; eval "$1" >out 2>&1 || exit; exit=$EPOCHREALTIME
        echo $launch $(<times) $exit""")
    programs = [str(guest.inquest), "/bin/bash", "/bin/sh",
                *(f"/usr/bin/{name}" for name in ("dd", "sleep", "trace-cmd", "bpftrace"))]
    guest.check(f"""modprobe -a ext4 crc32c_generic; modprobe brd rd_nr=1 rd_size=65536
        mkfs.ext4 -q -b 4096 -E lazy_itable_init=0 /dev/ram0; mount -o noatime /dev/ram0 /mnt
        dd if=/dev/zero of=/mnt/file bs=1M count=32 conv=fsync status=none
        mount -t debugfs debugfs /sys/kernel/debug
        mkdir {ROOT}; cd {ROOT}; mkdir tmp run proc sys dev mnt
        cp -L --parents /etc/ld.so.cache {shlex.join(files_of(programs))} .
        cp $WORK/histograms.bt $WORK/timed .
        for directory in proc sys dev mnt; do mount --rbind /$directory $directory; done""", timeout=900)


def time_tool(guest: Guest, tool: str, functions: str = FUNCTIONS, reads: int = READS,
              workload: str = "reads") -> Timing:
    printed = guest.check(f"""cd {ROOT}; rm -f times; ulimit -n 16384; cp $WORK/{workload} workload
        export functions='{functions}' reads={reads} BPFTRACE_MAX_PROBES=4096 BPFTRACE_MAX_BPF_PROGS=4096
        chroot . /bin/bash timed {shlex.quote(TOOLS[tool].command)} || {{ tail out; exit 1; }}
        {TOOLS[tool].reads_seen}""", timeout=3600)
    if tool == "trace-cmd":
        # Its report would take minutes under emulation.
        report = subprocess.check_output(["trace-cmd", "report", guest.work / "trace.dat"], text=True)
        printed += f" {report.count(f' {READER}()')}"
    launch, start, end, exited, *seen = map(float, printed.split())
    if reads == READS and seen != [reads]:
        raise RuntimeError(f"{tool} saw {seen} of {reads} reads")
    return Timing(start - launch, end - start, exited - end)


def figures(guest: Guest) -> Iterator[Figure]:
    prepare(guest)
    timings = interleaved({tool: partial(time_tool, guest, tool) for tool in TOOLS}, ROUNDS)
    plain_s = [timing.workload_s for timing in timings.pop("nothing")]
    for tool, runs in timings.items():
        name = f"{guest.series}, {tool}"
        target = "less than bpftrace" if tool == "inquest" else ""
        slow_down_target = SLOW_DOWN_TARGETS.get(tool, "") if guest.series == "6.12" else target
        start_s, workload_s, end_s = zip(*runs, strict=True)
        yield Figure(f"{name}: start", start_s, "{:.2f} s", target)
        yield Figure(f"{name}: slow-down", ratios(workload_s, plain_s), "{:.2f} x", slow_down_target)
        yield Figure(f"{name}: end", end_s, "{:.2f} s", target)
    plain, traced = (time_tool(guest, tool, workload="pipe").workload_s
                     for tool in ("nothing", "inquest, no subsystem"))
    yield Figure(f"{guest.series}, inquest, no subsystem: slow-down of two processes that wake each other",
                 [traced / plain], "{:.2f} x")
    whole = [time_tool(guest, "inquest", SUBSYSTEMS, reads=1).start_s for _ in range(ROUNDS)]
    yield Figure(f"{guest.series}, inquest: start for `{SUBSYSTEMS}`", whole, "{:.2f} s",
                 "under 2 s" if guest.series == "6.12" else "")


def opening_of_report() -> Figure:
    subprocess.run([REPOSITORY / "scripts/install-npm"], check=True)
    with tempfile.TemporaryDirectory() as work:
        with Guest("6.12", icount=True, work=Path(work)) as guest:
            report = TraceRig(guest).trace_tar().directory / "report.html"
        printed = subprocess.check_output(["node", REPOSITORY / "bench/trace_report.mjs", report], text=True)
    return Figure("opening the report of a `tar` of 2,000 files, in real time", list(map(float, printed.split())),
                  "{:.2f} s", "under 2 s")


def measure() -> list[Figure]:
    found: list[Figure] = []
    for series in ("6.1", "6.12"):
        with Guest(series, icount=True) as guest:
            found += figures(guest)
    return [*found, opening_of_report()]
