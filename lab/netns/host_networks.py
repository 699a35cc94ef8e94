"""What stands between a socket and the wire on real hosts, each built from its real parts.

Each function sets up `host` to reach a service on `peer`, and returns where a client runs and what it dials. Addresses
inside tunnels are Oslo's on purpose: only the far end may decide the site.
"""

import os
import subprocess
from typing import NamedTuple

from demo.netns.hosts import Host
from demo.wait import wait_for
from lab.netns.pretend import add_container, masquerade


class Way(NamedTuple):
    client: Host
    address: str
    port_offset: int = 0  # Dialled ports are the server's plus this.


def rewrite_service(host: Host, service: str, backend: str, ports: range, port_offset: int = 0) -> None:
    """kube-proxy's rules for one service, for the host's own clients and for its pods."""
    family, target = ("ip6", f"[{backend}]") if ":" in backend else ("ip", backend)
    rules = "".join(f"{family} daddr {service} {protocol} dport {port + port_offset} dnat to {target}:{port};"
                    for port in ports for protocol in ("tcp", "udp"))
    host.run(["nft", "-f", "-"], input=f"""
        table {family} proxy {{
            chain own {{ type nat hook output priority -100; {rules} }}
            chain pods {{ type nat hook prerouting priority -100; {rules} }}
        }}""")


def service_address(host: Host, peer: Host, ports: range) -> Way:
    rewrite_service(host, "10.5.3.100", peer.address, ports, 1000)
    return Way(host, "10.5.3.100", 1000)


def service_address6(host: Host, peer: Host, ports: range) -> Way:
    rewrite_service(host, "fd00:5:3::100", peer.address6, ports)
    return Way(host, "fd00:5:3::100")


def add_pod(host: Host, number: int) -> Host:
    masquerade(host)
    return add_container(host, f"pod{number}", f"172.17.{number}.2", f"172.17.{number}.1")


def pod_to_service(host: Host, peer: Host, ports: range) -> Way:
    rewrite_service(host, "10.5.3.101", peer.address, ports, 1000)
    return Way(add_pod(host, 1), "10.5.3.101", 1000)


def _add_vxlan(host: Host, peer: Host) -> str:
    for near, far, number in ((host, peer, 209), (peer, host, 210)):
        near.ip(f"link add vx type vxlan id 7 dstport 4789 remote {far.address} dev eth0",
                f"address add 10.5.3.{number}/30 dev vx", "link set vx up")
        near.keep_neighbours("vx")
    peer.ip("route add 172.17.2.0/24 via 10.5.3.209")
    return "10.5.3.210"


def pod_to_service_over_vxlan(host: Host, peer: Host, ports: range) -> Way:
    rewrite_service(host, "172.20.0.2", _add_vxlan(host, peer), ports)
    pod = add_pod(host, 2)
    pod.ip("link set eth0 mtu 1450")
    return Way(pod, "172.20.0.2")


def _balance_by_ipvs(host: Host, service: str, backend: str, ports: range) -> None:
    host.ip(f"link add ipvs{service[-1]} type dummy", f"address add {service} dev ipvs{service[-1]}")
    host.run(["ipvsadm", "--restore"], input="".join(
        f"-A {flag} {service}:{port} -s rr\n-a {flag} {service}:{port} -r {backend}:{port} -m\n"
        for port in ports for flag in ("-t", "-u")))
    host.sysctl({"net.ipv4.vs.conntrack": 1})
    masquerade(host)


def ipvs(host: Host, peer: Host, ports: range) -> Way:
    _balance_by_ipvs(host, "172.20.0.3", peer.address, ports)
    return Way(host, "172.20.0.3")


def pod_to_ipvs(host: Host, peer: Host, ports: range) -> Way:
    _balance_by_ipvs(host, "172.20.0.4", peer.address, ports)
    return Way(add_pod(host, 4), "172.20.0.4")


def _container(host: Host, name: str) -> Host:
    container = host.lab.namespace(f"{host.name}-{name}")
    container.cgroup = host.cgroup
    return container


def _wait_for_route(container: Host) -> None:
    wait_for(lambda: "default" in container.run(["ip", "route"]).stdout, f"the network of {container.name}")


def _namespace_for(container: Host) -> int:
    """The pid of a process in it: relays cannot be given the lab's path. They drop their privileges, and so must it."""
    process = container.spawn(["setpriv", "--bounding-set=-all", "sh", "-c", "echo; exec sleep infinity"],
                              stdout=subprocess.PIPE)
    assert process.stdout and process.stdout.readline()
    return process.pid


