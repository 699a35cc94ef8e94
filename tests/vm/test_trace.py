"""`inquest trace` on real kernels. The guest's clock counts instructions, so a busy host changes no latency."""

import json
import re
import shlex
import subprocess

import pytest

from lab.guest.trace_rig import LOCAL_FILE, NFS_FILE, TRACING, WORKLOAD, TraceRig
from lab.guest.trace_workloads import FIRST_SLOW_BLOCK
from lab.paths import REPOSITORY

pytestmark = [pytest.mark.long_file, pytest.mark.kernels("5.10", "newest")]

GUEST_OPTIONS = {"icount": True}
READS = 60
WORKLOADS = {
    "ext4": (f"{WORKLOAD} read {LOCAL_FILE} {READS}", {"ext4_file_read_iter": READS}),
    "nfs,sunrpc": (f"{WORKLOAD} read {NFS_FILE} {READS}", {"nfs_file_read": READS, "nfs_readpage_done": READS}),
    "tcp": (f"{WORKLOAD} tcp {READS}", {"tcp_sendmsg": 2 * READS, "tcp_recvmsg": 2 * READS}),
}
DD = f"dd if={LOCAL_FILE} of=/dev/null bs=4k status=none"


@pytest.fixture(scope="module")
def rig(guest):
    return TraceRig(guest)


def has_kprobe_multi(rig):
    return rig.guest.kernel.has_option("FPROBE")


def innermost(rig, function):
    """Some kernels have inlined this function's callee, and others have not."""
    callee = {"ext4_file_read_iter": "ext4_dio_read_iter", "nfs_file_direct_read": "nfs_direct_wait",
              "vfs_read": "new_sync_read"}[function]
    return callee if rig.guest.run(f"grep -qw {callee} /proc/kallsyms").status == 0 else function


def in_background(then):
    """Starts the trace as a job of its own, as a terminal would, and goes on once it is ready."""
    return f"""set -m; rm -f /tmp/log; {{}} 2>/tmp/log & job=$!
        until grep -qs ^ready /tmp/log; do kill -0 $job || exit; sleep 0.2; done
        {then}
        wait $job; status=$?; cat /tmp/log >&2; exit $status"""


@pytest.mark.parametrize("subsystems", [
    "nfs,sunrpc", pytest.param("ext4", marks=pytest.mark.full), pytest.param("tcp", marks=pytest.mark.full)])
def test_calls_and_edges_are_those_of_ftrace_and_of_the_workload(rig, subsystems):
    command, expected = WORKLOADS[subsystems]
    # Two runs are compared. A worker that ran beside one of them would change which thread does a part of the work.
    command = f"chrt --fifo 1 {command.replace(' read ', ' spaced ').replace(' tcp ', ' spaced_tcp ')}"
    rig.guest.check(command)
    trace = rig.trace(f"{subsystems} -- {command}")
    true_calls, true_edges = rig.function_graph(subsystems, command)
    calls, edges = trace.own_threads()

    assert trace.summary["engine"] == ("kprobe-multi" if has_kprobe_multi(rig) else "ftrace")
    assert {name: trace.calls(name) for name in expected} == expected
    assert len(true_edges) >= 5
    assert calls == true_calls
    assert edges == true_edges
    assert (trace.summary["lost_events"], trace.summary["missed_exits"]) == (0, 0)


@pytest.mark.kernels("5.10")
def test_busy_neighbours_add_no_call_and_handed_off_work_is_drawn(rig):
    # The neighbours pause outside the traced command, or the emulator would spend minutes on them.
    def paused(command):
        return f"""{command.removesuffix(str(READS))} 9999999 & pids="$pids $!"
            until [ -e /proc/$!/fd/4 ] || [ /proc/$!/fd/3 -ef {LOCAL_FILE} ] || [ /proc/$!/fd/3 -ef {NFS_FILE} ]; do
                sleep 0.02
            done
            kill -STOP $!"""

    commands = [command for command, _ in WORKLOADS.values()]
    together = f"set -e; kill -CONT $pids; {' & '.join(commands)}; wait; kill -STOP $pids"
    trace = rig.trace(f'ext4,nfs,sunrpc,tcp -- sh -c "{together}"',
                      "\n".join([*map(paused, commands), "{}; status=$?; kill -9 $pids; exit $status"]))

    assert trace.status == 0, "the neighbours ended early"
    for name in ("ext4_file_read_iter", "nfs_file_read", "nfs_readpage_done", "nfs_direct_read_completion"):
        assert trace.calls(name) == READS, name
    assert trace.own_threads()[0]["tcp_recvmsg"] == 2 * READS
    handed_on = {edge["callee"] for edge in trace.summary["edges"] if edge["async"]}
    assert {"rpc_async_schedule", "tcp_v4_rcv"} <= handed_on
    assert trace.summary["lost_events"] == 0


