"""`inquest demo`: plays the incident of demo/incident.py, and lets inquest explain it. The binary carries this file."""

from __future__ import annotations

import argparse
import math
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

from demo.binary import inquest_binary
from demo.error import LabError
from demo.incident import FLOOD_MBIT, LINK, STRANGERS, USERS, Incident, wait_until_counted
from demo.netns.daemon import Daemon
from demo.netns.hosts import Lab

# How long a demo that serves its page lasts if nobody ends it.
SERVING_SECONDS = 3600

# Agents need two readings of a service's page before they know anything.
WARM_UP_SECONDS = 3

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def say(text: str) -> None:
    print(text, flush=True)


def show(incident: Incident, *arguments: object) -> None:
    say(f"\n$ inquest {' '.join(map(str, arguments))}\n{incident.hub.ask(*arguments).rstrip()}")


def serve_page(incident: Incident, listen: str) -> str:
    """The hub's store, read from the user's own network namespace, where a browser can reach it.

    Returns its address, with a token that lasts as long as the demo.
    """
    lab = incident.lab
    on_loopback = re.fullmatch(r"((127\.[\d.]+|localhost|\[::1\])?:)?\d+", listen)
    # Without a configured token, `web` admits root too, and prints a token of its own.
    tokenless = lab.write("web.toml", re.sub(r"(?m)^read_token_file.*", "", incident.config.read_text()))
    where = ["--config", str(tokenless if on_loopback else incident.config), "--data", str(incident.hub.data)]
    log = lab.write("web.log", "", 0o600)
    with open(log, "w") as output:
        process = subprocess.Popen(["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', lab.cgroup, inquest_binary(),
                                    "web", *where, "--listen", listen],
                                   stdout=output, stderr=output, text=True, start_new_session=True)
    lab.processes.append(process)
    page = Daemon(process, log, where, incident.hub.data)
    page.wait_until_ready()
    return page.url().rstrip("/") if on_loopback else f"{page.url()}/token/{(lab.directory / 'read-token').read_text()}"


def sleep_until(second: float) -> None:
    time.sleep(max(0, second - time.time()))


def clock_time(second: int) -> str:
    return time.strftime("%H:%M:%S", time.localtime(second))


def play(lab: Lab, seconds: int, listen: str | None) -> None:
    say("Building Chicago, New York and Oslo in network namespaces. Nothing leaves them, and only they are watched.")
    incident = Incident(lab)
    incident.start_sampling()
    incident.start_watching()
    incident.start_agent("ny-hub")
    say(f"The link {LINK} carries 80 Mbit/s, and snmpd is its switch. {len(incident.agents)} agents report to a hub.")
    address = serve_page(incident, listen) if listen else None
    if address:
        say(f"The page is at {address}/#/link?subject={LINK}&since={int(time.time())}")

    incident.start_usual_work()
    incident.start_strangers()
    say(f"\nFirst {seconds} s of a usual day:\n"
        "  a replication service feeds a training job in Chicago, for alice and bob\n"
        "  a file cache fetches for carol and dave\n"
        "  erin runs rsync from Oslo, and frank runs curl\n"
        f"  {STRANGERS[0]} sends to {STRANGERS[1]}, and neither has an agent")
    since = math.ceil(time.time()) + WARM_UP_SECONDS + seconds
    until = since + seconds
    sleep_until(since)
    incident.start_flood()
    unwatched = incident.net.delivered_to(STRANGERS[1])
    say(f"\nThen {seconds} s of trouble: the link is full, replication collapses, and the training job stalls. "
        "Who is it?")
    sleep_until(until)
    unwatched = incident.net.delivered_to(STRANGERS[1]) - unwatched
    wait_until_counted(incident.hub, until)

    period = ["--since", clock_time(since), "--until", clock_time(until)]
    show(incident, "links", *period)
    show(incident, "explain", LINK, *period)
    say("\nHow to read that:\n"
        f"  The culprit was staged: mallory's Slurm job sent {FLOOD_MBIT} Mbit/s of UDP.\n"
        "  BYTES arrived, OFFERED were sent.\n"
        "  The services' bytes are charged to their end users. The cache's split comes from a log: an estimate.\n"
        "  switch = attributed (the rows) + framing (Ethernet headers) + unexplained.\n"
        f"  Unexplained is what no agent saw. By its router's count, {STRANGERS[1]} received "
        f"{unwatched.frame_bytes / 1e6:.1f} MB.\n"
        "  The switch's sFlow samples name that pair, by the names in [peers].\n"
        "  The uncertainty is a worst case, mostly because snmpd refreshes its counters only every 3 s.")
    if address:
        with suppress(KeyboardInterrupt):
            say(f"\nThe incident goes on for an hour, or until Ctrl-C. Open {address}, or try:\n"
                f"  inquest top --hub {address}\n  inquest explain {LINK} --since 30s --hub {address}")
            time.sleep(SERVING_SECONDS)


def interrupt(*_: object) -> None:
    """Once only: a second signal must not break into the clean-up."""
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
    for number in ENDING_SIGNALS:
        # One may have arrived already, and Python reports an error if its handler has become SIG_IGN.
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("--listen")
    options = parser.parse_args()
    for number in ENDING_SIGNALS:
        signal.signal(number, interrupt)
    # The lab's users must be able to read its files, and its curl must not take a proxy to its server.
    os.umask(0o022)
    os.environ["no_proxy"] = "*"
    os.environ["PATH"] = os.environ.get("PATH", "/usr/bin") + ":/usr/sbin:/sbin"
    try:
        with Lab(users=USERS) as lab:
            play(lab, options.seconds, options.listen)
    except KeyboardInterrupt:
        print("\nStopped, and cleaned up.", file=sys.stderr)
        return 130
    except (LabError, OSError) as error:
        print(f"error: the demo failed: {error}\n  try: `inquest doctor`, to see what this machine allows",
              file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
