"""The hubs and readers that the benchmarks of queries and alerts share."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from demo.netns.hosts import Lab
from lab.fleet.agents import Hub
from lab.fleet.cluster import Cluster, store_toml
from lab.fleet.many_flows import LINK

STORES = ("SQLite", "ClickHouse")


class MeasuredHub(Hub):
    store_cgroups: list[Path]

    def cpu_seconds(self) -> tuple[float, float]:
        """Of the hub, and of ClickHouse."""
        def of(cgroup: Path) -> float:
            return int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6

        return of(self.host.cgroup / self.config.stem), sum(map(of, self.store_cgroups))

    def peak_mb(self) -> float:
        return int(Path(f"/proc/{self.daemon.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000

    def wait_until_idle(self) -> None:
        """Until it has joined and rolled up what it was sent. It waits some seconds for more before it begins."""
        time.sleep(4)
        for _ in range(60):
            before = self.cpu_seconds()
            time.sleep(3)
            own, of_servers = (after - earlier for earlier, after in zip(before, self.cpu_seconds()))
            if own < 0.15 and of_servers < 1.5:
                return


class Hubs:
    """Starts hubs on one kind of store, each with a database of its own."""

    def __init__(self, lab: Lab, store: str) -> None:
        self.host = lab.namespace("fleet")
        self.servers = Cluster(self.host, on_disk=True).servers[:1] if store == "ClickHouse" else []

    def start(self, name: str, config: str) -> MeasuredHub:
        store = store_toml(self.servers, database=name) if self.servers else ""
        hub = MeasuredHub(self.host, config + store, name)
        hub.store_cgroups = [self.host.cgroup / each.name for each in self.servers]
        return hub


def page_requests(period: Mapping[str, object], every: int) -> dict[str, str]:
    """What the page's view of a link asks for."""
    panels: dict[str, tuple[str, dict[str, object]]] = {
        "chart": ("explain", {"subject": LINK, "by": "user", "every": f"{every}s", "limit": 7}),
        "users": ("explain", {"subject": LINK, "by": "user"}),
        "services": ("explain", {"subject": LINK, "by": "service", "where": "service!="}),
        "jobs": ("explain", {"subject": LINK, "by": "user,job,program,host"}),
        "links": ("links", {"limit": 0}),
    }
    return {name: f"/api/v1/{route}?{urlencode({**own, **period})}" for name, (route, own) in panels.items()}


@contextmanager
def readers(hub: Hub, count: int, period: Mapping[str, object]) -> Iterator[list[tuple[int, float]]]:
    """People who keep the link's view open, which asks again every five seconds. Yields each status and time taken."""
    answers: list[tuple[int, float]] = []
    done = threading.Event()

    def read(reader: int) -> None:
        done.wait(5 * reader / count)
        while not done.is_set():
            for path in page_requests(period, 5).values():
                began = time.monotonic()
                try:
                    status = hub.request(path).status
                except TimeoutError:
                    status = 0
                answers.append((status, time.monotonic() - began))
                if done.is_set():
                    return
            done.wait(5)

    threads = [threading.Thread(target=read, args=(reader,)) for reader in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield answers
    finally:
        done.set()
        for thread in threads:
            thread.join()
