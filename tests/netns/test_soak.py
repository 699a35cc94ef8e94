"""An agent amid churn: processes, users, programs, cgroups, mounts and interfaces come and go, round after round."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from demo.netns.sites import SITES_TOML
from demo.wait import wait_for
from tests.netns.traffic_bench import UDP_PORT, bench, total

FIRST_UID, USERS = 20_000, 40

# One round. Every process is a new owner: of a new cgroup, as one of USERS, it sends 100 IP bytes. The first of each
# cgroup does so as a program of a new name on a new mount, in a mount namespace that dies with it.
CHURN = """
import os, shutil, socket, subprocess, sys
flow, parent, address, port, first_uid, users, first_job, jobs = *sys.argv[1:4], *map(int, sys.argv[4:])
for job in range(first_job, first_job + jobs):
    cgroup = f"{parent}/system.slice/slurmstepd.scope/job_{job}"
    os.makedirs(cgroup)
    if os.fork() == 0:
        with open(f"{cgroup}/cgroup.procs", "w") as members:
            members.write("0")
        subprocess.run(["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=8m job spot && cp $0 $1 && exec "$@"',
                        flow, f"spot/program{job}", "udp", address, str(port), "1", "72"], check=True)
        for uid in range(first_uid, first_uid + users):
            if os.fork() == 0:
                os.setuid(uid)
                socket.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(bytes(72), (address, port))
                os._exit(0)
            assert os.wait()[1] == 0
        os._exit(0)
    assert os.wait()[1] == 0
    os.rmdir(cgroup)
"""


def filled_maps(pid):
    """The rows of each kernel map that does not bound itself by evicting. The tables of counts drain each second."""
    rows = {}
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        if found := re.search(r"map_type:\s+(?:1|5|11)\n.*map_id:\s+(\d+)", read_if_there(info), re.DOTALL):
            dump = subprocess.run(["bpftool", "--json", "map", "dump", "id", found[1]], capture_output=True, check=True)
            rows[found[1]] = len(json.loads(dump.stdout))
    return rows


def read_if_there(path):
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""


def holdings(agent):
    """What the agent holds besides memory. It keeps from one to four connections for reading its store."""
    process = Path(f"/proc/{agent.process.pid}")
    targets = subprocess.run(["ls", "-l", process / "fd"], capture_output=True, text=True).stdout.splitlines()
    return {"descriptors": sum("history.db" not in line for line in targets),
            "threads": len(list((process / "task").iterdir())), **filled_maps(agent.process.pid)}


def memory_kib(agent):
    """The least of a few readings, since one may fall into a roll-up."""
    status = Path(f"/proc/{agent.process.pid}/status")
    return min(time.sleep(0.2) or int(re.search(r"RssAnon:\s+(\d+)", status.read_text())[1]) for _ in range(3))


def churn_interfaces(b, agent, number):
    """A new uplink carries ten datagrams once the agent has found it. Others vanish as soon as they are there."""
    name, peer = f"eth{number + 1}", f"10.6.{number}.2"
    b.host.ip(f"link add {name} type veth peer name far netns {b.oslo.netns}",
              f"address add 10.6.{number}.1/24 dev {name}", f"link set {name} up")
    b.oslo.ip(f"address add {peer}/24 dev far", "link set far up")
    b.host.ip(*(line for _ in range(3) for line in (
        "link add eth-brief type veth peer name inner", "address add 10.7.0.1/24 dev inner", "link set eth-brief up",
        "link set inner up", "link delete eth-brief")))

    def counted():
        b.run_flow(5002, "udp", peer, UDP_PORT, 1, 72)
        return agent.query("interfaces", "--where", f"interface={name}")["rows"]

    wait_for(counted, f"the count of {name}", every=0.2)
    b.run_flow(5001, "udp", peer, UDP_PORT, 10, 72)
    b.host.ip(f"link delete {name}")


@pytest.mark.parametrize("rounds, jobs", [(2, 5), pytest.param(24, 30, marks=pytest.mark.full)])
def test_memory_descriptors_and_map_rows_stay_flat_and_totals_exact(rounds, jobs):
    with bench() as b:
        began = int(time.time())
        (b.lab.directory / "spot").mkdir()
        agent = b.host.start_agent(config=b.lab.write("soak.toml", SITES_TOML + "[capture]\nuplinks = ['eth*']\n"))
        wait_for(lambda: agent.query("interfaces", "--every", "1s")["gaps"][0]["host"], "the first frame", every=0.2)
        at_first = holdings(agent)
        assert len(at_first) >= 5, "both tables and the sites are among them"
        memory = []
        for number in range(rounds):
            b.host.run([sys.executable, "-c", CHURN, b.flow, b.host.cgroup, b.ny.address, UDP_PORT, FIRST_UID, USERS,
                        100_000 + number * jobs, jobs])
            churn_interfaces(b, agent, number)
            memory.append(memory_kib(agent))
        wait_for(lambda: all(count <= at_first[what] for what, count in holdings(agent).items()),
                 f"the agent to hold no more than {at_first}", every=0.3)
        agent.stop()
        print(f"{rounds * jobs * (USERS + 1)} owners; held {at_first}; kB of memory {memory}")

        # By half of the long run, the cache of 8,192 owners' names is full.
        assert max(memory) < max(memory[:rounds // 2]) + 4000
        rows = agent.query("who", "--since", began, "--every", "1s", "--by", "uid,program,job", "--where",
                           f"port={UDP_PORT}", "--limit", 0)["rows"]
        assert total(rows, uid=5001) == rounds * 10 * 100
        assert sorted((row["job"], row["uid"], row["sent_bytes"], row["uid"] == 0 and row["program"])
                      for row in rows if row["uid"] not in (5001, 5002)) == [
            (f"slurm:{job}", uid, 100, uid == 0 and f"program{job}")
            for job in range(100_000, 100_000 + rounds * jobs) for uid in (0, *range(FIRST_UID, FIRST_UID + USERS))]
