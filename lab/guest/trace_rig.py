"""Runs `inquest trace` in a guest, on a disk with a slow part, and ftrace's own function graph to compare it with."""

import itertools
import json
import re
import shlex
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.guest.qemu import Guest
from lab.guest.trace_workloads import BLOCK, FIRST_SLOW_BLOCK, SLOW_BLOCKS

WORKLOAD = "python3 -IS lab/guest/trace_workloads.py"
LOCAL_FILE = "/srv/export/data"
NFS_FILE = "/mnt/nfs/data"
TRACING = "/sys/kernel/tracing"
MEMORY_ROOT = "/run/root"
WAITS = "python3 -IS /wait_workloads.py"  # in that root

_numbers = itertools.count(1)


def files_of(programs: list[str]) -> set[str]:
    """The programs and their libraries."""
    return {*programs, *re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))}


@dataclass
class Trace:
    status: int
    stdout: str
    stderr: str
    directory: Path
    summary: dict[str, Any]

    def calls(self, function: str) -> int:
        return sum(entry["calls"] for entry in self.summary["functions"] if entry["name"] == function)

    def all_calls(self) -> int:
        return sum(entry["calls"] for entry in self.summary["functions"])

    def own_threads(self) -> tuple[Counter[str], Counter[tuple[str, str]]]:
        """Calls and edges without those of workers and interrupts."""
        calls = Counter({one["name"]: one["calls"] - one["async_calls"] for one in self.summary["functions"]})
        edges: Counter[tuple[str, str]] = Counter()
        for edge in self.summary["edges"]:
            edges[edge["caller"], edge["callee"]] += edge["calls"] - edge["async_calls"]
        return +calls, +edges


class Tracer:
    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self._launch = "$INQUEST"

    def run_from_memory(self) -> None:
        """Later traces run in a root of copied programs, with the mounts that there are now.

        A guest that counts instructions sees a wait for the host's files as a long one, and longer on a busy host.
        """
        names = "python3 sh sleep yes head chrt setsid dd seq tar nice cat true touch".split()
        files = files_of([str(self.guest.inquest), *(f"/usr/bin/{name}" for name in names)])
        self.guest.check(f"""mkdir -p {MEMORY_ROOT}/run; ln -sfn usr/bin {MEMORY_ROOT}/bin
            cp lab/guest/wait_workloads.py /busybox {MEMORY_ROOT}
            python=$(echo /usr/lib/python3.*)
            cp -rL --parents /etc/ld.so.cache {shlex.join(files)} {MEMORY_ROOT}
            cp -r --parents $python/{{os,keyword,operator,reprlib}}.py $python/{{collections,lib-dynload/mmap*}} \\
                $python/encodings/{{__init__,aliases,utf_8}}.py {MEMORY_ROOT}
            for directory in /proc /sys /dev /mnt /srv /tmp $WORK; do
                mkdir -p $directory {MEMORY_ROOT}/$directory; mount --rbind $directory {MEMORY_ROOT}/$directory
            done""", timeout=900)
        self._launch = f"/busybox chroot {MEMORY_ROOT} $INQUEST"

    def trace(self, arguments: str, script: str = "{}") -> Trace:
        """`script` is shell code around the command, which stands at its {}."""
        directory = self.guest.work / f"trace-{next(_numbers)}"
        done = self.guest.run(script.replace("{}", f"{self._launch} trace --out {directory} {arguments}"), timeout=900)
        if not (directory / "summary.json").exists():
            raise AssertionError(f"no summary:\n{done.stdout}\n{done.stderr}")
        return Trace(*done, directory, json.loads((directory / "summary.json").read_text()))


