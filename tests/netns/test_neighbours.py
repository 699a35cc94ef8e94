"""Other users of tc and BPF on the same devices: nothing of theirs fails, and nothing of ours stops silently."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from demo.netns.hosts import slurm_job
from demo.wait import wait_for
from lab.netns.pretend import add_vm, masquerade
from tests.netns.traffic_bench import MB, TCP_PORT, UDP_PORT, assert_matches, bench, rows_of, total

PASS_ALL = ["bpf", "bytecode", "1,6 0 0 4294967295,", "action", "pass"]


@pytest.fixture
def b():
    with bench() as ready:
        yield ready


def exchange(b):
    """A user's bytes each way, and some that have no owner and so need the uplink's hooks."""
    with b.counted() as truth:
        b.run_flow(5001, "tcp", b.ny.address, TCP_PORT, MB, 2 * MB)
        b.oslo.run(["ping", "-fqc100", "-s1000", b.host.address])
    return truth


def assert_uplink_matches(agent, truth):
    assert_matches(agent.query("interfaces", "--since", "2h")["rows"], truth, 0.001)
    assert total(rows_of(agent), "received_bytes", user="(unattributed)", site="oslo") == 100 * 1028


@pytest.mark.guest_only
def test_a_shaper_that_was_there_first_costs_neither_direction(b):
    b.host.ip("link add ifb9 type ifb", "link set ifb9 up")
    b.host.tc("qdisc add dev eth0 ingress",
              "filter add dev eth0 ingress matchall action mirred egress redirect dev ifb9")
    agent = b.host.start_agent()
    truth = exchange(b)
    agent.stop()
    assert_uplink_matches(agent, truth)


@pytest.mark.guest_only
def test_filters_that_come_later_at_the_first_priority_hide_nothing(b):
    agent = b.host.start_agent()
    b.host.tc("qdisc add dev eth0 clsact")
    for side in ("ingress", "egress"):
        b.host.run(["tc", "filter", "add", "dev", "eth0", side, "pref", 1, "handle", 1, *PASS_ALL])
    truth = exchange(b)
    agent.stop()
    assert_uplink_matches(agent, truth)


def test_a_rate_limit_can_be_set_on_a_tap_and_an_uplink_and_a_killed_agent_leaves_nothing(b):
    masquerade(b.host)
    guest = add_vm(b.host, "vnet0", "192.168.122.2", "192.168.122.1", 5001, slurm_job(1))
    before = b.host.run(["tc", "qdisc", "show"]).stdout
    agent = b.host.start_agent()
    assert b.host.run(["tc", "qdisc", "show"]).stdout == before
    # What libvirt runs for <bandwidth>.
    b.host.tc("qdisc add dev vnet0 ingress", "qdisc add dev eth0 ingress")
    with b.counted(relayed=True) as truth:
        guest.run([b.flow, "udp", b.ny.address, UDP_PORT, 100, 972])
    wait_for(lambda: total(rows_of(agent), uid=5001) == truth.sent_bytes, "the VM's bytes", every=0.5)
    agent.kill()
    b.host.tc("qdisc del dev vnet0 ingress", "qdisc del dev eth0 ingress")
    assert b.host.run(["tc", "qdisc", "show"]).stdout == before


def links_of(agent, kind):
    details = []
    for info in Path(f"/proc/{agent.process.pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            details.append(dict(line.split(":", 1) for line in info.read_text().splitlines()))
    return [each["link_id"].strip() for each in details if each.get("link_type", "").strip() == kind]


def gaps_of(agent):
    return [gap["reason"] for gap in json.loads(agent.ask("who", "--since", "2h", "--json"))["gaps"]]


@pytest.mark.parametrize("kind, reason", [("tcx", "detached the hook on eth0"),
                                          ("cgroup", "detached the hooks on sockets")])
def test_a_hook_that_somebody_removes_is_put_back_and_its_time_is_a_gap(b, kind, reason):
    agent = b.host.start_agent()
    wait_for(lambda: any("not running" in gap for gap in gaps_of(agent)), "the first second", every=0.3)
    links = links_of(agent, kind)
    assert links
    for link in links:
        b.host.run(["bpftool", "link", "detach", "id", link])
    wait_for(lambda: any(reason in gap for gap in gaps_of(agent)), "the gap", every=0.3)
    truth = exchange(b)
    agent.stop()
    assert_uplink_matches(agent, truth)
    received = total(rows_of(agent), "received_bytes", uid=5001)
    assert received == pytest.approx(truth.received_bytes - 100 * 1028, rel=0.001)
