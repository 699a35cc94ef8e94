"""Where release 653ea21 was wrong, and what is right. Each entry holds both values, so no other change passes."""

from functools import reduce
from operator import getitem

GONE = object()
LOAD = "ny:chi carried 74.1 Mbit/s, 93% of its 80.0 Mbit/s. The rows explain 91.8% of that."

CORRECTED = [
    # While the agent of oslo-1 was down, the release charged what that host sent to its receiver.
    (("who-link", "rows", 7), {"user": ("backup", "(unwatched)"), "basis": ("server", "unwatched")}),
    (("explain", "rows", 3), {"user": ("backup", "(unwatched)"), "basis": ("server", "unwatched"),
                              "program": ("rsync", None), "job": ("unit:rsync.service", None),
                              "host": ("chi-2", "oslo-1")}),
    (("explain", "changes", "rows", 1), {"user": ("backup", GONE)}),
    # It named a user whose lead was smaller than what was unknown.
    (("explain-series",), {"title": (
        f"{LOAD} The most, 30%, is charged to mallory.",
        f"{LOAD} No largest user can be named, because too much is unknown: no agent saw 8% of the traffic. "
        "Look for hosts without an agent, or for sites missing from `carries`.")}),
    # It doubted the 127,500 bytes that were lost on the way from Oslo, although they cannot have crossed the last hop.
    (("links", "rows", 0), {"uncertainty_bytes": (9378853, 9251353)}),
    (("explain-series", "summary"), {"uncertainty_bytes": (9726397, 9598897)}),
    (("explain-series", "steps", "rows", 0), {"uncertainty_bytes": (12600528, 12581028)}),
    (("explain-series", "steps", "rows", 1), {"uncertainty_bytes": (12904012, 12821512)}),
    (("explain-series", "steps", "rows", 2), {"uncertainty_bytes": (10710092, 10684592)}),
    # It gave a breach the reason of its first window, which is usually the mildest.
    (("sla", "breaches", "rows", 1), {"reason": ("p99 was 32.5 ms, and 10.0 ms is promised",
                                                 "at worst, p99 was 32.5 ms, and the objective is 10.0 ms")}),
    (("sla", "breaches", "rows", 2), {"reason": (
        "it got 29.9 Mbit/s of a full link, and 30.0 Mbit/s are promised",
        "at worst, it got 6.30 Mbit/s on a full link, and the objective is 30.0 Mbit/s")}),
    # Its intervals for periods of 24 s left no room for drift.
    (("compare", "rows", 0), {"change_low": (0.671946980838, 0.443433904927),
                              "change_high": (0.814920829016, 1.04343390493)}),
    (("compare", "rows", 3), {"change_low": (11.6703114835, 11.4881116152),
                              "change_high": (11.905911747, 12.0881116152)}),
]


def corrected(answers):
    for path, changes in CORRECTED:
        if path[0] in answers:
            place = reduce(getitem, path, answers)
            for name, (was, now) in changes.items():
                assert place[name] == was
                place[name] = now
            if GONE in place.values():
                del reduce(getitem, path[:-1], answers)[path[-1]]
    return answers


def corrected_metrics(text):
    return text.replace('{link="ny:chi",user="backup"}', '{link="ny:chi",user="(unwatched)"}')


def corrected_queries(queries):
    """`latency` is for every protocol."""
    return [{**query, "summary": query["summary"].replace("How many NFS", "How many storage")} for query in queries]
