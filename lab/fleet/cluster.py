"""A real ClickHouse cluster on the loopback of a lab host: Debian's clickhouse-server and zookeeper.

    with Lab() as lab:
        cluster = Cluster(lab.namespace("fleet"))          # two shards of two replicas
        hub = cluster.host.start_hub(config=lab.write("hub.toml", cluster.toml()))
        cluster.servers[0].kill()

`python3 -m lab.fleet.cluster` starts one, and says how to reach it.
"""

import http.client
import shlex
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlencode

from demo.error import LabError
from demo.netns.hosts import Host, Lab
from demo.wait import wait_for
from lab.paths import REPOSITORY

CLUSTER = "fleet"
ZOOKEEPER_PORT = 2181
SHARDS = REPLICAS = 2

_SERVER_XML = """<yandex>
  <logger><level>warning</level><log>{directory}/server.log</log></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http_port}</http_port>
  <tcp_port>{tcp_port}</tcp_port>
  <interserver_http_host>127.0.0.1</interserver_http_host>
  <interserver_http_port>{interserver_port}</interserver_http_port>
  <path>{data}/</path>
  <merge_tree><old_parts_lifetime>20</old_parts_lifetime></merge_tree>
  <timezone>UTC</timezone>
  <mark_cache_size>268435456</mark_cache_size>
  <users_config>users.xml</users_config>
  <remote_servers><{cluster}>{shards}</{cluster}></remote_servers>
  <zookeeper>
    <node><host>127.0.0.1</host><port>{zookeeper_port}</port></node>
    <session_timeout_ms>{session_ms}</session_timeout_ms>
  </zookeeper>
  <macros><shard>{shard}</shard><replica>{replica}</replica></macros>
  <distributed_ddl><path>/clickhouse/ddl</path></distributed_ddl>
</yandex>
"""

_ACCOUNT = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"
PASSWORD = "lab-only"
_USERS_XML = f"""<yandex>
  <profiles><default><background_pool_size>4</background_pool_size></default></profiles>
  <users>
    <default><password></password>{_ACCOUNT}</default>
    <inquest><password>{PASSWORD}</password>{_ACCOUNT}</inquest>
  </users>
  <quotas><default/></quotas>
</yandex>
"""

# A killed server's session must end before it can take its place again.
_SESSION_MS = 8000


class Service:
    """A process that can be killed and started again with its data."""

    def __init__(self, host: Host, name: str, argv: Sequence[object], port: int) -> None:
        self.host, self.name, self.port, self._argv = host, name, port, argv
        self.directory = host.lab.directory / name
        self.directory.mkdir()
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> None:
        with open(self.directory / "output", "a") as output:
            self.process = self.host.spawn(self._argv, cgroup=self.name, stdout=output, stderr=output)

    def wait(self) -> None:
        self.host.wait_for_port(self.port)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None


class ZooKeeper(Service):
    def wait(self) -> None:
        """It listens before it serves, and may leave a call of that moment unanswered."""
        def serves() -> bool:
            with suppress(OSError), self.host.inside(), socket.create_connection(("127.0.0.1", self.port), 2) as call:
                call.sendall(b"srvr")
                return b"Mode: standalone" in call.makefile("rb").read()
            return False

        super().wait()
        wait_for(serves, "ZooKeeper")


class Server(Service):
    """Anything that speaks ClickHouse's HTTP interface."""

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def sql(self, statement: str, **settings: object) -> list[list[str]]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            with self.host.inside():
                connection.request("POST", "/?" + urlencode({"wait_end_of_query": 1, **settings}), statement.encode())
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        finally:
            connection.close()
        if response.status != 200:
            raise LabError(f"{self.name}: {text}")
        return [line.split("\t") for line in text.splitlines()]


def store_toml(servers: Sequence[Server], **settings: str) -> str:
    urls = ", ".join(f'"{server.url}"' for server in servers)
    return f"[store]\nclickhouse = [{urls}]\n" + "".join(f'{key} = "{value}"\n' for key, value in settings.items())


def wait_for_progress(servers: Sequence[Server], figure: str, least: int, database: str = "inquest") -> None:
    """`figure` is one of those that hubs keep about roll-ups and retention, such as "minutes_rolled"."""
    reached = (f"SELECT id FROM {database}.records "
               f"WHERE collection = 'clickhouse' AND id = '{figure}' AND revision >= {least}")
    for server in servers:
        wait_for(lambda: server.sql(reached), f"{figure} on {server.name}", 300, every=0.5)


