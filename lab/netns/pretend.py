"""Containers and VMs on a host of the lab, built from the same kernel parts as real ones."""

from subprocess import PIPE

from demo.netns.hosts import Host

# Copies frames between two taps, as a hypervisor does between its tap and its guest's network card.
_HYPERVISOR = """
import fcntl, os, select, struct, sys, time
def attach(name):
    fd = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(fd, 0x400454ca, struct.pack("16sH22x", name.encode(), 0x1002))
    return fd
taps = [attach(name) for name in sys.argv[2:]]
time.sleep(0.5)  # Long enough to be seen as root.
os.setuid(int(sys.argv[1]))
print("up", flush=True)
while True:
    for ready in select.select(taps, [], [])[0]:
        try:
            os.write(taps[ready == taps[0]], os.read(ready, 65536))
        except OSError:
            pass
"""


def add_container(host: Host, name: str, address: str, gateway: str, bridge: str | None = None) -> Host:
    """A namespace behind a veth called `name`, whose cgroup is below the host's. Without a bridge, it is routed."""
    container = host.lab.namespace(f"{host.name}-{name}")
    container.cgroup = host.cgroup
    container.address = address
    wiring = [f"link set {name} master {bridge}"] if bridge else [f"address add {gateway}/24 dev {name}"]
    host.ip(f"link add {name} type veth peer name eth0 netns {container.netns}", *wiring, f"link set {name} up")
    host.sysctl({"net.ipv4.ip_forward": 1})
    container.ip(f"address add {address}/24 dev eth0", "link set eth0 up", f"route add default via {gateway}")
    return container


def masquerade(host: Host, device: str = "eth0") -> None:
    host.run(["nft", "-f", "-"], input=f"""
        table ip nat {{
            chain out {{ type nat hook postrouting priority 100; oifname "{device}" masquerade; }}
        }}""")


def add_vm(host: Host, tap: str, address: str, gateway: str, uid: int, cgroup: str) -> Host:
    """A guest whose sockets the host's agent cannot see. Its hypervisor is `hypervisor.py`, run by `uid`."""
    guest = host.lab.namespace(f"{host.name}-{tap}-guest")
    guest.address = address
    script = host.lab.write("hypervisor.py", _HYPERVISOR)
    process = host.spawn(["/usr/bin/python3", "-S", script, uid, tap, f"{tap}-card"], cgroup=cgroup, stdout=PIPE)
    assert process.stdout and process.stdout.readline() == "up\n"
    host.ip(f"link set {tap}-card netns {guest.netns} name eth0", f"address add {gateway}/24 dev {tap}",
            f"link set {tap} up")
    host.sysctl({"net.ipv4.ip_forward": 1})
    guest.ip(f"address add {address}/24 dev eth0", "link set eth0 up", f"route add default via {gateway}")
    return guest
