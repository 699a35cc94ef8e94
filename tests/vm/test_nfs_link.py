"""NFS across a link between two sites, with an agent at each end, a hub, and snmpd on the server's side as the switch.

The guest counts instructions, so the host's load does not show.
"""

import json

import pytest

from lab.guest.nfs import NFS_SERIES, SERVER, record

GUEST_OPTIONS = {"icount": True}
pytestmark = pytest.mark.kernels("6.1", full=NFS_SERIES)

CONFIG = """
[sites]
city = ["10.9.1.0/24"]
vault = ["10.9.2.0/24"]

[hub]
token_file = "/tmp/token"
read_token_file = "/tmp/read-token"
allow_plaintext = true

[[switch]]
name = "edge"
address = "10.9.2.1:161"
community_file = "/tmp/community"
poll = "1s"
""" + "".join(f"""
[[link]]
name = "{name}"
capacity = "10 Mbit/s"
switch = "edge"
interface = "to-client"
direction = "{direction}"
framing_bytes = 14
""" for name, direction in (("vault:city", "out"), ("city:vault", "in")))

SCRIPT = r"""
printf 'alice:x:5001:5001::/:\nbob:x:5002:5002::/:\ncarol:x:5003:5003::/:\n' >>/etc/passwd
umask 077; echo writing-0123456789 >token; echo reading-0123456789 >read-token; echo lab >community; umask 022
cp $WORK/link.toml .
rig up wire; rig file small 1; rig file big 4; rig network 4 rate 10mbit; rig mount /mnt/a 4.2
at_server() { nsenter --net=/run/netns/nfs-server "$@"; }
echo 'rocommunity lab' >snmpd.conf
MIBS= SNMP_PERSISTENT_DIR=/tmp at_server snmpd -C -c snmpd.conf -I vacm_conf,ifTable,ifXTable,system_mib udp:161

hub=(--config link.toml --hub http://10.9.1.1:9470)
start_daemon hub "$INQUEST" hub --data $OUT/hub --config link.toml --listen 10.9.1.1:9470
start_agent agent "${hub[@]}"
start_daemon vault nsenter --net=/run/netns/nfs-server "$INQUEST" agent --data /tmp/vault --host vault "${hub[@]}"
"$INQUEST" nfs --live --json --by user --where host=guest "${hub[@]}" >$OUT/live.json & live=$!
counters() { grep to-server /proc/net/dev >$OUT/$1.counters; }
sleep 8; mark idle; counters idle; sleep 5

as 5001 slurmstepd.scope/job_1 "${FIO[@]}" --name=small --filename=/mnt/a/small --thinktime=100ms --time_based \
    --runtime=12 >$OUT/small.json & users=$!
# fio is loaded from the host, which can take seconds of the guest's clock.
has_read() { grep -q '\sREAD: [1-9]' /proc/self/mountstats; }
wait_until has_read
sleep 2; mark full
as 5002 slurmstepd.scope/job_2 "${FIO[@]}" --name=big --filename=/mnt/a/big --rw=read --bs=256k --iodepth=4 --loops=3 \
    >$OUT/big.json
mark emptied; wait $users
as 5003 slurmstepd.scope/job_3 dd if=/dev/zero of=/mnt/a/new bs=64k count=64 status=none
sleep 9; mark idle_again; counters idle_again; sleep 6

for query in nfs rpc 'why alice' 'nfs --slow 50ms'; do
    "$INQUEST" $query "${hub[@]}" --where host=guest --json >"$OUT/$query.json"
done
kill $live; wait $live
stop_agent agent; stop_agent vault; stop_agent hub
"""

WRITTEN_BYTES = 64 * 65536


@pytest.fixture(scope="module")
def run(guest):
    (guest.work / "link.toml").write_text(CONFIG)
    return record(guest, "link", SCRIPT)


@pytest.fixture(scope="module")
def from_hub(run, tmp_path_factory):
    config = tmp_path_factory.mktemp("link") / "link.toml"
    config.write_text(CONFIG)
    return lambda *query, between=("idle", "idle_again"): run.answer(
        *query, "--config", str(config), *run.within(*between), store="hub")