def current_clickhouse(host: Host) -> Server:
    """One server of a current release, embedded in npm's chdb. It has no cluster."""
    subprocess.run([REPOSITORY / "scripts/install-npm", "lab/fleet/chdb"], check=True)
    port = 8223
    script = REPOSITORY / "lab/fleet/chdb/server.mjs"
    server = Server(host, "chdb", ["node", script, host.lab.directory / "chdb", port], port)
    server.start()
    server.wait()
    return server


class Cluster:
    """`servers` are the replicas of the first shard, then those of the second.

    Each insert makes over a hundred files, which a disk may take a minute to delete. So they are in memory, unless
    `on_disk`.
    """

    def __init__(self, host: Host, on_disk: bool = False) -> None:
        self.host = host
        self._data = host.lab.directory / "clickhouse-data"
        self._data.mkdir()
        self._enter = [] if on_disk else self._mount_memory()
        self.zookeeper = self._zookeeper()
        self.zookeeper.start()
        self.servers = [self._server(number) for number in range(SHARDS * REPLICAS)]
        self.heal()

    def toml(self, **settings: str) -> str:
        return store_toml(self.servers, cluster=CLUSTER, **settings)

    def heal(self) -> None:
        """Starts whatever is not running, and waits until every replica has all the data and takes more."""
        stages: list[Sequence[Service]] = [[self.zookeeper], self.servers]
        for services in stages:
            for service in services:
                if service.process is None:
                    service.start()
            for service in services:
                service.wait()
        behind = "SELECT table FROM system.replicas WHERE is_readonly OR is_session_expired OR absolute_delay > 0"
        wait_for(lambda: not any(server.sql(behind) for server in self.servers), "the replicas", 300, every=0.2)

    def synchronise(self, database: str = "inquest") -> None:
        """Waits until every replica has every part. A hub may have confirmed a write that only one of them has yet."""
        lacking = (f"SELECT table FROM system.replicas WHERE database = '{database}' "
                   "AND (inserts_in_queue > 0 OR log_pointer <= log_max_index AND log_max_index > 0)")
        for server in self.servers:
            wait_for(lambda: not server.sql(lacking), f"the parts on {server.name}", 300, every=0.2)

    def _mount_memory(self) -> list[str]:
        """In a mount namespace that ends with the lab. Returns the command that enters it."""
        script = 'mount -t tmpfs -o size=4g,nr_inodes=0 data "$0" && echo mounted && exec sleep infinity'
        holder = self.host.spawn(["unshare", "--mount", "sh", "-c", script, self._data], stdout=subprocess.PIPE)
        if not (holder.stdout and holder.stdout.readline()):
            raise LabError(f"cannot mount a tmpfs on {self._data}")
        return ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]

    def _zookeeper(self) -> ZooKeeper:
        directory = self.host.lab.directory / "zookeeper"
        service = ZooKeeper(self.host, directory.name, [
            "java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
            "-Dzookeeper.forceSync=no", "-cp", "/usr/share/java/zookeeper.jar",
            "org.apache.zookeeper.server.ZooKeeperServerMain", directory / "zoo.cfg"], ZOOKEEPER_PORT)
        (directory / "zoo.cfg").write_text(
            f"tickTime=1000\ndataDir={directory}\nclientPortAddress=127.0.0.1\nclientPort={ZOOKEEPER_PORT}\n"
            "admin.enableServer=false\npreAllocSize=4096\n")
        return service

    def _server(self, number: int) -> Server:
        directory = self.host.lab.directory / f"clickhouse-{number}"
        argv = [*self._enter, "/usr/sbin/clickhouse-server", f"--config-file={directory}/config.xml"]
        server = Server(self.host, directory.name, argv, 8123 + number)
        shards = "".join(
            "<shard><internal_replication>true</internal_replication>" + "".join(
                f"<replica><host>127.0.0.1</host><port>{9000 + shard * REPLICAS + replica}</port></replica>"
                for replica in range(REPLICAS)) + "</shard>" for shard in range(SHARDS))
        (directory / "users.xml").write_text(_USERS_XML)
        (directory / "config.xml").write_text(_SERVER_XML.format(
            directory=directory, data=self._data / str(number),
            http_port=server.port, tcp_port=9000 + number, interserver_port=9100 + number,
            cluster=CLUSTER, shards=shards, zookeeper_port=ZOOKEEPER_PORT, session_ms=_SESSION_MS,
            shard=number // REPLICAS, replica=number))
        return server


def main() -> None:
    with Lab() as lab:
        cluster = Cluster(lab.namespace("fleet"))
        config = lab.write("hub.toml", cluster.toml())
        hub = shlex.join(cluster.host.command(["inquest", "hub", "--config", config]))
        print(f"The cluster runs until Ctrl-C. To start a hub beside it:\n  {hub}", flush=True)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        signal.sigwait({signal.SIGINT, signal.SIGTERM})


if __name__ == "__main__":
    main()
