"""Keeps what a release stores and answers, so that tests/release can hold every later build to it.

    sudo env INQUEST=RELEASE_BINARY /usr/bin/python3 -m lab.data.pin_release COMMIT

This writes tests/fixtures/release-COMMIT.
The release's own agents and hub watch the demo's incident, with snmpd as the switch. The NFS requests and the older
history are made up, and reach the hub as batches. It takes about five minutes.
"""

import argparse
import json
import lzma
import random
import shutil
import tarfile
import time
from pathlib import Path
from typing import Any

from demo.error import LabError
from demo.incident import LINK, USERS, WATCHED_HOSTS, Incident, wait_until_counted
from demo.netns.hosts import Lab
from demo.netns.sites import SITES_TOML
from demo.netns.snmpd import start_snmpd
from demo.wait import wait_for
from lab.data.pinned import (AGENT_HOST, BATCHES, FIXTURES, WEBHOOK_PORT, Inbox, Pinned, Question, Replay,
                             post_to_clickhouse, trace_of_reads)
from lab.fleet.batches import Row, batch, block, frame, latency_bucket, traffic_row
from lab.fleet.hubs import HubClient
from lab.guest.qemu import Guest
from lab.guest.trace_rig import TraceRig

# The detectors learn for 45 s. Storage recovers before the trouble's end, and the link does not.
CALM_SECONDS, TROUBLE_SECONDS, RECOVERY_SECONDS = 48, 36, 12
DAY = 86400
STORAGE_HOST, SERVER = "ny-vms", "10.5.2.20"

SETTINGS = SITES_TOML + f"""
[hub]
token_file = "token"
read_token_file = "read-token"
allow_plaintext = true

[[switch]]
name = "ny-edge"
address = "10.5.2.1:161"
community_file = "community"

[[link]]
name = "ny:chi"
capacity = "80 Mbit/s"
carries = ["ny:chi", "oslo:chi"]
switch = "ny-edge"
interface = "wan0"
framing_bytes = 14

[[service]]
name = "replicator"
match = {{ user = "replicator" }}
metrics = {{ url = "http://127.0.0.1:9101/metrics", counter = "repl_bytes_total", user_label = "user" }}

[[service]]
name = "cache"
match = {{ user = "cache" }}
log = {{ path = "cache.log" }}

[[tenant]]
name = "acme"
match = {{ job = "vm:acme-*" }}

[[sla]]
name = "gold"
match = {{ tenant = "*" }}
p99 = "10ms"
window = "5s"

[[sla]]
name = "copies"
match = {{ service = "replicator" }}
link = "ny:chi"
min_rate = "30 Mbit/s"
window = "5s"

[[alert]]
webhook = "http://127.0.0.1:{WEBHOOK_PORT}/"
"""


def storage_frame(serial: int, start: int, is_slow: bool, span: int = 1) -> bytes:
    """Two tenants of one server. When that is slow, globex asks for four times as much."""
    noise = random.Random(serial)
    requests: list[Row] = []
    slow: list[Row] = []
    latencies = []
    for job, file, op, share in [("vm:acme-db", "/vol/db.img", "read", 2), ("vm:acme-db", "/vol/db.img", "write", 1),
                                 ("vm:globex", "/vol/björn's.img", "read", 4 if is_slow else 1)]:
        took = {int(noise.uniform(0.8, 1.3) * (25e6 if is_slow else 2e6)): noise.randrange(10, 15) * share * span
                for _ in range(4)}
        ops, total_ns = sum(took.values()), sum(ns * count for ns, count in took.items())
        latencies.append({bucket: sum(count for ns, count in took.items() if latency_bucket(ns) == bucket)
                          for bucket in map(latency_bucket, took)})
        keys = ["qemu", "107", "qemu-system-x86_64", job, "/machine.slice", SERVER, "/vol", file, op]
        requests.append((keys, [ops, ops * 4096, serial % 2, serial % 3, total_ns, ops, ops * 50_000, ops * 400_000,
                                total_ns - ops * 450_000, 1, min(took)]))
        slow.append(([*keys, str(start * 10**6 + len(slow)), ""], [1, max(took), max(took) - 50_000, 4096]))
    calls, queue_ns, network_ns, server_ns = (sum(values[at] for _, values in requests) for at in range(5, 9))
    connection = ([SERVER, "nfs", "tcp:871", "server-slow" if is_slow else "ok", "", "passive"],
                  [calls, span, calls, queue_ns, network_ns, server_ns, calls * 300_000, calls * 200, calls * 4200,
                   serial % 3, serial % 2, 0, 0, 0, 0, 3, 10**6])
    keys_of_traffic = traffic_row(0, user="5009", uid="5009", program="qemu-system-x86_64", job="vm:acme-db", site="ny",
                                  local_site="ny", local="10.5.2.30", peer=SERVER, protocol="tcp", port="2049",
                                  opened="yes")[0]
    blocks = {"nfs": block(requests, latencies), "rpc": block([connection]),
              "traffic": block([(keys_of_traffic, [calls * 252, calls * 4356, calls, calls * 3, 0, serial % 2])]),
              "aliases": block([(["user", "5009", "grace"], [1])])}
    if is_slow:
        blocks |= {"slow": block(slow), "losses": block([(["nfs", "requests are under (overflow)"], [2])])}
    coverage = [(source, start, start + span, "") for source in ("traffic", "nfs", "rpc")]
    return frame(serial, start, blocks, span, coverage)


