"""Explaining a link

The incident of `inquest demo` runs for 60 s in two labs at once. In one, every sender has an agent. In the other, two
hosts have none. The link is shaped to 80 Mbit/s and drops packets. Its switch is snmpd, which refreshes its counters
every 3 s and is polled at the default rate.

The true values are the router's own counters, read at both ends of the minute while traffic flows. Eight users send by
TCP and UDP, over IPv4 and IPv6, and one of them from a container behind NAT. Four of them use two services, one with a
metrics endpoint and one with a log. Errors are absolute values.
"""

from bench.figures import Figure
from demo.incident import CACHED, LINK, REPLICATED
from lab.netns.measured_incident import measured_incidents


def measure() -> list[Figure]:
    with measured_incidents() as labs:
        sums = [(each.query("explain", LINK)["summary"], each.unseen_bytes()) for each in labs]
        errors = [item for each in labs for item in each.errors_by_user().items()]
    off = [abs(summary["unexplained_bytes"] - unseen) / summary["switch_bytes"] for summary, unseen in sums]
    services = REPLICATED | CACHED
    return [
        Figure("unexplained with agents everywhere, of the switch's count", off[:1], "{:.2%}", "under 1%"),
        Figure("unexplained less the flow between two hosts without, of the same", off[1:], "{:.2%}", "under 1%"),
        Figure("the stated uncertainty, of the same",
               [summary["uncertainty_bytes"] / summary["switch_bytes"] for summary, _ in sums], "{:.2%}"),
        Figure("a user's error", [abs(error) for user, error in errors if user not in services], "{:.2%}", "under 1%"),
        Figure("the error of a service's end user", [abs(error) for user, error in errors if user in services],
               "{:.2%}", "under 2%"),
    ]
