"""How long each chart of 30 days takes to come back, over a made-up fleet in a SQLite store.

    python3 -m bench.web [--hosts 20] [--rows 100] [--rounds 5]

Each host has ROWS rows of traffic and ROWS / 2 of NFS in every hour, and all its traffic crosses the one link. Jobs
change daily. The time is that of the whole HTTP request, packing included. Needs fill_store beside the binary.
"""

import argparse
import random
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from lab.history import MadeUpStore, link_toml, made_up_store
from lab.network import inquest_binary

HOUR, DAY = 3600, 86400
DAYS = 30
SERIES = "every=21600s&limit=7"
CHARTS = {
    "traffic by user": f"who?by=user&{SERIES}",
    "traffic of one user, by job": f"who?by=job&where=user%3Duser7&{SERIES}",
    "link by user": f"explain?subject=ny:chi&by=user&{SERIES}",
    "IOps and percentiles by tenant": f"nfs?by=tenant&{SERIES}",
    "queue, network and server": f"nfs?by=none&{SERIES}",
    "heat map": f"latency?{SERIES}",
    "table of links": "links?limit=0",
    "table of a link's users, with the 30 days before": "explain?subject=ny:chi&by=user",
}


def fill_host(store: MadeUpStore, number: int, rows: int, intervals: list[tuple[int, int]]) -> None:
    """Hosts come in pairs, of which the even one sends to the odd one."""
    sends = number % 2 == 0
    ends = [f"10.5.{network}.{10 + number // 2}" for network in ((2, 1) if sends else (1, 2))]
    for start, seconds in intervals:
        store.frame(f"host-{number}", start, ["traffic", "nfs"], seconds)
        store.row("addresses", address=ends[0], site="ny" if sends else "chi", seconds=seconds)
        noise = random.Random(start + number // 2)
        for row in range(rows):
            owner = {"user": f"user{(row + number // 2 * 17) % 200}", "program": f"program{row % 30}",
                     "job": f"slurm:{start // DAY % 1000}{number // 2}{row % 10}"}
            store.transfer("sent" if sends else "received", noise.randrange(1, 20) * seconds, ends[0], ends[1],
                           port=1000 + row, **owner)
            if row % 2 == 0:
                latencies = {round(1e6 * noise.lognormvariate(0.5, 1)) + 200_000: seconds for _ in range(20)}
                store.requests(latencies, 100_000, server="10.5.1.200", file=f"/data/{row}", op="read", **owner)


def fill(folder: Path, hosts: int, rows: int, now: int) -> None:
    """Hours, and minutes for the hours in which the range begins and ends, since those are all that a chart reads."""
    first, last = (now - DAYS * DAY) // HOUR * HOUR, now // HOUR * HOUR
    intervals = [(minute, 60) for minute in range(first, first + HOUR, 60)]
    intervals += [(hour, HOUR) for hour in range(first + HOUR, last, HOUR)]
    intervals += [(minute, 60) for minute in range(last, now, 60)]
    with made_up_store(folder) as store:
        for number in range(hosts):
            fill_host(store, number, rows, intervals)
        for start, seconds in intervals:
            store.switch(start, hosts // 2 * rows * 11 * seconds, seconds)


def measure(url: str, now: int, rounds: int) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    times: dict[str, list[float]] = {name: [] for name in CHARTS}
    sizes = {}
    for _ in range(rounds):
        for name, route in CHARTS.items():
            request = urllib.request.Request(f"{url}/api/v1/{route}&since={now - DAYS * DAY}&until={now}",
                                             headers={"Accept-Encoding": "gzip"})
            began = time.monotonic()
            sizes[name] = len(opener.open(request).read())
            times[name].append(time.monotonic() - began)
    print("| 30 days | median | slowest | answer |\n|---|---|---|---|")
    for name, taken in times.items():
        print(f"| {name} | {statistics.median(taken):.2f} s | {max(taken):.2f} s | {sizes[name] / 1000:.0f} KB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hosts", type=int, default=20)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    now = int(time.time()) // 60 * 60
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fill(folder / "data", arguments.hosts, arguments.rows, now)
        (folder / "inquest.toml").write_text(link_toml(folder, "1 Gbit/s"))
        argv = [inquest_binary(), "web", "--data", "data", "--config", "inquest.toml", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(argv, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                line = server.stderr.readline()
                url = re.search(r"http://\S+", line)
                assert url, line
                measure(url[0], now, arguments.rounds)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
