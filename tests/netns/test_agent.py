"""The agent's life: stopping, dying, running out of disk, and being called wrongly."""

import datetime
import fcntl
import itertools
import json
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from demo.binary import inquest_binary
from demo.netns.sites import SITES_TOML
from demo.wait import wait_for
from tests.netns.traffic_bench import UDP_PORT, bench, rows_of, total


@pytest.fixture
def b():
    with bench() as ready:
        yield ready


def send(b, uid, count=100):
    """Exactly 100 IP bytes for each of `count`."""
    b.run_flow(uid, "udp", b.ny.address, UDP_PORT, count, 72)


def wait_until_stored(agent, uid, count=100):
    wait_for(lambda: total(rows_of(agent), uid=uid) == count * 100, f"the bytes of {uid}", every=0.2)


def seconds(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def test_sigterm_loses_nothing_and_the_time_until_the_next_start_is_a_gap(b):
    agent = b.host.start_agent()
    began = int(time.time()) + 1
    wait_for(lambda: time.time() > began, "the next second")
    send(b, 5001)
    agent.stop()
    stopped = time.time()
    time.sleep(3)
    restarted = time.time()
    agent = b.host.start_agent()
    ready = time.time()
    send(b, 5001)
    agent.stop()

    answer = agent.query("who", "--since", began, "--by", "uid")
    assert total(answer["rows"], uid=5001) == 2 * 100 * 100
    (gap,) = [gap for gap in answer["gaps"] if "not running" in gap["reason"]]
    assert began < seconds(gap["since"]) <= stopped + 1 and restarted - 1 <= seconds(gap["until"]) <= ready
    assert (gap["host"], gap["source"]) == ("chi-1", "traffic")


def test_kill_9_leaves_a_store_that_opens_and_nothing_counts_twice(b):
    agent = b.host.start_agent()
    send(b, 5001)
    wait_until_stored(agent, 5001)
    agent.kill()
    assert total(rows_of(agent), uid=5001) == 100 * 100
    agent = b.host.start_agent()
    send(b, 5002)
    agent.stop()
    rows = rows_of(agent)
    assert (total(rows, uid=5001), total(rows, uid=5002), total(rows, site="ny")) == (10_000, 10_000, 20_000)


def test_two_agents_on_one_host_each_count_everything(b):
    agents = [b.host.start_agent(data=b.lab.directory / name) for name in ("one", "other")]
    send(b, 5001)
    for agent in agents:
        wait_until_stored(agent, 5001)
    for agent in agents:
        agent.stop()
        assert total(rows_of(agent), site="ny") == 10_000
        assert agent.query("interfaces")["rows"][0]["sent_bytes"] >= 10_000
        assert "another program" not in agent.ask("who")


def test_a_full_disk_is_reported_and_costs_no_bytes_once_it_is_freed(b):
    disk = b.lab.directory / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "small", disk], check=True)
    try:
        agent = b.host.start_agent(data=disk / "data")
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
        send(b, 5001)
        agent.wait_for_log("disk is full")
        send(b, 5002)
        (disk / "filler").unlink()
        agent.wait_for_log("works again")
        agent.stop()
        assert [total(rows_of(agent), uid=uid) for uid in (5001, 5002)] == [10_000, 10_000]
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_frozen_agent_loses_nothing_and_says_when_it_was_held_up(b):
    agent = b.host.start_agent()
    agent.process.send_signal(signal.SIGSTOP)
    send(b, 5001)
    time.sleep(5)
    agent.process.send_signal(signal.SIGCONT)
    wait_until_stored(agent, 5001)
    agent.stop()
    assert any("held up" in gap["reason"] for gap in agent.query("who")["gaps"])