def ip_bytes(run, direction):
    """What the client's interface counted, less Ethernet's headers."""
    before, after = ([int(number) for number in run.text(f"{name}.counters").split()[1:]]
                     for name in ("idle", "idle_again"))
    column = {"received": 0, "sent": 8}[direction]
    return after[column] - before[column] - 14 * (after[column + 1] - before[column + 1])


def with_headers(payload_bytes):
    """TCP with timestamps adds 52 bytes to each 1448. RPC's headers and acknowledgements come on top."""
    return pytest.approx(payload_bytes * 1500 / 1448 * 1.01, rel=0.02)


def test_who_gives_nfs_bytes_to_the_user_and_job_and_takes_them_from_the_kernel(run):
    rows = run.rows("who", "--by", "user,job", "--where", f"peer={SERVER}", *run.within("idle", "idle_again"))
    by_owner = {(row["user"], row["job"]): row for row in rows}
    assert by_owner["bob", "slurm:2"]["received_bytes"] == with_headers(run.fio("big", "read")["io_bytes"])
    assert by_owner["carol", "slurm:3"]["sent_bytes"] == with_headers(WRITTEN_BYTES)
    assert by_owner["alice", "slurm:1"]["received_bytes"] == pytest.approx(run.fio("small", "read")["io_bytes"] * 1.08,
                                                                           rel=0.1)
    assert sum(row["sent_bytes"] + row["received_bytes"] for row in rows if row["user"].startswith("(")) < 20_000
    for direction in ("sent", "received"):
        assert sum(row[f"{direction}_bytes"] for row in rows) == pytest.approx(ip_bytes(run, direction), rel=0.002)


@pytest.mark.parametrize("link, direction", [("vault:city", "received"), ("city:vault", "sent")])
def test_the_ledger_closes_within_one_percent_although_both_ends_count(run, from_hub, link, direction):
    summary = from_hub("explain", link)["summary"]
    assert abs(summary["unexplained_bytes"]) < 0.01 * summary["switch_bytes"]
    assert summary["attributed_bytes"] == pytest.approx(ip_bytes(run, direction), rel=0.01)


def test_the_ledger_charges_the_requester_and_not_the_server(run, from_hub):
    for link, owner, payload_bytes in (("vault:city", ("bob", "slurm:2"), run.fio("big", "read")["io_bytes"]),
                                       ("city:vault", ("carol", "slurm:3"), WRITTEN_BYTES)):
        first = from_hub("who", "--link", link, "--by", "host,user,job,basis")["rows"][0]
        assert (first["host"], first["user"], first["job"], first["basis"]) == ("guest", *owner, "nfs")
        assert first["bytes"] == with_headers(payload_bytes)


def test_why_names_who_fills_the_link(from_hub):
    answer = from_hub("why", "alice", "--where", "host=guest", between=("idle", "emptied"))
    assert answer["summary"]["state"] == "network-saturated"
    verdict = answer["summary"]["verdict"]
    assert "The link vault:city" in verdict and "The largest user is bob" in verdict
    assert {"alice", "bob"} <= {row["tenant"] for row in answer["rows"] if row["shares"] == "connection"}


def test_the_hub_answers_every_storage_query(run):
    nfs, rpc, why, slow = (json.loads(run.text(f"{query}.json"))
                           for query in ("nfs", "rpc", "why alice", "nfs --slow 50ms"))
    (big,) = (row for row in nfs["rows"] if (row["file"], row["op"]) == ("/mnt/a/big", "read"))
    assert (big["tenant"], big["bytes"]) == ("bob", run.fio("big", "read")["io_bytes"])
    assert [(row["server"], row["program"]) for row in rpc["rows"]] == [(SERVER, "nfs")]
    assert why["summary"]["state"] == "network-saturated"
    assert slow["rows"] and all(row["latency_ms"] >= 50 for row in slow["rows"])


def test_live_from_the_hub_prints_each_second_once(run):
    rows = [row for line in run.text("live.json").splitlines() for row in json.loads(line)["rows"]]
    assert sum(row["bytes"] for row in rows if row["user"] == "bob") == run.fio("big", "read")["io_bytes"]