@pytest.mark.parametrize("subsystems, file, waits_in", [
    ("ext4", LOCAL_FILE, "ext4_file_read_iter"),
    pytest.param("nfs,sunrpc", NFS_FILE, "nfs_file_direct_read", marks=pytest.mark.full)], ids=["ext4", "nfs"])
@pytest.mark.kernels("newest")
def test_injected_delays_are_flagged_and_blamed_on_the_wait(rig, subsystems, file, waits_in):
    waits_in = innermost(rig, waits_in)
    rig.slow_part(20)
    trace = rig.trace(f"{subsystems} -- {WORKLOAD} read {file} 500 40")

    assert "delayed 40" in trace.stdout
    anomalies = trace.summary["anomalies"]
    right = [one for one in anomalies if one["duration_ns"] >= 15e6 > 10 * one["usual_ns"]
             and one["state"] == "waited" and one["function"] == one["path"][-1] == waits_in]
    print(f"{len(right)} of 40 delays flagged, and {len(anomalies) - len(right)} of {trace.all_calls()} other calls")
    assert 38 <= len(right) <= 40
    assert (len(anomalies) - len(right)) * 10_000 < trace.all_calls()
    assert f"slow: {waits_in} waited" in trace.stderr


@pytest.mark.kernels("newest")
def test_the_report_shows_a_newcomer_the_way_of_a_read(rig):
    rig.slow_part(40)
    hostile = shlex.quote("/tmp/busybox<!--<script><img>")
    # A static program in the guest's memory: a wait for the host's files would be drawn too, and vary.
    read = f"/busybox dd if={NFS_FILE} of=/dev/null bs=4k iflag=direct skip={FIRST_SLOW_BLOCK - 67} count=70"
    trace = rig.trace(f"vfs,mm,nfs,sunrpc -- {hostile} env X=y {read} status=none",
                      f"ln -sf /busybox {hostile}; {{}} >/tmp/said 2>&1")

    subprocess.run([REPOSITORY / "scripts/install-npm"], check=True)
    subprocess.run(["node", REPOSITORY / "tests/browser/trace_report.mjs", trace.directory,
                    innermost(rig, "nfs_file_direct_read")], check=True)


@pytest.mark.kernels("newest")
def test_the_report_of_a_tar_is_readable_in_a_narrow_window_and_a_wide_one(rig):
    subprocess.run([REPOSITORY / "scripts/install-npm"], check=True)
    subprocess.run(["node", REPOSITORY / "tests/browser/trace_layout.mjs", rig.trace_tar().directory], check=True)


@pytest.mark.kernels("newest")
def test_a_trace_is_the_callers_alone_and_holds_no_argument(rig):
    said = rig.guest.check("""cd /tmp; umask 022; echo 'read -r _ </proc/version' >job.sh
        SUDO_UID=5001 SUDO_GID=5001 $INQUEST trace vfs_read --out traces/a -- sh job.sh --password=hunter2 >said 2>&1
        stat -c '%u %a' traces traces/a traces/a/*
        grep -rl hunter2 said traces || grep -c '"target": *"job.sh"' traces/a/summary.json
        ln -s traces planted; chown -h 5002 planted
        $INQUEST trace vfs_read --out planted -- true 2>/dev/null || echo "refused with $?"
        """)
    assert said.splitlines() == [*["5001 700"] * 2, *["5001 600"] * 4, "1", "refused with 2"]


@pytest.mark.full
def test_cache_hits_and_slow_misses_are_both_usual_until_a_baseline_says_otherwise(rig):
    command = f"{WORKLOAD} mixed {LOCAL_FILE} 600"
    rig.slow_part(0)
    quick = rig.trace(f"ext4 -- {command}")
    rig.slow_part(20)
    slow = rig.trace(f"ext4 -- {command}")
    compared = rig.trace(f"ext4 --baseline {quick.directory} -- {command}")

    assert slow.summary["functions"][0]["waited_ns"] > 50 * 15e6
    assert quick.summary["anomalies"] == slow.summary["anomalies"] == []
    assert len(compared.summary["anomalies"]) == 50
    assert compared.summary["changes"][0]["function"] == "ext4_file_read_iter"


