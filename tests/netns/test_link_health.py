"""Loss, bursts, classes and multicast on a real link. The truth is the routers' own counters."""

import subprocess
import time

import pytest

from demo.wait import wait_for
from lab.netns.flow import flow_program
from lab.netns.hosts import Lab
from lab.netns.watched_link import LINK, SETTINGS, WatchedLink

pytestmark = pytest.mark.long_file

ALICE, BOB, MALLORY, REPLICATOR = 5001, 5002, 5003, 5004
CS1, AF21 = 8, 18
DUMP_PORTS = range(9010, 9014)
FEEDS = {"one": ("239.1.1.1", 9051), "twenty": ("239.1.1.2", 9052), "six": ("ff3e::8000:1", 9053)}
CLASSES = ["qdisc replace dev wan0 root handle 1: htb default 10",
           "class add dev wan0 parent 1: classid 1:10 htb rate 16mbit",
           "class add dev wan0 parent 1: classid 1:20 htb rate 4mbit",
           "qdisc add dev wan0 parent 1:20 pfifo limit 20",
           "filter add dev wan0 parent 1: protocol ip u32 match ip tos 0x20 0xfc flowid 1:20"]
SERVICE = f"""
[[service]]
name = "replicator"
match = {{ uid = "{REPLICATOR}" }}

[[sla]]
name = "copies"
match = {{ service = "replicator" }}
link = "ny:chi"
min_rate = "3 Mbit/s"
window = "10s"
"""


def finish(*processes):
    assert [process.wait(120) for process in processes] == [0] * len(processes)


def overrun_in_bursts(link):
    to = link.net["chi-1"].address
    link.net.edges["ny"].tc("qdisc replace dev wan0 root tbf rate 20mbit burst 16k limit 32k")
    with link.phase("dumps"):
        finish(link.start("ny-2", MALLORY, "dumps", to, DUMP_PORTS[0], len(DUMP_PORTS), 60, 20))
    with link.phase("bursts"):
        finish(link.start("ny-1", ALICE, "paced", to, 9001, 0, 3, 8),
               link.start("ny-2", MALLORY, "paced", to, 9002, 0, 60, 8, 0.2, 1.8))
    link.net.edges["ny"].tc("qdisc del dev wan0 root")


def lose_with_room(link):
    ny, near, far = link.net.edges["ny"], link.net["chi-1"], link.net["chi-2"]
    link.nft(ny, "table ip noise {\nchain drops {\ntype filter hook forward priority 0\n"
                 "udp dport { 9021, 9022 } numgen inc mod 11 0 drop\n}\n}")
    with link.phase("random"):
        finish(link.start("ny-1", ALICE, "paced", near.address, 9021, 0, 2, 4),
               link.start("ny-2", BOB, "paced", far.address, 9022, AF21, 6, 4))
    # The one's card drops what is too large for it, and the other's socket is never read.
    far.ip("link set eth0 mtu 1300")
    deaf = near.spawn([flow_program(link.lab), "drain", 9031], BOB)
    near.wait_for_port(9031, "udp")
    near.run(["kill", "-STOP", deaf.pid])
    with link.phase("receivers"):
        finish(link.start("ny-1", ALICE, "paced", near.address, 9031, 0, 3, 2),
               link.start("ny-2", BOB, "paced", far.address, 9032, 0, 3, 2))
    far.ip("link set eth0 mtu 1500")


def fill_a_class(link):
    sender, receiver, flow = link.net["ny-1"], link.net["chi-1"], flow_program(link.lab)
    link.net.edges["ny"].tc(*CLASSES)
    link.nft(sender, "table ip marks {\nchain out {\ntype filter hook output priority 0\n"
                     f"meta skuid {REPLICATOR} ip dscp set cs1\n}}\n}}")
    receiver.spawn([flow, "serve", 9041])
    receiver.wait_for_port(9041)
    service = sender.spawn([flow, "tcp", receiver.address, 9041, 10**9, 0], REPLICATOR)
    other = link.start("ny-1", ALICE, "paced", receiver.address, 9043, 0, 2, 30)
    time.sleep(8)
    with link.phase("class"):
        finish(link.start("ny-2", MALLORY, "paced", receiver.address, 9042, CS1, 8, 22), other)
        service.kill()
    link.net.edges["ny"].tc("qdisc del dev wan0 root")
    # Its socket still sends a megabyte, now at once, which would fill the link in the next phase.
    wait_for(lambda: not sender.run(["ss", "-Htn", "state", "fin-wait-1", "dport = :9041"]).stdout, "the last bytes")
    time.sleep(1.5 - time.time() % 1)


