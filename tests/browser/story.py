"""Ten made-up minutes with everything that the page can show: two incidents, a gap, and hostile names."""
import math
import random
import time
from types import SimpleNamespace

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.data.history import link_toml, made_up_store
from tests.browser.node import start_web

HUB = "127.0.0.1:9470"
SECONDS = 600
TROUBLE = range(330, 500)
SILENCE = range(120, 170)
HOSTILE = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", "=cmd|'/c calc'!A0", "it's \"$(id)\"",
           "\x1b[2J\x1b]0;owned\x07", "<!--<script>"]
RULES = """
[[service]]
name = "replicator"
match = { user = "repl" }
metrics = { url = "http://127.0.0.1:9/metrics", counter = "bytes_total", user_label = "user" }

[[sla]]
name = "gold"
match = { tenant = "vm:acme" }
p99 = "10ms"
"""
SERVER = "10.5.1.20"
ADDRESSES = {"ny-1": "10.5.2.10", "chi-1": "10.5.1.10"}
SOURCES = {"ny-1": ["service:replicator"], "chi-1": ["nfs", "rpc"]}


def flows(second, noise):
    """(user, program, job, port, packets) of one second."""
    trouble = second in TROUBLE
    wave = 1 + 0.15 * math.sin(second / 25) + noise.uniform(-0.04, 0.04)
    yield "repl", "replicator", "replicator.service", 9000, round((700 if trouble else 3000) * wave)
    yield "carol", "curl", "slurm:77", 443, round(500 * wave)
    if trouble:
        yield "mallory", "rsync", "slurm:4242", 873, round(3900 + noise.uniform(-80, 80))
        yield "mallory", "scp", "slurm:4250", 22, 300
    if second > 540:
        yield from ((name, name, name, 1000 + number, 60) for number, name in enumerate(HOSTILE))


def storage(store, second, noise):
    slower = 12 if second in TROUBLE else 1
    tenants = [("vm:acme", "/vol/acme.img", 400), ("vm:globex", "/vol/globex.img", 150 * (9 if slower > 1 else 1))]
    for job, file, ops in tenants + [(f"vm:{name}", "/" + name, 5) for name in HOSTILE[:4] if second > 540]:
        latencies = {round(600_000 + 700_000 * slower * noise.lognormvariate(0, 0.45)): ops // 20 + 1
                     for _ in range(20)}
        store.requests(latencies, 500_000, user="qemu", uid=107, program="qemu", job=job, file=file, op="read",
                       server=SERVER, mount="/vol")
    calls = sum(ops for _, _, ops in tenants)
    store.row("rpc", server=SERVER, program="nfs", connection="tcp:700", method="passive", seconds=1, calls=calls,
              split_calls=calls, network_ns=calls * 500_000, server_ns=calls * 750_000 * slower,
              state="server-slow" if slower > 1 else "ok")


def findings(store, since):
    """One that an agent would have raised, and one about hostile names. The hub finds those of the link and the SLA."""
    store.finding("slow", since + TROUBLE.start, since + TROUBLE.stop, kind="latency", severity="page",
                  subject=f"vm:acme on {SERVER}",
                  about={"server": [SERVER], "tenant": ["vm:acme"], "cause": ["server"]},
                  evidence={"text": "The server takes 12 times as long, since vm:globex asks 9 times as much.",
                            "command": "inquest why vm:acme", "cause": "server",
                            "parts": {"server": {"usual_ms": 0.8, "mean_ms": 9.0}},
                            "neighbours": [{"tenant": "vm:globex", "before_iops": 160, "iops": 1360}]})
    store.finding("odd", since + 545, since + 590, kind="novelty", severity="notice", subject=HOSTILE[0],
                  about={"link": ["ny:chi"], "user": HOSTILE[:2]}, evidence={"text": HOSTILE[1]})


def wait_for_findings(hub, since):
    def are_in():
        is_over = {row["kind"]: bool(row["ended_at"]) for row in hub.query("findings", "--since", since)["rows"]}
        return is_over.items() >= {"congestion": True, "sla": True, "unexplained": False}.items()
    wait_for(are_in, "the hub to find the story's troubles", every=1)


def write(directory, since):
    """Returns the configuration. The store is in directory/data."""
    noise = random.Random(1)
    seconds = [list(flows(second, noise)) for second in range(SECONDS)]
    with made_up_store(directory / "data") as store:
        for host, other in (("ny-1", "chi-1"), ("chi-1", "ny-1")):
            ends = (ADDRESSES[host], ADDRESSES[other])
            for second in (each for each in range(SECONDS) if each not in SILENCE):
                store.frame(host, since + second, ["traffic", *SOURCES[host]])
                store.row("addresses", address=ends[0], site=host[:-2], seconds=1)
                for user, program, job, port, packets in seconds[second]:
                    if host == "ny-1":
                        store.transfer("sent", packets, *ends, port=port, user=user, program=program, job=job)
                    else:
                        store.transfer("received", packets, *ends, port=port, user="root", program="sshd")
                if host == "ny-1":
                    for user, share in (("alice", 0.7), ("bob", 0.3)):
                        store.row("services", service="replicator", user=user,
                                  bytes=round(seconds[second][0][-1] * 1448 * share))
                else:
                    storage(store, second, noise)
        for second in range(SECONDS):
            store.switch(since + second, sum(flow[-1] for flow in seconds[second]) + (700 if second > 250 else 0))
        findings(store, since)
    config = directory / "inquest.toml"
    config.write_text(link_toml(directory, "80 Mbit/s") + RULES)
    return config


def serve(lab):
    """Starts a hub that holds the story, and `inquest web` without a configuration. Writes a report."""
    # A hub that starts looks back ten minutes, which must take in some of the calm before the trouble.
    since = int(time.time()) // 60 * 60 - SECONDS - 60
    told = SimpleNamespace(host=lab.namespace("hub"), url=f"http://{HUB}", report=lab.directory / "report.html",
                           since=since, until=since + SECONDS)
    config = write(lab.directory, since)
    told.hub = told.host.start_hub("--listen", HUB, config=config, data=lab.directory / "data")
    told.url_without_links = start_web(told.host, lab.directory / "data")
    wait_for_findings(told.hub, since)
    told.host.run([inquest_binary(), "report", "--hub", told.url, "--config", config, "--since", since,
                   "--until", told.until, "--title", HOSTILE[0], "--out", told.report])
    return told