def slirp4netns(host: Host, peer: Host, ports: range, name: str = "slirp") -> Way:
    container = _container(host, name)
    host.spawn(["slirp4netns", "--configure", "--mtu=65520", _namespace_for(container), "tap0"], cgroup="podman.scope",
               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _wait_for_route(container)
    return Way(container, peer.address)


def bridge_behind_slirp4netns(host: Host, peer: Host, ports: range) -> Way:
    """Rootless Docker, and a network of rootless Podman: the containers share one relay, behind NAT."""
    shared = slirp4netns(host, peer, ports, "rootlesskit").client
    masquerade(shared, "tap0")
    return Way(add_container(shared, "web", "172.17.0.2", "172.17.0.1"), peer.address)


def pasta(host: Host, peer: Host, ports: range) -> Way:
    """The container has the host's own address."""
    container = _container(host, "pasta")
    host.spawn(["pasta", "--foreground", "--quiet", "--config-net", "--ipv4-only", "--runas", 0, "--netns-only",
                *("-t none -u none -T none -U none".split()), "--netns", f"/proc/{_namespace_for(container)}/ns/net"],
               cgroup="podman.scope", stdout=subprocess.DEVNULL)
    _wait_for_route(container)
    return Way(container, peer.address)


def add_neighbour(host: Host, kind: str, name: str, address: str, router: Host) -> Host:
    """A container with an address of the site, on a macvlan or an ipvlan of the uplink."""
    container = _container(host, name)
    container.address = address
    mode = "bridge" if kind == "macvlan" else "l2"
    host.ip(f"link add {name} link eth0 netns {container.netns} type {kind} mode {mode}")
    container.ip(f"address add {address}/24 dev {name}", f"link set {name} up", "route add default via 10.5.1.1")
    router.ip(f"route add {address} dev {host.name}")
    return container


def start_openvpn(host: Host, peer: Host, number: int, *options: object) -> str:
    """A tunnel without encryption, which changes nothing but the bytes that it adds. Returns the peer's address."""
    for near, far, ends in ((peer, host, (2, 1)), (host, peer, (1, 2))):
        inside = [f"10.5.3.{224 + 4 * number + end}" for end in ends]
        kind = "tap" if "tap" in options else "tun"
        protocol = ("tcp-server" if near is peer else "tcp-client") if "tcp" in options else "udp"
        # With OCC the ends compare their options after ten seconds, which the router's counters would show.
        near.spawn(["openvpn", "--dev", f"vpn{number}", "--dev-type", kind, "--disable-dco", "--disable-occ",
                    "--proto", protocol, "--remote", far.address, "--port", 1194 + number,
                    "--tun-mtu", 1400, "--connect-retry", 1,
                    "--ifconfig", inside[0], "255.255.255.252" if kind == "tap" else inside[1]],
                   cgroup=f"system.slice/openvpn{number}.service", stdout=subprocess.DEVNULL)
    address = _wait_for_answer(host, inside[1])
    for end in (host, peer):
        end.keep_neighbours(f"vpn{number}")
    return address


def _wait_for_answer(host: Host, address: str) -> str:
    wait_for(lambda: host.run(["ping", "-c1", "-W1", address], check=False).returncode == 0, f"a way to {address}")
    return address


def openvpn(host: Host, peer: Host, ports: range) -> Way:
    return Way(host, start_openvpn(host, peer, 0))


def openvpn_on_tap(host: Host, peer: Host, ports: range) -> Way:
    return Way(host, start_openvpn(host, peer, 1, "tap"))


def openvpn_over_tcp(host: Host, peer: Host, ports: range) -> Way:
    return Way(host, start_openvpn(host, peer, 2, "tcp"))


def _add_wireguard(host: Host, peer: Host, number: int, six: bool = False) -> str:
    keys = {end: host.run(["wg", "genkey"]).stdout for end in (host, peer)}
    for near, far, end in ((host, peer, 1), (peer, host, 2)):
        near.ip(f"link add wg{number} type wireguard", f"address add 10.5.3.{128 + 4 * number + end}/30 dev wg{number}")
        near.run(["wg", "set", f"wg{number}", "listen-port", 51820 + number, "private-key", "/dev/stdin",
                  "peer", host.run(["wg", "pubkey"], input=keys[far]).stdout.strip(), "allowed-ips", "0.0.0.0/0",
                  "endpoint", f"{f'[{far.address6}]' if six else far.address}:{51820 + number}"], input=keys[near])
        near.ip(f"link set wg{number} up")
    return _wait_for_answer(host, f"10.5.3.{130 + 4 * number}")


def wireguard(host: Host, peer: Host, ports: range) -> Way:
    return Way(host, _add_wireguard(host, peer, 0))


def pod_to_service_over_wireguard(host: Host, peer: Host, ports: range) -> Way:
    rewrite_service(host, "172.20.0.5", _add_wireguard(host, peer, 1, six=True), ports)
    peer.ip("route add 172.17.5.0/24 dev wg1")
    pod = add_pod(host, 5)
    pod.ip("link set eth0 mtu 1420")
    return Way(pod, "172.20.0.5")


def _add_ipsec(host: Host, peer: Host, near: str, far: str, mode: str = "tunnel", cbc: bool = False,
               extra: str = "") -> None:
    """Between the prefixes `near` and `far`. Keys are set by hand, as a key daemon would."""
    key = "0x" + os.urandom(16).hex()
    cipher = (f"enc cbc(aes) {key} auth-trunc hmac(sha256) {key}{key[2:]} 128" if cbc
              else f"aead rfc4106(gcm(aes)) {key}01020304 128")
    ends = [(host, peer, near, far), (peer, host, far, near)]
    for number, (sender, receiver, source, destination) in enumerate(ends):
        outer = f"src {sender.address} dst {receiver.address} proto esp spi {256 + number} mode {mode}"
        for end in (host, peer):
            end.ip(f"xfrm state add {outer} {cipher} {extra}")
        sender.ip(f"xfrm policy add src {source} dst {destination} dir out {extra} tmpl {outer}")
        receiver.ip(*(f"xfrm policy add src {source} dst {destination} dir {way} {extra} tmpl {outer}"
                      for way in ("in", "fwd")))


def ipsec_tunnel(host: Host, peer: Host, ports: range, cbc: bool = False) -> Way:
    _add_ipsec(host, peer, "10.5.3.161", "10.5.3.162", cbc=cbc)
    host.ip("address add 10.5.3.161 dev eth0", "route add 10.5.3.162 via 10.5.1.1 src 10.5.3.161")
    peer.ip("address add 10.5.3.162 dev eth0", "route add 10.5.3.161 via 10.5.2.1 src 10.5.3.162")
    return Way(host, "10.5.3.162")


def ipsec_tunnel_with_cbc(host: Host, peer: Host, ports: range) -> Way:
    return ipsec_tunnel(host, peer, ports, cbc=True)


def ipsec_transport(host: Host, peer: Host, ports: range) -> Way:
    _add_ipsec(host, peer, host.address, peer.address, mode="transport")
    return Way(host, peer.address)


def pod_over_ipsec(host: Host, peer: Host, ports: range) -> Way:
    _add_ipsec(host, peer, "172.17.6.0/24", "10.5.3.166")
    peer.ip("address add 10.5.3.166 dev eth0")
    pod = add_container(host, "pod6", "172.17.6.2", "172.17.6.1")
    pod.ip("link set eth0 mtu 1400")
    return Way(pod, "10.5.3.166")


def ipsec_device(host: Host, peer: Host, ports: range) -> Way:
    _add_ipsec(host, peer, "0.0.0.0/0", "0.0.0.0/0", extra="if_id 7")
    for end, number in ((host, 169), (peer, 170)):
        end.ip("link add ipsec0 mtu 1400 type xfrm dev eth0 if_id 7", f"address add 10.5.3.{number}/30 dev ipsec0",
               "link set ipsec0 up")
    return Way(host, "10.5.3.170")


def open_vswitch(host: Host, peer: Host, ports: range) -> Way:
    """Moves the host's address to a bridge of Open vSwitch, with the uplink as its port."""
    directory = host.lab.directory / "ovs"
    directory.mkdir()
    where = ["env", *(f"OVS_{name}DIR={directory}" for name in ("RUN", "LOG", "DB", "SYSCONF"))]
    host.run([*where, "ovsdb-tool", "create"])
    host.spawn([*where, "ovsdb-server", "-vconsole:off", f"--remote=punix:{directory}/db.sock"])
    wait_for((directory / "db.sock").exists, "ovsdb-server")
    host.spawn([*where, "ovs-vswitchd", "-vconsole:off"])
    host.run([*where, "ovs-vsctl", "add-br", "br-ex", "--", "add-port", "br-ex", "eth0"])
    host.ip("address flush dev eth0", f"address add {host.address}/24 dev br-ex", "link set br-ex up",
            "route replace default via 10.5.1.1 dev br-ex")
    return Way(host, _wait_for_answer(host, peer.address))