def shape_at_the_sender(link):
    sender = link.net["ny-2"]
    sender.tc("qdisc add dev eth0 root tbf rate 12mbit burst 16k latency 100ms")
    with link.phase("shaped"):
        sender.run([flow_program(link.lab), "tcp", link.net["chi-1"].address, 9041, 7_000_000, 0], BOB)
    sender.tc("qdisc del dev eth0 root")


def publish(link):
    link.net["ny-1"].ip("route add 224.0.0.0/4 dev eth0")
    until_outage = "numgen inc mod 1000000 < 180"
    for edge, ingress, egress in (("ny", "ny-1", "wan0"), ("chi", "wan0", "lan")):
        link.nft(link.net.edges[edge], "table netdev feeds {\nchain in {\n"
                 f"type filter hook ingress device {ingress} priority 10\n"
                 f"udp dport 9051-9053 dup to {egress}\nudp dport 9054 {until_outage} dup to {egress}\n}}\n}}")
    link.nft(link.net["chi-2"], "table ip6 noise {\nchain drops {\ntype filter hook input priority 0\n"
                                "udp dport 9053 numgen inc mod 10 5 drop\n}\n}")
    wanted = [("chi-1", 6000, *FEEDS["one"]), ("chi-1", 6001, *FEEDS["six"]), ("chi-2", 6002, *FEEDS["six"]),
              ("chi-1", 6003, *FEEDS["six"], "deaf"), ("chi-1", 6004, FEEDS["one"][0], 9054),
              *((f"chi-{1 + number % 2}", 6100 + number, *FEEDS["twenty"]) for number in range(20))]
    subscribers = [link.start(host, uid, "subscribe", *rest, stdout=subprocess.PIPE) for host, uid, *rest in wanted]
    assert {subscriber.stdout.readline() for subscriber in subscribers} == {"joined\n"}
    with link.phase("feeds"):
        finish(*(link.start("ny-1", uid, "paced", group, port, 0, mbits, 4)
                 for uid, mbits, (group, port) in zip((ALICE, BOB, MALLORY), (2, 0.15, 2), FEEDS.values())))
    with link.phase("outage"):
        finish(link.start("ny-1", ALICE, "paced", FEEDS["one"][0], 9054, 0, 1, 6))


@pytest.fixture(scope="module")
def link():
    with Lab({"alice": ALICE, "bob": BOB, "mallory": MALLORY}) as lab:
        ports = [9001, 9002, *DUMP_PORTS, 9021, 9022, 9042, 9051, 9052, 9053, 9054]
        watched = WatchedLink(lab, ["ny-1", "ny-2", "chi-1", "chi-2"], ports, SETTINGS + SERVICE)
        for play in (overrun_in_bursts, lose_with_room, fill_a_class, shape_at_the_sender, publish):
            play(watched)
        watched.finish()
        yield watched


def explained(link, phase, by="user", *more):
    answer = link.query(phase, "explain", LINK, "--by", by, "--where", "protocol=udp", *more)
    return answer, {row[by.split(",")[0]]: row for row in answer["rows"]}


@pytest.mark.parametrize("phase, user, ports", [
    ("dumps", "mallory", DUMP_PORTS), ("bursts", "alice", [9001]), ("bursts", "mallory", [9002]),
    ("random", "alice", [9021]), ("random", "bob", [9022]), ("class", "mallory", [9042])])
def test_each_users_lost_bytes_are_the_routers(link, phase, user, ports):
    assert link.lost(*ports) > 0
    assert explained(link, phase)[1][user]["lost_bytes"] == pytest.approx(link.lost(*ports), rel=0.02)


def test_an_owners_peak_is_that_of_all_its_flows(link):
    truth = link.counted("ny", *DUMP_PORTS) / 20 * 8 / 0.01
    (own,) = link.query("dumps", "who", "--by", "user", "--where", "user=mallory")["rows"]
    assert own["peak_bits_per_second"] == pytest.approx(truth, rel=0.2)
    assert explained(link, "dumps")[1]["mallory"]["peak_bits_per_second"] == own["peak_bits_per_second"]