def questions(start: int, turn: int, end: int, now: int) -> dict[str, dict[str, Question]]:
    whole, trouble = {"since": start, "until": end, "limit": 0}, {"since": turn, "until": end, "limit": 0}
    months = {"since": start - 50 * DAY, "until": end, "limit": 0}
    of_agent = {"since": start, "until": now - 1, "limit": 0, "where": f"host={AGENT_HOST}"}
    of_storage = of_agent | {"where": f"host={STORAGE_HOST}"}
    agents_own: dict[str, Question] = {
        "who": ("who", {**of_agent, "by": "user,uid,program,job,site,local,peer,protocol,port,opened"}),
        "who-series": ("who", {**of_agent, "by": "user", "every": "10s"}),
        "interfaces": ("interfaces", of_agent),
    }
    return {"hub": {
        "who": ("who", {**whole, "by": "host,user,uid,program,job,site,local_site,peer,protocol,port,opened"}),
        "who-top": ("who", {**whole, "limit": 3}),
        "who-months": ("who", {**months, "by": "user", "where": f"host={STORAGE_HOST}", "every": "1d"}),
        "who-link": ("who", {**whole, "link": LINK, "by": "user,service,basis"}),
        "links": ("links", whole),
        "explain": ("explain", {**trouble, "subject": LINK}),
        "explain-series": ("explain", {**whole, "subject": LINK, "by": "user", "every": "30s", "limit": 3}),
        "interfaces": ("interfaces", whole),
        "nfs": ("nfs", whole),
        "nfs-months": ("nfs", {**months, "by": "tenant", "every": "1d"}),
        "nfs-slow": ("nfs", {**whole, "slow": "30ms", "limit": 5}),
        "latency": ("latency", whole),
        "rpc": ("rpc", whole),
        "why": ("why", {**whole, "subject": "acme"}),
        "hosts": ("hosts", whole),
        "findings": ("findings", whole),
        "sla": ("sla", whole),
        "sla-servers": ("sla", {**whole, "by": "server"}),
        "compare": ("compare", {**whole, "at": turn, "until": end - RECOVERY_SECONDS}),
    }, "fed-hub": {**agents_own, "nfs": ("nfs", of_storage)}, "agent": agents_own}