class TraceRig(Tracer):
    def __init__(self, guest: Guest) -> None:
        super().__init__(guest)
        # An attribute that expires between two runs would add a request to one of them.
        guest.check("""lab/guest/nfs_rig.sh up
            lab/guest/nfs_rig.sh file data 8
            lab/guest/nfs_rig.sh mount /mnt/nfs 4.2 actimeo=3600""", timeout=900)

    def slow_part(self, delay_ms: int) -> None:
        """Delays reads of the file's slow part, for ext4 and NFS alike, and empties the server's cache."""
        found = self.guest.check(f"filefrag -e -b{BLOCK} {LOCAL_FILE}")
        start = next(
            int(physical) + FIRST_SLOW_BLOCK - int(first)
            for first, last, physical in re.findall(r"(?m)^ *\d+: +(\d+)\.\. *(\d+): +(\d+)", found)
            if int(first) <= FIRST_SLOW_BLOCK and FIRST_SLOW_BLOCK + SLOW_BLOCKS - 1 <= int(last)
        ) * BLOCK // 512
        size = SLOW_BLOCKS * BLOCK // 512
        # The long delay of writes, which never come, keeps dm-delay from spinning: see lab/guest/nfs_rig.sh.
        self.guest.check(f"""export DM_DISABLE_UDEV=1
            dmsetup reload nfs-disk <<END
            0 {start} linear /dev/ram0 0
            {start} {size} delay /dev/ram0 {start} {delay_ms} /dev/ram0 {start} 50
            {start + size} $(($(cat /sys/block/ram0/size) - {start + size})) linear /dev/ram0 {start + size}\nEND
            lab/guest/nfs_rig.sh thaw
            lab/guest/nfs_rig.sh forget""")

    def trace_tar(self) -> Trace:
        self.guest.check(f"{WORKLOAD} files /srv/export/tree 2000")
        tracer = Tracer(self.guest)
        tracer.run_from_memory()
        return tracer.trace("vfs,ext4,mm,block -- tar cf /srv/export/tree.tar -C /srv/export tree")

    def function_graph(self, subsystems: str, command: str) -> tuple[Counter[str], Counter[tuple[str, str]]]:
        """The command's calls outside interrupts, and their edges, as the kernel itself prints them."""
        self.guest.check(f"""$INQUEST trace {subsystems} --dry-run >/tmp/names
            t={TRACING}
            awk 'NR == FNR {{ wanted[$1]; next }} $1 in wanted {{ print FNR }}' /tmp/names \\
                $t/available_filter_functions >$t/set_ftrace_filter
            echo 0 >$t/tracing_on
            echo 8192 >$t/buffer_size_kb
            echo function_graph >$t/current_tracer
            for option in latency-format nofuncgraph-duration nofuncgraph-cpu; do echo $option >$t/trace_options; done
            (echo $BASHPID >$t/set_ftrace_pid; echo 1 >$t/tracing_on; exec {command})
            echo 0 >$t/tracing_on
            dd if=$t/trace of=$WORK/function-graph obs=256k status=none
            echo nop >$t/current_tracer
            echo >$t/set_ftrace_filter
            echo >$t/set_ftrace_pid
            echo 1 >$t/tracing_on""", timeout=900)
        return parse_function_graph((self.guest.work / "function-graph").read_text())

    def attached(self) -> str:
        """Whatever is attached to the kernel or set in ftrace: nothing, between traces."""
        return self.guest.check(f"""cd {TRACING}
            cat enabled_functions current_tracer set_ftrace_filter set_ftrace_pid trace_clock options/function-fork
            bpftool link list""")


def parse_function_graph(text: str) -> tuple[Counter[str], Counter[tuple[str, str]]]:
    calls: Counter[str] = Counter()
    edges: Counter[tuple[str, str]] = Counter()
    stack: list[tuple[int, str]] = []
    # The third flag is a dot outside interrupts. Indentation gives the depth.
    for indent, name in re.findall(r"(?m)^ *\S\S\.\S+ *\|( +)([\w.]+)(?: \[\w+\])?\(\)", text):
        while stack and stack[-1][0] >= len(indent):
            stack.pop()
        calls[name] += 1
        if stack:
            edges[stack[-1][1], name] += 1
        stack.append((len(indent), name))
    return calls, edges