def test_a_directory_that_hangs_delays_only_the_name():
    with bench({"alice": 5001}) as b:
        def names():
            return {row["user"] for row in rows_of(agent) if row["uid"] == 5001}

        agent = b.host.start_agent()
        # Whoever opens the lab's password file waits until this lease on it ends.
        with open(b.lab.directory / "passwd", "r+") as passwd:
            fcntl.fcntl(passwd, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(passwd, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            send(b, 5001)
            wait_until_stored(agent, 5001)
            assert names() == {"5001"}
        wait_for(lambda: names() == {"alice"}, "the name", every=0.3)
        agent.stop()


def start_wrongly(b, *extra, privileged=True, config=SITES_TOML):
    argv = [inquest_binary(), "agent", "--cgroup", b.host.cgroup, "--config", b.lab.write("wrong.toml", config), *extra]
    if not privileged:
        argv = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", *argv]
    done = b.host.run(argv, check=False)
    assert done.stderr.count("error: ") == 1 and "ready" not in done.stderr.replace("already", ""), done.stderr
    return done


def test_a_second_agent_on_the_same_store_is_refused(b):
    agent = b.host.start_agent()
    done = start_wrongly(b, "--data", agent.data)
    assert done.returncode == 1 and "another agent or hub is already using the store" in done.stderr
    agent.stop()


def test_a_missing_privilege_is_named_by_the_agent_and_by_doctor(b):
    done = start_wrongly(b, "--data", b.host.data, privileged=False)
    assert done.returncode == 1 and "CAP_BPF" in done.stderr and "run as root" in done.stderr
    doctor = b.host.run(["setpriv", "--bounding-set=-all", inquest_binary(), "doctor", "--json"], check=False)
    (traffic,) = [row for row in json.loads(doctor.stdout)["rows"] if row["subject"] == "traffic"]
    assert doctor.returncode == 1 and traffic["status"] == "failed" and "CAP_BPF" in traffic["advice"]


def test_three_capabilities_are_enough(b):
    argv = ["setpriv", "--bounding-set=-all,+bpf,+perfmon,+net_admin", inquest_binary(), "top", "--count", 1,
            "--cgroup", b.host.cgroup]
    assert "owner" in b.host.run(argv).stdout


def test_doctor_tells_an_ordinary_user_the_cost_of_this_hosts_agent_and_of_no_other(b):
    agent = b.host.start_agent()
    b.ny.start_agent()
    doctor = b.host.run([shutil.copy(inquest_binary(), b.lab.directory), "doctor", "--json"], uid=5001, check=False)
    (cost,) = [row["detail"] for row in json.loads(doctor.stdout)["rows"] if row["subject"] == "cost"]
    assert f"process {agent.process.pid} used" in cost and "only if doctor runs as root" in cost


def test_doctor_names_the_uplink_and_the_site(b):
    done = b.host.run([inquest_binary(), "doctor", "--config", b.lab.config, "--cgroup", b.host.cgroup])
    assert "uplinks: eth0" in done.stdout and "this host is in chi" in done.stdout


@pytest.mark.parametrize("config, message", [
    ('[sites]\nchi = ["10.5.1.0/24"]\n[store]\nmax_sise = "1 GB"\n', "wrong.toml:4: unknown key 'max_sise' in [store]"),
    ('[sites]\nchi = [\n "10.5.1.0/24",\n "10.5.300.0/24"]\n',
     "wrong.toml:4: '10.5.300.0/24' is not an address prefix"),
    ('[sites]\nny = ["10.5.1.0/24"]\nchi = ["10.5.1.0/24"]\n', "wrong.toml:3: the prefix 10.5.1.0/24 is in two sites"),
])
def test_a_bad_configuration_gets_one_message_with_its_line(b, config, message):
    done = start_wrongly(b, "--data", b.host.data, config=config)
    assert done.returncode == 2 and message in done.stderr
    assert not b.host.data.exists()


def test_a_hook_that_the_kernel_lacks_is_named_by_doctor_and_in_answers(b):
    types, hook = Path("/sys/kernel/btf/vmlinux"), b"btf_trace_tcp_rcv_space_adjust"
    without_hook = b.lab.directory / "vmlinux"
    without_hook.write_bytes(types.read_bytes().replace(hook, hook.upper()))
    script = f"mount --bind {without_hook} {types} && exec $@ --cgroup {b.host.cgroup}"
    inquest = ["unshare", "--mount", "sh", "-c", script, "-", inquest_binary()]

    top = b.host.spawn([*inquest, "top", "--by", "uid"], stdout=subprocess.PIPE)
    top.stdout.readline()
    b.run_flow(5001, "udp", b.ny.address, UDP_PORT, 10, 972)
    screens = itertools.islice(top.stdout, 1000)
    assert any(re.match(r" *5001 .* 10(\.0)? kB", line) for line in screens)
    assert any("no tcp_rcv_space_adjust" in line for line in screens)
    assert "no tcp_rcv_space_adjust" in b.host.run([*inquest, "doctor"]).stdout
