"""Charts of 30 days.

`inquest web` answers the web page's own requests from a SQLite store with a simulated fleet of 20 hosts. In every hour,
each host has 100 rows of traffic, and 50 rows of NFS with 20 latencies each. There are 200 users, and jobs change
daily. All traffic crosses one link, and is seen at both ends.

The time is that of the whole HTTP request, including compression, with the store in the kernel's page cache. It grows
in proportion to hosts times rows. This benchmark needs `fill_store` beside the binary.
"""

import functools
import random
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from bench.figures import Figure, interleaved
from demo.binary import inquest_binary
from demo.error import LabError
from lab.data.history import MadeUpStore, link_toml, made_up_store

HOUR, DAY = 3600, 86400
DAYS, HOSTS, ROWS, ROUNDS = 30, 20, 100, 5
SERIES = "every=21600s&limit=7"
CHARTS = {
    "traffic by user": f"who?by=user&{SERIES}",
    "traffic of one user, by job": f"who?by=job&where=user%3Duser7&{SERIES}",
    "a link by user": f"explain?subject=ny:chi&by=user&{SERIES}",
    "a link, one user by job": f"explain?subject=ny:chi&by=job&where=user%3Duser7&{SERIES}",
    "IOps and percentiles by tenant": f"nfs?by=tenant&{SERIES}",
    "queue, network and server": f"nfs?by=none&{SERIES}",
    "heat map": f"latency?{SERIES}",
}
TABLES = {
    "table of links": "links?limit=0",
    "table of a link's users": "explain?subject=ny:chi&by=user",
}


def fill_host(store: MadeUpStore, number: int, intervals: list[tuple[int, int]]) -> None:
    """Hosts come in pairs, of which the even one sends to the odd one."""
    sends = number % 2 == 0
    ends = [f"10.5.{network}.{10 + number // 2}" for network in ((2, 1) if sends else (1, 2))]
    noise = random.Random(number // 2)
    latencies = [{round(1e6 * noise.lognormvariate(0.5, 1)) + 200_000: noise.randrange(1, HOUR) for _ in range(20)}
                 for _ in range(1000)]
    for start, seconds in intervals:
        store.frame(f"host-{number}", start, ["traffic", "nfs"], seconds)
        store.row("addresses", address=ends[0], site="ny" if sends else "chi", seconds=seconds)
        for row in range(ROWS):
            owner = {"user": f"user{(row + number // 2 * 17) % 200}", "program": f"program{row % 30}",
                     "job": f"slurm:{start // DAY % 1000}{number // 2}{row % 10}"}
            store.transfer("sent" if sends else "received", noise.randrange(1, 20) * seconds, ends[0], ends[1],
                           port=1000 + row, **owner)
            if row % 2 == 0:
                store.requests(noise.choice(latencies), 100_000, server="10.5.1.200", file=f"/data/{row}", op="read",
                               **owner)


def fill(directory: Path, now: int) -> None:
    """Hours, and minutes for the hours in which the range begins and ends, since those are all that a chart reads."""
    first, last = (now - DAYS * DAY) // HOUR * HOUR, now // HOUR * HOUR
    intervals = [(minute, 60) for minute in range(first, first + HOUR, 60)]
    intervals += [(hour, HOUR) for hour in range(first + HOUR, last, HOUR)]
    intervals += [(minute, 60) for minute in range(last, now, 60)]
    with made_up_store(directory / "data") as store:
        for number in range(HOSTS):
            fill_host(store, number, intervals)
        for start, seconds in intervals:
            store.switch(start, HOSTS // 2 * ROWS * 11 * seconds, seconds)
    (directory / "inquest.toml").write_text(link_toml(directory, "1 Gbit/s"))


def seconds_to_fetch(url: str) -> float:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    began = time.monotonic()
    opener.open(urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})).read()
    return time.monotonic() - began


def time_requests(directory: Path, now: int) -> dict[str, list[float]]:
    argv = [inquest_binary(), "web", "--data", "data", "--config", "inquest.toml", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(argv, cwd=directory, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            line = server.stderr.readline()
            url = re.search(r"ready.*(http://\S+)", line)
            if not url:
                raise LabError(line)
            period = f"since={now - DAYS * DAY}&until={now}"
            return interleaved({name: functools.partial(seconds_to_fetch, f"{url[1]}/api/v1/{route}&{period}")
                                for name, route in (CHARTS | TABLES).items()}, ROUNDS)
        finally:
            server.terminate()


def measure() -> list[Figure]:
    now = int(time.time()) // 60 * 60
    with tempfile.TemporaryDirectory() as name:
        fill(Path(name), now)
        return [Figure(what, samples, "{:.2f} s", "under 1 s" if what in CHARTS else "")
                for what, samples in time_requests(Path(name), now).items()]