def pack(store: Path, archive: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uname = member.gname = ""
        return member

    with tarfile.open(archive, "w:xz") as packed:
        packed.add(store, ".", filter=anonymous)


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def record_incident(directory: Path, commit: str) -> None:
    """Nobody listens at the webhook, so its alerts stay in the hub's store. AGENT_HOST keeps frames unsent."""
    with Lab(users=USERS) as lab:
        incident = Incident(lab)
        net, token = incident.net, (lab.directory / "token").read_text()
        incident.start_usual_work()
        incident.start_strangers()
        start_snmpd(net.edges["ny"])
        hub = net["ny-hub"].start_hub("--listen", incident.hub_url.removeprefix("http://"), "--host", "hub",
                                      config=lab.write("hub.toml", SETTINGS))
        for name in WATCHED_HOSTS:
            incident.start_agent(name)

        def send(frames: list[bytes], store_id: str = "1", resolution: int = 1) -> None:
            answer = HubClient(net["ny-hub"], incident.hub_url).push(batch(STORAGE_HOST, frames, store_id, resolution),
                                                                     token)
            if answer.status != 200:
                raise LabError(f"a batch is refused: {answer.body.decode()}")

        start = (int(time.time()) // 5 + 2) * 5
        turn, end = start + CALM_SECONDS, start + CALM_SECONDS + TROUBLE_SECONDS
        # By now these are kept as hours, and as minutes.
        minutes = [start // 60 * 60 - days * DAY + offset for days in (40, 2) for offset in (0, 60, 3600)]
        send([storage_frame(serial, at, False, 60) for serial, at in enumerate(minutes, 1)], "earlier", 60)
        for serial, second in enumerate(range(start, end), 1):
            wait_for(lambda: time.time() > second + 1, "the next second")
            if second == turn - 1:
                incident.start_flood()
                incident.agents["oslo-1"].kill()
            send([storage_frame(serial, second, turn <= second < end - RECOVERY_SECONDS)])
        (directory / "storage.batch").write_bytes(batch(STORAGE_HOST, [storage_frame(end - start + 1, end, True)]))

        incident.agents[AGENT_HOST].stop()
        with Inbox(net[AGENT_HOST], 9470, status=503) as unreachable:
            # An agent repeats its first batch, so it takes a second start to put several seconds into one.
            for _ in range(2):
                agent = net[AGENT_HOST].start_agent("--hub", "http://127.0.0.1:9470", config=incident.config)
                wait_until_counted(hub, int(time.time()) + 3)
                agent.stop()
        (directory / "agent.batch").write_bytes(unreachable.bodies[-1])
        hub.stop()
        now = int(time.time()) + 1
        pack(hub.data, directory / "hub-store.tar.xz")
        pack(agent.data, directory / "agent-store.tar.xz")
    (directory / "inquest.toml").write_text(SETTINGS)
    write_json(directory / "manifest.json",
               {"commit": commit, "now": now, "questions": questions(start, turn, end, now)})


def settle(pinned: Pinned) -> None:
    """Lets a hub do all that is due at the moment of the replay, so that none changes the store while it is asked."""
    with Lab() as lab:
        replay = Replay(lab, pinned)
        store = replay.store("hub")
        hub = replay.start_hub(store)
        time.sleep(8)
        hub.daemon.stop()
        pack(store, pinned.directory / "hub-store.tar.xz")


def record_clickhouse(pinned: Pinned) -> None:
    with Lab() as lab:
        replay = Replay(lab, pinned)
        server = replay.use_empty_clickhouse()
        replay.run("import", "--data", replay.store("hub"))
        hub = replay.start_hub()
        time.sleep(8)
        hub.daemon.stop()
        dump = pinned.directory / "clickhouse"
        dump.mkdir()
        listing = "SELECT name, create_table_query FROM system.tables WHERE database = 'inquest' FORMAT TSVRaw"
        tables = server.sql(listing)
        (dump / "schema.sql").write_text("CREATE DATABASE inquest\n" + "".join(f"{create}\n" for _, create in tables))
        for table, _ in tables:
            if rows := post_to_clickhouse(server, f"SELECT * FROM inquest.{table}".encode()):
                (dump / f"{table}.tsv.xz").write_bytes(lzma.compress(rows))


def record_answers(pinned: Pinned) -> None:
    with Lab() as lab:
        replay = Replay(lab, pinned)
        store = replay.store("hub")
        answers = {"hub": replay.answers(store, pinned.questions["hub"]),
                   "agent": replay.answers(replay.store("agent"), pinned.questions["agent"])}
        with Inbox(replay.host, WEBHOOK_PORT) as webhook:
            hub = replay.start_hub(store)
            time.sleep(8)
        write_json(pinned.directory / "webhook.json", [json.loads(body) for body in webhook.bodies])
        index = hub.get("/api/v1").json()
        write_json(pinned.directory / "api.json", index)
        for name in BATCHES:
            hub.take((pinned.directory / name).read_bytes())
        answers["fed-hub"] = hub.answers(pinned.questions["fed-hub"])
        (pinned.directory / "metrics.txt").write_bytes(hub.get("/metrics").body)

    asked = {command for command, _ in pinned.questions["hub"].values()}
    if unasked := {query["name"] for query in index["queries"]} - asked:
        raise LabError(f"add questions for {sorted(unasked)}")
    for group, of_group in answers.items():
        for name, answer in of_group.items():
            if not answer["rows"]:
                raise LabError(f"the history gives {group}/{name} no rows")
            write_json(pinned.directory / group / f"{name}.json", answer)


def record_traces(directory: Path) -> None:
    with Guest("6.12", icount=True) as guest:
        rig = TraceRig(guest)
        quick = trace_of_reads(rig, 0)
        for name, trace in {"trace-quick": quick, "trace-slow": trace_of_reads(rig, 20, quick.directory)}.items():
            (directory / name).mkdir()
            shutil.copyfile(trace.directory / "summary.json", directory / name / "summary.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit", help="the short hash of the release that $INQUEST was built from")
    commit = parser.parse_args().commit
    directory = FIXTURES / f"release-{commit}"
    directory.mkdir()
    record_incident(directory, commit)
    pinned = Pinned(directory)
    settle(pinned)
    record_clickhouse(pinned)
    record_answers(pinned)
    record_traces(directory)


if __name__ == "__main__":
    main()
