"""A made-up month of a fleet: 200 users, 10,080 jobs, 500 tenants with 5,000 files, and 20 hosts on one link.

Each job runs for an hour. The tenant that asks least has waited for an answer for the last five minutes.
"""

import random
from pathlib import Path

from lab.data.history import MadeUpStore, link_toml, made_up_store

HOUR, DAY = 3600, 86400
DAYS, USERS, JOBS_AN_HOUR, TENANTS, FILES_A_TENANT, HOST_PAIRS = 30, 200, 14, 500, 10, 10
FIRST_JOB = 100_000
STUCK_TENANT, STUCK_SECONDS = "vm:t499", 300
SERVER = "10.5.1.200"

# Read as globs, each of the first three would choose others too.
ODD_USERS = ["user1*", "user?", "*", "o'neil \"x\" &by=job#", "-rf"]
TEAM_USERS = "user1?"
READ_TOKEN, TEAM_TOKEN = "every-row-of-the-fleet", "only-rows-of-one-team"
RULES = f"""
[hub]
read_token_file = "read-token"

[[team]]
name = "optics"
match = {{ user = "{TEAM_USERS}" }}

[[reader]]
name = "optics"
token_file = "team-token"
match = {{ team = "optics" }}

[[sla]]
name = "gold"
match = {{ tenant = "vm:t4*" }}
p99 = "50ms"
"""


def user_of(job: int) -> str:
    number = job % USERS
    return ODD_USERS[number - USERS] if number >= USERS - len(ODD_USERS) else f"user{number}"


def traffic(store: MadeUpStore, pair: int, sends: bool, jobs: range, seconds: int) -> int:
    """Returns the packets."""
    local, peer = (f"10.5.{network}.{10 + pair}" for network in ((2, 1) if sends else (1, 2)))
    store.row("addresses", address=local, site="ny" if sends else "chi", seconds=seconds)
    packets = {job: (100 + job * 37 % 900) * seconds for job in jobs if job % HOST_PAIRS == pair}
    for job, count in packets.items():
        owner = {"user": user_of(job), "program": f"program{job % 30}", "job": f"slurm:{FIRST_JOB + job}"}
        store.transfer("sent" if sends else "received", count, local, peer, port=1000 + job % 100,
                       **(owner if sends else {"user": "root", "program": "sshd"}))
    return sum(packets.values())


def storage(store: MadeUpStore, pair: int, turn: int, seconds: int, waited: int, noise: random.Random) -> None:
    for tenant in range(pair, TENANTS, HOST_PAIRS):
        fields = {"user": "qemu", "program": "qemu", "job": f"vm:t{tenant}", "server": SERVER, "mount": "/vol",
                  "file": f"/vol/t{tenant}/disk{turn % FILES_A_TENANT}.img", "op": "read"}
        if fields["job"] == STUCK_TENANT and waited > 0:
            store.row("nfs", None, in_flight=seconds, oldest_ns=waited * 10**9, **fields)
        else:
            ops = (TENANTS - tenant) * seconds // 10
            store.requests({noise.randrange(900_000, 1_100_000): ops, 3_000_000: ops // 20 + 1}, 100_000, **fields)


def write(directory: Path, now: int, storage_hours: int = DAYS * 24) -> Path:
    """Returns the configuration. The store is in directory/data. `now` is a whole minute."""
    first, last = (now - DAYS * DAY) // HOUR * HOUR, (now - 1200) // HOUR * HOUR
    intervals = [(hour, HOUR) for hour in range(first, last, HOUR)] + [(minute, 60) for minute in range(last, now, 60)]
    noise = random.Random(1)
    with made_up_store(directory / "data") as store:
        for turn, (start, seconds) in enumerate(intervals):
            hour = (start - first) // HOUR
            jobs = range(hour * JOBS_AN_HOUR, (hour + 1) * JOBS_AN_HOUR)
            has_storage = start >= last - storage_hours * HOUR
            packets = 0
            for pair in range(HOST_PAIRS):
                store.frame(f"ny-{pair}", start, ["traffic"], seconds)
                packets += traffic(store, pair, True, jobs, seconds)
                store.frame(f"chi-{pair}", start, ["traffic", *(["nfs"] if has_storage else [])], seconds)
                traffic(store, pair, False, jobs, seconds)
                if has_storage:
                    storage(store, pair, turn, seconds, start + seconds - now + STUCK_SECONDS, noise)
            store.switch(start, packets, seconds)
        for number in range(250):
            store.finding(f"f{number}", first + number * HOUR, first + number * HOUR + 300, kind="novelty",
                          severity="notice", subject=f"user{number % 100} on ny:chi",
                          about={"link": ["ny:chi"], "user": [f"user{number % 100}"]}, evidence={"text": "It is new."})
    for name, token in (("read-token", READ_TOKEN), ("team-token", TEAM_TOKEN)):
        (directory / name).write_text(token)
        (directory / name).chmod(0o600)
    config = directory / "inquest.toml"
    config.write_text(link_toml(directory, "1 Gbit/s") + RULES)
    return config