def test_bursts_name_who_sent_them_and_who_lost(link):
    answer, _ = explained(link, "bursts")
    assert answer["summary"]["use"] < 0.5 and answer["summary"]["full_seconds"] >= 4
    assert f"to bursts: mallory (datagrams.py in slurm:{MALLORY} on ny-2)" in answer["title"]
    assert "As a result, alice on ny-1 lost" in answer["title"]
    assert [(row["user"], row["is_cause"]) for row in answer["hurt"]["rows"]] == [("alice", False), ("mallory", True)]


def test_random_loss_blames_nobody(link):
    answer, rows = explained(link, "random", "dscp")
    assert set(rows) == {"cs0", "af21"}
    assert "nothing shows that anybody's traffic is the cause" in answer["title"]
    assert (answer["summary"]["loss"], answer["summary"]["full_seconds"]) == (pytest.approx(1 / 11, rel=0.1), 0)


def test_what_a_receiving_host_drops_is_not_the_links_loss(link):
    answer, rows = explained(link, "receivers")
    assert rows["bob"]["offered_bytes"] > 500_000 > 100 * rows["bob"]["bytes"]
    assert [rows[user]["lost_bytes"] for user in ("alice", "bob")] == [0, 0]
    assert answer["hurt"]["rows"] == []


def test_a_full_class_is_congestion_though_none_is_configured(link):
    answer, _ = explained(link, "class")
    assert "the class cs1 of ny:chi" in answer["title"] and ": mallory (" in answer["title"], answer["title"]
    assert [row["service"] for row in answer["hurt"]["rows"] if not row["is_cause"]] == ["replicator"]


def test_a_service_that_starves_in_its_class_is_a_breach_and_a_page_that_its_cause_finds(link):
    (row,) = link.query("class", "sla")["rows"]
    assert row["breach_minutes"] >= 10 / 60
    for condition in ("user=mallory", f"job=slurm:{MALLORY}", "host=ny-2", "service=replicator"):
        pages = link.query("class", "findings", "--where", "severity=page", "--where", condition)["rows"]
        assert "sla" in {page["kind"] for page in pages}, condition


@pytest.mark.parametrize("feed, publisher", zip(FEEDS, ["alice", "bob", "mallory"]))
def test_a_feed_counts_once_at_its_publisher(link, feed, publisher):
    group, port = FEEDS[feed]
    row = explained(link, "feeds", "peer,user,basis")[1][group]
    assert (row["user"], row["basis"], row["lost_bytes"]) == (publisher, "publisher", 0)
    assert row["bytes"] == pytest.approx(link.counted("chi", port), rel=0.005)


def test_subscribers_are_listed_with_what_each_missed(link):
    rows = {row["uid"]: row for row in explained(link, "feeds")[0]["subscribers"]["rows"]}
    twenty, six = link.counted("chi", 9052), link.counted("chi", 9053)
    for uid in range(6100, 6120):
        assert (rows[uid]["job"], rows[uid]["publisher"]) == (f"slurm:{uid}", "ny-1")
        assert (rows[uid]["received_bytes"], rows[uid]["missed_bytes"]) == (twenty, 0)
    assert rows[6002]["missed_bytes"] >= 0.095 * six
    assert rows[6003]["missed_bytes"] > six / 2
    assert rows[6002]["missed_bytes"] + rows[6002]["received_bytes"] == pytest.approx(six, rel=0.005)


def test_a_hosts_rows_have_a_feed_once_and_each_subscribers_copy(link):
    rows = link.query("feeds", "who", "--by", "site", "--where", "host=chi-1", "--where", "peer=239.1.1.2")["rows"]
    twenty = link.counted("chi", 9052)
    assert {row["site"]: row["received_bytes"] for row in rows} == pytest.approx(
        {"ny": twenty, "(on host)": 9 * twenty}, abs=3 * 1400)


def test_a_feed_that_breaks_off_is_missed_by_who_stays_in_its_group(link):
    answer, rows = explained(link, "outage")
    (subscriber,) = answer["subscribers"]["rows"]
    truth = 750_400 - link.counted("chi", 9054)
    assert truth > 300_000
    assert [subscriber["missed_bytes"], rows["alice"]["lost_bytes"]] == pytest.approx([truth, truth], rel=0.02)


def test_a_senders_own_queue_is_not_the_links(link):
    answer = link.query("shaped", "explain", LINK)
    assert answer["summary"]["peak_use"] > 0.5
    assert (answer["summary"]["full_seconds"], answer["hurt"]["rows"]) == (0, [])