@pytest.mark.kernels("5.10")
def test_a_running_process_is_followed_with_its_threads_and_children(rig):
    trace = rig.trace("ext4 --pid $target", f"""rm -f /tmp/go /tmp/said
        {WORKLOAD} threads {LOCAL_FILE} 25 /tmp/go >/tmp/said & target=$!
        until [ -s /tmp/said ]; do sleep 0.2; done
        {in_background("touch /tmp/go")}""")

    assert (trace.status, trace.calls("ext4_file_read_iter")) == (0, 75)


@pytest.mark.kernels("newest")
def test_the_command_runs_once_and_its_status_is_ours_and_every_file_is_written(rig):
    before = rig.attached()
    trace = rig.trace(f"vfs,block,mm,sched,ext4 -- sh -c 'echo ran; {DD} count=9 iflag=direct; exit 7'")

    assert (trace.status, trace.stdout.count("ran\n"), trace.calls("ext4_file_read_iter")) == (7, 1, 9)
    assert trace.own_threads()[1][innermost(rig, "vfs_read"), "ext4_file_read_iter"] == 9
    assert {one["subsystem"] for one in trace.summary["functions"]} == {"vfs", "block", "mm", "sched", "ext4"}
    assert trace.calls("copy_from_kernel_nofault") == 0, "the probes have traced themselves"
    assert rig.attached() == before
    timeline = json.loads((trace.directory / "trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "ext4_file_read_iter" for event in timeline) == 9
    subprocess.run(["nop", trace.directory / "graph.dot"], check=True, capture_output=True)


@pytest.mark.kernels("5.10")
def test_ctrl_c_ends_the_command_and_still_reports(rig):
    before = rig.attached()
    interrupt = in_background("until [ -e /tmp/read ]; do sleep 0.1; done; kill -INT -$job")
    trace = rig.trace(f"ext4 -- sh -c '{DD} count=5; touch /tmp/read; exec sleep inf'",
                      f"rm -f /tmp/read\n{interrupt}")

    assert (trace.status, trace.calls("ext4_file_read_iter")) == (130, 5)
    assert rig.attached() == before


@pytest.mark.kernels("5.10")
def test_kill_9_leaves_no_probe_attached(rig):
    before = rig.attached()
    script = in_background(f"grep -c ext4 {TRACING}/enabled_functions; kill -9 -$job")
    killed = rig.guest.run(script.replace("{}", "$INQUEST trace ext4 -- sleep inf"))

    assert killed.status == 137
    assert int(killed.stdout) > 500
    assert any(rig.attached() == before for _ in range(20))


@pytest.mark.kernels("newest")
def test_where_function_probes_are_refused_tracepoints_serve_and_it_says_so(rig):
    rig.slow_part(20)
    trace = rig.trace(f"ext4 -- {WORKLOAD} read {LOCAL_FILE} 400 10", f"""
        mount --bind /dev/null {TRACING}/available_filter_functions
        mount --bind /dev/null {TRACING}/available_filter_functions_addrs
        {{}}; umount {TRACING}/available_filter_functions*""")

    assert trace.summary["engine"] == "tracepoints"
    assert "uses tracepoints" in trace.stderr
    assert trace.calls("ext4_es_lookup_extent_enter") == trace.calls("preadv2()") == 400
    assert sum(one["function"] == "preadv2()" for one in trace.summary["anomalies"]) == 10


@pytest.mark.kernels("newest")
def test_a_mistyped_name_gets_a_suggestion_and_the_command_does_not_run(rig):
    refused = rig.guest.run("$INQUEST trace ext4,sunprc -- echo ran")

    assert (refused.status, refused.stdout) == (2, "")
    assert "did you mean 'sunrpc'" in refused.stderr


@pytest.mark.full
def test_a_target_that_preempts_a_stranger_inside_our_programs_loses_no_system_call(rig):
    (rig.guest.work / "urgent.sh").write_text("""exec 3<>/tmp/silent 4>/dev/null; kill -CONT $stranger
        for _ in {1..200}; do read -ru 3 -t 0.001; printf x >&4; done
        kill $stranger; bpftool -j prog show >$WORK/programs.json""")
    trace = rig.trace("vfs_write -- chrt --fifo 1 bash $WORK/urgent.sh", """mkfifo /tmp/silent
        dd if=/dev/zero of=/dev/null bs=1 & export stranger=$!; kill -STOP $stranger; {}""")

    skipped = sum(one.get("recursion_misses", 0) for one in json.loads((rig.guest.work / "programs.json").read_text()))
    assert skipped > 0 or rig.guest.series != "newest"
    assert int(re.search(r"(\d+)  write\(\)", trace.stderr)[1]) == trace.calls("vfs_write") > 200
    assert (trace.summary["lost_events"], trace.summary["missed_exits"]) == (0, 0)


@pytest.mark.full
def test_hidden_addresses_cost_the_functions_only_where_bpf_cannot_name_them(rig):
    trace = rig.trace(f"ext4 -- {DD} count=7 iflag=direct",
                      "echo 2 >/proc/sys/kernel/kptr_restrict; {}; echo 0 >/proc/sys/kernel/kptr_restrict")

    if rig.guest.series == "5.10":
        assert "hides the addresses" in trace.stderr
        assert (trace.summary["engine"], trace.calls("ext4_es_lookup_extent_enter")) == ("tracepoints", 7)
    else:
        assert trace.calls("ext4_file_read_iter") == 7


@pytest.mark.full
def test_the_list_gives_each_module_the_size_that_ftrace_does(rig):
    listed = dict(line.split()[:2] for line in rig.guest.check("$INQUEST trace --list").splitlines())
    true_size = rig.guest.check(f"grep -v ^__ftrace_invalid {TRACING}/available_filter_functions | grep -cF [ext4]")

    assert listed["ext4"] == true_size.strip()
    assert all(int(listed[name]) > 50 for name in "vfs block mm sched net tcp udp nfs sunrpc".split())


@pytest.mark.full
def test_lost_events_are_counted_and_leave_no_false_edge(rig):
    command = f"{DD} count=2000 iflag=direct"
    whole = rig.trace(f"ext4 -- {command}")
    starved = rig.trace(f"ext4 --buffer 64KiB -- chrt --fifo 1 {command}")

    assert starved.summary["lost_events"] > 0
    assert "events were lost" in starved.stderr
    assert 0 < starved.calls("ext4_file_read_iter") < whole.calls("ext4_file_read_iter") == 2000
    assert set(starved.own_threads()[1]) <= set(whole.own_threads()[1])


@pytest.mark.full
def test_a_long_run_drops_hot_tiny_functions_and_stops_growing(rig):
    resident = "awk '/^RssAnon/ { print \"resident\", $2 }' /proc/$PPID/status"
    workload = f"dd if={LOCAL_FILE} of=/dev/null bs=1 count=150000 status=none; {resident}"
    (rig.guest.work / "long.sh").write_text("\n".join([workload] * 3))
    trace = rig.trace("vfs,ext4 -- sh $WORK/long.sh")

    first, _, last = map(int, re.findall(r"resident (\d+)", trace.stdout))
    assert last < first + 2048
    assert (trace.calls("ext4_file_read_iter"), trace.summary["lost_events"]) == (450_000, 0)
    dropped = [one for one in trace.summary["functions"] if one["dropped"]]
    assert dropped
    assert all(f"dropped {one['name']} after" in trace.stderr for one in dropped)


@pytest.mark.full
def test_a_cgroup_is_traced_for_a_set_time_even_from_a_pid_namespace_without_tracefs(rig):
    group = "/sys/fs/cgroup/job"
    work = f"(echo $BASHPID >{group}/cgroup.procs; sleep 0.5; exec {DD} count=7); {DD} count=100; kill -INT $job"
    by_cgroup = rig.trace(f"ext4 --cgroup {group}", f"mkdir -p {group}\n{in_background(work)}")
    timed = rig.trace("ext4 --duration 1s -- sleep inf")
    contained = rig.trace(f"ext4 -- {DD} count=7 iflag=direct",
                          f"unshare --pid --fork --mount-proc sh -c \"umount {TRACING}; {{}}\"")

    assert by_cgroup.calls("ext4_file_read_iter") == 7
    assert timed.status == 143
    assert 1e9 <= timed.summary["duration_ns"] < 2e9
    assert contained.summary["engine"] == ("kprobe-multi" if has_kprobe_multi(rig) else "tracepoints")
    assert contained.calls("ext4_file_read_iter" if has_kprobe_multi(rig) else "ext4_es_lookup_extent_enter") == 7


@pytest.mark.full
def test_somebody_elses_use_of_ftrace_is_left_alone(rig):
    refused = rig.guest.run(f"""echo 1 >{TRACING}/events/sched/sched_process_exec/enable
        $INQUEST trace ext4 --engine ftrace -- echo ran; echo $?
        cat {TRACING}/set_event; echo >{TRACING}/set_event""")

    assert refused.stdout == "1\nsched:sched_process_exec\n"
    assert "somebody else is using ftrace" in refused.stderr
