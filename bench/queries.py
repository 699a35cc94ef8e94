"""Queries at fleet size.

Simulated agents send history to a hub in the real protocol. The hub is left to join it, and then gets the web page's
own requests. ClickHouse is one server of version 18.16, on the same machine. CPU time is that of the hub and that
server together, and includes what they do when idle.

The large link has 105 hosts at each end with 2,000 flows each, from 200 users. It has ten minutes of history at a
resolution of a minute. The small link has a tenth of the flows on the same hosts. Twenty readers keep the large link's
view open for half a minute. The link of 30 days has 10 hosts at each end with 200 flows each, in hours. For the SLA,
500 hosts have 10 tenants each. The judged tenant's host has 30 days of minutes, and each of the others has the last six
hours.
"""

import functools
import time

from bench.busy_hubs import STORES, Hubs, MeasuredHub, page_requests, readers
from bench.figures import Figure, interleaved, ratios
from demo.error import LabError
from demo.netns.hosts import Lab
from lab.fleet.batches import batch, block, frame
from lab.fleet.many_flows import Fleet

MINUTE, HOUR, DAY, ROUNDS = 60, 3600, 86400, 5


def cost(hub: MeasuredHub, path: str) -> tuple[float, float]:
    """Seconds, and CPU seconds."""
    began, before = time.monotonic(), sum(hub.cpu_seconds())
    answer = hub.request(path)
    spent = time.monotonic() - began, sum(hub.cpu_seconds()) - before
    if answer.status != 200 or not answer.json()["rows"]:
        raise LabError(f"{path}: {answer.status} {answer.body[:500]!r}")
    return spent


def link_charts(hubs: Hubs) -> list[Figure]:
    until = int(time.time()) // MINUTE * MINUTE - 20 * MINUTE
    period = {"since": until - 10 * MINUTE, "until": until}
    started = {}
    for name, flows in (("small", 200), ("large", 2000)):
        fleet = Fleet(2, 105, flows)
        started[name] = hub = hubs.start(name, fleet.toml())
        fleet.fill(hub, range(period["since"], until, MINUTE))
        hub.wait_until_idle()
    chart = page_requests(period, MINUTE)["chart"]
    costs = interleaved({name: functools.partial(cost, hub, chart) for name, hub in started.items()}, ROUNDS)
    small, large = ([cpu for _, cpu in costs[name]] for name in ("small", "large"))
    with readers(started["large"], 20, period) as answers:
        time.sleep(30)
    answered = sum(status == 200 for status, _ in answers) / len(answers)
    peak = started["large"].peak_mb()
    for hub in started.values():
        hub.daemon.stop()
    return [Figure("a link's chart at 210,000 flows", large, "{:.2f} CPU s", "0.3 CPU s"),
            Figure("the same, against a tenth of the flows", ratios(large, small), "{:.1f} times", "2 at most"),
            Figure("twenty readers: answered", [answered], "{:.0%}", "all"),
            Figure("twenty readers: time for a request", [seconds for _, seconds in answers], "{:.2f} s"),
            Figure("the hub's peak memory, with the join", [peak], "{:.0f} MB", "under 1,000 MB")]


def month_chart(hubs: Hubs) -> list[Figure]:
    until = int(time.time()) // HOUR * HOUR - HOUR
    fleet = Fleet(2, 10, 200)
    hub = hubs.start("month", fleet.toml())
    fleet.fill(hub, range(until - 30 * DAY, until, HOUR))
    hub.wait_until_idle()
    chart = page_requests({"since": until - 30 * DAY, "until": until}, 6 * HOUR)["chart"]
    samples = [cost(hub, chart)[0] for _ in range(ROUNDS)]
    hub.daemon.stop()
    return [Figure("a link's chart of 30 days", samples, "{:.2f} s", "0.3 s")]


def tenants_batch(host: int, starts: range) -> bytes:
    rows = [(["qemu", "107", "qemu", f"vm:t{host}-{tenant}", "/", f"10.1.0.{host % 20}", "/vol",
              f"/vol/t{host}-{tenant}.img", "read"], [6000, 6000 * 4096, 0, 0, 12 * 10**9]) for tenant in range(10)]
    content = {"nfs": block(rows, [{140: 3000, 144: 3000}] * len(rows))}
    return batch(f"host-{host}", [frame(start, start, content, MINUTE, [("nfs", start, start + MINUTE, "")])
                                  for start in starts], resolution=MINUTE)


def month_sla(hubs: Hubs) -> list[Figure]:
    until = int(time.time()) // HOUR * HOUR - HOUR
    hub = hubs.start("tenants", '[[sla]]\nname = "gold"\nmatch = { tenant = "vm:t0-0" }\np99 = "10ms"\n')
    for day in range(until - 30 * DAY, until, DAY):
        hub.deliver([tenants_batch(0, range(day, day + DAY, MINUTE))])
    hub.deliver(tenants_batch(host, range(until - 6 * HOUR, until, MINUTE)) for host in range(1, 500))
    hub.wait_until_idle()
    samples = [cost(hub, f"/api/v1/sla?since={until - 30 * DAY}&until={until}")[0] for _ in range(ROUNDS)]
    hub.daemon.stop()
    return [Figure("one tenant's SLA for 30 days, among 5,000", samples, "{:.2f} s", "1 s")]


def measure() -> list[Figure]:
    figures = []
    for store in STORES:
        with Lab() as lab:
            hubs = Hubs(lab, store)
            figures += [figure._replace(what=f"{store}: {figure.what}")
                        for part in (link_charts, month_chart, month_sla) for figure in part(hubs)]
    return figures
