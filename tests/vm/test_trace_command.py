"""`inquest trace` wraps a command as `time` and `timeout` do, whatever that command is."""

import re
import subprocess

import pytest

from lab.guest.trace_rig import WAITS, Tracer

pytestmark = pytest.mark.kernels("6.12")

GUEST_OPTIONS = {"icount": True}
READER_OF_32_BITS = """
.globl _start
_start: mov $5, %eax; mov $path, %ebx; xor %ecx, %ecx; int $0x80; mov %eax, %ebx; mov $50, %edi
next:   mov $3, %eax; mov $byte, %ecx; mov $1, %edx; int $0x80; dec %edi; jnz next
        mov $1, %eax; xor %ebx, %ebx; int $0x80
.data
path:   .asciz "/dev/zero"
byte:   .byte 0
"""


@pytest.fixture(scope="module")
def tracer(guest):
    tracer = Tracer(guest)
    tracer.run_from_memory()
    return tracer


def test_input_output_and_status_are_the_commands_own(tracer):
    trace = tracer.trace("-- sh -c 'cat; exit 9'", "printf 'one\\ntwo' | {}")

    assert (trace.status, trace.stdout, trace.summary["exit_status"]) == (9, "one\ntwo", 9)
    assert "The command failed with status 9" in trace.stderr


def test_the_summary_goes_where_it_is_asked_for(tracer):
    assert "\ntrue took" in tracer.trace("--summary - -- true").stdout
    to_file = tracer.trace("--summary /tmp/summary -- true", "{}; echo; cat /tmp/summary")
    assert to_file.stdout.startswith("\n\ntrue took") and "took" not in to_file.stderr


def test_a_reader_that_leaves_ends_the_command_and_costs_no_report(tracer):
    assert tracer.trace("-- yes", "{} 2>&1 | head -c1").summary["exit_status"] == 128 + 13


def test_the_report_waits_neither_for_the_command_nor_for_a_full_pipe(tracer):
    trace = tracer.trace("--duration 1s -- sh -c 'trap \"\" TERM; echo $$ >/tmp/pid; exec yes'", """
        mkfifo /tmp/unread; exec 3<>/tmp/unread; reports=$(ls $WORK/*/trace.json)
        {} >&3 2>&3 & job=$!
        until [ "$(ls $WORK/*/trace.json)" != "$reports" ]; do sleep 1; done
        kill -9 $job $(</tmp/pid)""")

    assert "waiting for the pipe unread" in trace.summary["headline"]


@pytest.mark.parametrize("name", ["USR1", "HUP", "TERM"])
def test_a_signal_reaches_the_command(tracer, name):
    command = f"sh -c 'trap \"echo heard; exit 4\" {name}; touch /tmp/began; while :; do sleep 0.1; done'"
    trace = tracer.trace(f"-- {command}", f"""rm -f /tmp/began; {{}} &
        until [ -e /tmp/began ]; do sleep 0.1; done; kill -{name} $!; wait $!""")

    assert (trace.status, trace.stdout) == (4, "heard\n")


def test_children_that_outlive_the_command_are_followed_for_the_duration_or_named(tracer):
    command = "setsid -f sh -c 'sleep 2; exec dd if=/dev/zero of=/dev/null count=500 status=none'"
    followed = tracer.trace(f"vfs_write --duration 60s -- {command}")
    left = tracer.trace(f"vfs_write -- {command}", "{}; sleep 3")

    assert (followed.calls("vfs_write"), followed.summary["notices"]) == (500, [])
    assert followed.summary["duration_ns"] < 10e9
    assert followed.summary["headline"].startswith("setsid and its children took 2.")
    assert "children still ran" in left.stderr and "It reached none of the 1 function" in left.stderr


def test_a_thread_that_replaces_the_program_keeps_the_account(tracer):
    start = "_thread.start_new_thread(os.execv, ('/usr/bin/sleep', ['sleep', '2'])); time.sleep(99)"
    trace = tracer.trace(f'-- python3 -ISc "import _thread, os, time; {start}"')

    assert re.search(r"took 2\.\d\d s, and spent 2\.00 s .* waiting for a timer", trace.summary["headline"])


def test_time_across_lost_events_is_unknown_and_an_unseen_end_is_an_end(tracer):
    trace = tracer.trace("--buffer 64KiB --duration 60s -- chrt --fifo 1 sh -c 'yes | head -c 99M >/dev/null'")

    assert trace.summary["lost_events"] > 0 and trace.summary["duration_ns"] < 30e9
    assert "events were lost" in trace.summary["headline"] and "children" not in trace.stderr


def test_a_line_in_quotes_leaves_no_argument_and_a_bad_summary_file_runs_nothing(tracer):
    assert tracer.trace("-- 'mysql -pa/secret db'").summary["target"] == "mysql"
    assert tracer.guest.run("$INQUEST trace --summary /tmp -- echo ran")[:2] == (2, "")


def test_a_32_bit_programs_calls_have_their_own_names(tracer):
    subprocess.run("as --32 -o reader.o && ld -m elf_i386 -o reader reader.o", shell=True, check=True,
                   cwd=tracer.guest.work, input=READER_OF_32_BITS.encode())
    calls = {one["name"]: one["calls"] for one in tracer.trace("vfs_read -- $WORK/reader").summary["system_calls"]}

    assert (calls["read()"], calls["open()"], "close()" in calls) == (50, 1, False)


def test_two_thousand_sleeping_threads_hide_no_call(tracer):
    trace = tracer.trace(f"tcp -- {WAITS} sleepers 2000", "ip link set lo up; {}")

    assert (trace.calls("tcp_sendmsg"), trace.summary["lost_events"]) == (200, 0)
    assert trace.summary["thread_count"] == 2001


def test_a_baseline_compares_counts_and_waits_and_refuses_other_subsystems(tracer):
    loop = "sh -c 'for turn in $(seq {}); do /busybox usleep 50000; done'"
    few = tracer.trace(f"vfs_open,do_nanosleep -- {loop.format(4)}")
    many = tracer.trace(f"do_nanosleep,vfs_open --baseline {few.directory} -- {loop.format(40)}")
    refused = tracer.guest.run(f"$INQUEST trace vfs_open --baseline {few.directory} -- echo ran")

    assert f"The baseline is {few.directory}" in many.stderr
    assert "Calls of clock_nanosleep() went from 4 to 40." in many.stderr
    assert "Waiting for timers went from 200 ms to 2.00 s." in many.stderr
    assert (refused.status, refused.stdout) == (2, "")
    assert "that traced vfs_open,do_nanosleep, and this traces vfs_open" in refused.stderr
