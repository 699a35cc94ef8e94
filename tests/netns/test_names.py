"""Real programs, each in a cgroup of its own, and the names that an agent gives them. All traffic is on loopback."""

import shutil
import subprocess
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from demo.wait import wait_for
from lab.netns.hosts import Lab

USERS = {"alice": 5001, "bob": 5002, "carol": 100_500}
ALICE = USERS["alice"]
PORT, SSH_PORT = 9000, 2222
SECRET = "hunter2"
PYTHON = "/usr/bin/python3"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
# With --hold among its arguments, a program prints a line and reads the pipe $GATE before it sends.
FILES = {
    "net.py": f"""
import os, socket, sys
def hold():
    if "--hold" in sys.argv:
        print(flush=True)
        open(os.environ["GATE"]).read()
def send(*_):
    hold()
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", {PORT}))
""",
    "train.py": "import net\nnet.send()",
    "titled.py": f"""#!{PYTHON}
import net, os, setproctitle, sys
if "--child" in sys.argv and os.fork():
    os.wait()
    sys.exit()
setproctitle.setproctitle("worker {SECRET}")
if "--daemon" in sys.argv and os.fork():
    sys.exit()
net.send()
""",
    "loader.py": """
import multiprocessing, net, os, sys, time
def orphan(parent, started):
    os.write(started.fileno(), b"x")
    while os.getppid() == parent:
        time.sleep(0.01)
    net.send()
def work(depth):
    if depth == 0:
        return net.send()
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=(depth - 1,))
    worker.start()
    worker.join()
if __name__ == "__main__" and sys.argv[1] == "orphan":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=orphan, args=(os.getpid(), theirs)).start()
    os.read(ours.fileno(), 1)
    os._exit(0)
elif __name__ == "__main__":
    work(int(sys.argv[2]))
""",
    "grid.py": "import joblib, net\njoblib.Parallel(2, backend='loky')(joblib.delayed(net.send)() for _ in range(2))",
    "pipeline.py": "import subprocess, sys\nsubprocess.run([sys.executable, 'train.py'], check=True)",
    "send.js": f"""
process.title = "worker {SECRET}";
const socket = require("dgram").createSocket("udp4");
socket.send("x", {PORT}, "127.0.0.1", () => socket.close());
""",
    "forks.js": 'require("child_process").fork("send.js");',
    "threads.js": 'new (require("worker_threads").Worker)("./send.js");',
    "runs.js": 'require("child_process").spawnSync(process.execPath, ["send.js"]);',
    "job.pl": f"""
use IO::Socket::INET;
$0 = "worker {SECRET}";
IO::Socket::INET->new(PeerAddr => "127.0.0.1:{PORT}", Proto => "udp")->send("x");
""",
    "Mover.java": f"""
import java.net.*;
public class Mover {{
    public static void main(String[] arguments) throws Exception {{
        if (java.util.List.of(arguments).contains("--hold")) {{
            System.out.println();
            new java.io.FileInputStream(System.getenv("GATE")).read();
        }}
        new DatagramSocket().send(new DatagramPacket(new byte[1], 1, InetAddress.getLoopbackAddress(), {PORT}));
    }}
}}
""",
}
SEND = f"echo >/dev/udp/127.0.0.1/{PORT}"
# A copy of bash under another name is a program like any other. It changes its own file and then sends.
CHANGES_ITS_FILE = "cp /bin/bash {0}; exec ./{0} -c '{1}; " + SEND + "'"


class Names:
    def __init__(self, lab):
        self.lab, self.host, self.held = lab, lab.namespace("host"), []
        for name, text in FILES.items():
            lab.write(name, text, 0o755)

    def start(self):
        self.agent = self.host.start_agent()

    def run(self, case, line, uid=ALICE):
        self.host.run(["sh", "-ec", line], uid=uid, cgroup=case)

    def hold(self, case, line):
        """Starts a program that sends only once it is released."""
        gate = self.lab.directory / f"gate{len(self.held)}"
        self.run(case, f"mkfifo {gate}")
        process = self.host.spawn(["env", f"GATE={gate}", "sh", "-ec", line], uid=ALICE, cgroup=case, **PIPES)
        assert process.stdout.readline() == "\n"
        self.held.append((gate, process))

    def release(self):
        for gate, process in self.held:
            gate.write_text("")
            process.communicate()

    def replace(self, path, text):
        """Shows the lab's processes another file."""
        file = self.lab.write(Path(path).name, text)
        self.host.run(["mount", "--bind", file, path])
        return file

    def rows(self, *options):
        rows = self.agent.query("who", "--since", "2h", "--by", "cgroup,user,uid,program,job", "--limit", 0, *options)
        return [{**row, "case": (row["cgroup"] or "").partition("/host/")[2]} for row in rows["rows"]]

    def finish(self, field, port=PORT):
        """Every value that the field has, for each case."""
        self.agent.stop()
        assert not any(SECRET.encode() in file.read_bytes() for file in self.host.data.iterdir() if file.is_file())
        assert SECRET not in str(self.rows())
        found = {}
        for row in self.rows("--where", f"port={port}"):
            found.setdefault(row["case"], set()).add(row[field])
        return found


@contextmanager
def names():
    with Lab(USERS) as lab:
        yield Names(lab)


def run_all(n, cases):
    for case, (line, _) in cases.items():
        n.run(case, line)


PROGRAMS = {
    "setproctitle": (f"{PYTHON} titled.py", "titled.py"),
    "a titled daemon whose parent is gone": (f"{PYTHON} titled.py --daemon", "titled.py"),
    "a title in Perl": (f"perl job.pl {SECRET}", "job.pl"),
    "a title in Node": (f"node send.js {SECRET}", "send.js"),
    "a deleted file": (CHANGES_ITS_FILE.format("deleted", "rm deleted"), "deleted"),
    "a renamed file": (CHANGES_ITS_FILE.format("renamed", "mv renamed renamed.old"), "renamed"),
    "a replaced file": (CHANGES_ITS_FILE.format("replaced", "cp -b --remove-destination /bin/true replaced"),
                        "replaced"),
    "a long path": (f"{PYTHON} {'./' * 900}train.py {SECRET}", "train.py"),
    "a long option": (f"{PYTHON} -X key={SECRET * 9000} train.py", "train.py"),
    "many arguments": (f"{PYTHON} train.py {f'{SECRET} ' * 5000}", "train.py"),
    "inline code": (f"{PYTHON} -c 'import net; net.send()' {SECRET}", Path(PYTHON).resolve().name),
    "spawn": (f"{PYTHON} loader.py spawn 1 {SECRET}", "loader.py"),
    "a worker of a worker": (f"{PYTHON} loader.py spawn 2 {f'{SECRET} ' * 500}", "loader.py"),
    "forkserver": (f"{PYTHON} loader.py forkserver 1", "loader.py"),
    "a worker whose parent is gone": (f"{PYTHON} loader.py orphan", "loader.py"),
    "joblib": (f"{PYTHON} grid.py", "grid.py"),
    "a script that another runs": (f"{PYTHON} pipeline.py", "train.py"),
    "a fork in Node": ("node forks.js", "forks.js"),
    "a thread in Node": ("node threads.js", "threads.js"),
    "a script that Node runs": ("node runs.js", "send.js"),
    "cProfile": (f"{PYTHON} -m cProfile -o {SECRET}.prof train.py {SECRET}", "train.py"),
    "a module under cProfile": (f"{PYTHON} -m cProfile -m train {SECRET}", "train"),
    "pdb": (f"{PYTHON} -m pdb -c continue -c quit train.py {SECRET}", "train.py"),
    "coverage": (f"{PYTHON} -m coverage run --branch --source . train.py {SECRET}", "train.py"),
    "a worker under a wrapper": ("python3-coverage run loader.py spawn 1", "loader.py"),
}


@pytest.fixture(scope="module")
def programs():
    with names() as n:
        n.start()
        run_all(n, PROGRAMS)
        return n.finish("program")


@pytest.mark.parametrize("case", PROGRAMS)
def test_a_program_is_named_as_the_user_started_it(programs, case):
    assert programs[case] == {PROGRAMS[case][1]}


JAVA = "java -Xmx64m -XX:-UsePerfData -XX:TieredStopAtLevel=1"
JARS = ":".join([".", *(f"/opt/pipeline/libs/some-library-{number}-3.4.1.jar" for number in range(600))])
PROPERTIES = " ".join(f"-Dsome.long.property.name{number}={SECRET}" for number in range(80))
# Without a heap that malloc() has grown by brk(), as with musl or jemalloc, only the arguments can tell.
NO_HEAP = "MALLOC_MMAP_THRESHOLD_=0"
JAVAS = {
    "hundreds of jars": (f"{NO_HEAP} {JAVA} {PROPERTIES} -cp {JARS} Mover {SECRET}", "Mover"),
    "options in an argfile": (f"{JAVA} @options Mover {SECRET}", "Mover"),
    "the class in an argfile": (f"{JAVA} @everything {SECRET}", "Mover"),
    "a jar in an argfile": (f"{JAVA} @archive {SECRET}", "mover.jar"),
}


@pytest.fixture(scope="module")
def javas():
    with names() as n:
        n.run("javac", "javac -J-XX:TieredStopAtLevel=1 -J-XX:-UsePerfData Mover.java")
        with zipfile.ZipFile(n.lab.directory / "mover.jar", "w") as jar:
            jar.writestr("META-INF/MANIFEST.MF", "Main-Class: Mover\n")
            jar.write(n.lab.directory / "Mover.class", "Mover.class")
        n.lab.write("options", f"{PROPERTIES} -cp {JARS}")
        n.lab.write("everything", f"{PROPERTIES}\n-cp {JARS}\nMover {SECRET}\n")
        n.lab.write("archive", f"-jar {n.lab.directory}/mover.jar")
        n.hold("older", f"{JAVA} {PROPERTIES} -cp {JARS} Mover --hold")
        n.hold("older, with an argfile that is gone", f"cp everything brief; {JAVA} @brief --hold")
        (n.lab.directory / "brief").unlink()
        n.start()
        n.release()
        run_all(n, JAVAS)
        return n.finish("program")


@pytest.mark.parametrize("case", JAVAS)
def test_java_is_named_by_its_main_class(javas, case):
    assert javas[case] == {JAVAS[case][1]}


def test_so_is_a_jvm_that_is_older_than_the_agent(javas):
    assert javas["older"] == javas["older, with an argfile that is gone"] == {"Mover"}


HOLDS = "echo; read -r _ <$GATE || :"
OLDER = {
    "a script": (f"{PYTHON} train.py --hold", "train.py"),
    "a wrapper": (f"{PYTHON} -m cProfile -o /dev/null train.py --hold", "train.py"),
    "spawn": (f"{PYTHON} loader.py spawn 1 --hold", "loader.py"),
    "forkserver": (f"{PYTHON} loader.py forkserver 1 --hold", "loader.py"),
    "a titled script": ("./titled.py --hold", "titled.py"),
    "a titled child": (f"{PYTHON} titled.py --child --hold", "titled.py"),
    "a title that has left no trace": (f"{PYTHON} titled.py --hold", Path(PYTHON).resolve().name),
    "a deleted file": (CHANGES_ITS_FILE.format("deleted", f"rm deleted; {HOLDS}"), "deleted"),
    "a file renamed later": (CHANGES_ITS_FILE.format("renamed", f"{HOLDS}; mv renamed renamed.old"), "renamed"),
    "a worker started later": (f"{PYTHON} later.py --hold", "later.py"),
}
LATER = """
import multiprocessing, net, sys
if __name__ == "__main__":
    net.hold()
    sys.argv.remove("--hold")
    multiprocessing.get_context("spawn").Process(target=net.send).start()
"""


@pytest.fixture(scope="module")
def older():
    with names() as n:
        n.lab.write("later.py", LATER)
        for case, (line, _) in OLDER.items():
            n.hold(case, line)
        n.start()
        n.release()
        return n.finish("program")


@pytest.mark.parametrize("case", OLDER)
def test_a_process_older_than_the_agent_gets_the_best_name_there_is(older, case):
    assert older[case] == {OLDER[case][1]}


SSH_CONFIG = f"""
Host behind
    ProxyJump server
Host *
    HostName 127.0.0.1
    Port {SSH_PORT}
    User guest
    BatchMode yes
    StrictHostKeyChecking no
    UserKnownHostsFile /dev/null
    KexAlgorithms curve25519-sha256
"""
SHARED = "ssh -F ssh.conf -o ControlPath=shared -o ControlMaster=auto -o ControlPersist=60"
CARRIED = {
    "rsync": ("rsync -e 'ssh -F ssh.conf' net.py server:$PWD/by-rsync", "rsync"),
    "scp": ("scp -F ssh.conf net.py server:$PWD/by-scp", "scp"),
    "sftp": ("echo put net.py $PWD/by-sftp | sftp -F ssh.conf -b - server", "sftp"),
    "git": ("GIT_SSH_COMMAND='ssh -F ssh.conf' git ls-remote server:$PWD/repository", "git"),
    "a jump host": ("scp -F ssh.conf net.py behind:$PWD/by-jump", "scp"),
    "typed": (f"echo 'ssh -n -F ssh.conf server true {SECRET}' | bash -i", "ssh"),
    "typed in a shell that git opened": ("echo 'ssh -n -F ssh.conf server true' | git -c alias.prompt=!bash prompt",
                                         "ssh"),
    "in a script": ("echo 'ssh -F ssh.conf server true; true' >backup.sh; bash backup.sh", "ssh"),
}


@pytest.fixture(scope="module")
def carried():
    with names() as n:
        with open(n.lab.directory / "passwd", "a") as accounts:
            accounts.write(f"guest::5009:5009::{n.lab.directory}:/bin/sh\n")
        n.lab.write("ssh.conf", SSH_CONFIG)
        n.run("server", "git init -q --bare repository", uid=5009)
        n.run("server", "dropbearkey -t ed25519 -f host.key", uid=0)
        n.host.spawn(["/usr/sbin/dropbear", "-FB", "-r", "host.key", "-P", "server.pid", "-p", f"127.0.0.1:{SSH_PORT}"],
                     cgroup="server")
        n.host.wait_for_port(SSH_PORT)
        n.hold("older", "rsync -e 'ssh -F ssh.conf' --rsync-path=\"echo >&2; cat $GATE; rsync\" net.py "
                        "server:$PWD/by-older 2>&1 | grep --line-buffered '^$'")
        n.start()
        n.release()
        run_all(n, CARRIED)
        n.run("shared", f"rsync -e '{SHARED}' net.py server:$PWD/by-shared >/dev/null 2>&1")
        n.run("shared", f"{SHARED} server head -c 3000000 /dev/zero >/dev/null; {SHARED} -O exit server")
        found = n.finish("program", SSH_PORT)
        bulk = [row["program"] for row in n.rows() if row["case"] == "shared" and row["received_bytes"] > 3_000_000]
        return {**found, "shared": bulk}


@pytest.mark.parametrize("case", CARRIED)
def test_ssh_gives_way_to_the_tool_that_started_it(carried, case):
    assert carried[case] == {CARRIED[case][1]}


def test_so_does_an_ssh_that_is_older_than_the_agent(carried):
    # What arrives on an old socket before it is read has no program.
    assert carried["older"] - {None} == {"rsync"}


def test_a_shared_connection_does_not_keep_the_name_of_the_tool_that_opened_it(carried):
    assert carried["shared"] == ["ssh"]


ID = "5e0f" * 16
LONG_DOMAIN = "research-cluster-login-node-for-the-department-of-statistics-2031"
DOMAINS = {
    r"machine.slice/machine-qemu\x2d1\x2dacmeweb.scope/libvirt/emulator": "acme_web",
    r"machine.slice/machine-qemu\x2d2\x2dacmeweb.scope/libvirt/emulator": "acmeweb",
    f"machine/{f'qemu-3-{LONG_DOMAIN}'[:64]}.libvirt-qemu/emulator": LONG_DOMAIN,
}
JOBS = {
    "lxc.payload.files1/system.slice/smbd.service": "container:files1",
    "lxc.payload.files2/system.slice/smbd.service": "container:files2",
    "lxc/204/ns/system.slice/smbd.service": "container:204",
    f"system.slice/shop.service/libpod-payload-{ID}": "container:5e0f5e0f5e0f",
    "qemu.slice/105.scope": "vm:105",
    "pbs_jobs.service/jobid/4711.head": "pbs:4711.head",
    f"lxc.payload.outer/system.slice/docker-{ID}.scope": "container:outer",
    "lxc.payload.node1/system.slice/slurmstepd.scope/job_7/step_0": "slurm:7",
    r"machine.slice/machine-qemu\x2d9\x2dno\x2dfile.scope": "vm:no-file",
    **{cgroup: f"vm:{name}" for cgroup, name in DOMAINS.items()},
}


@pytest.fixture(scope="module")
def jobs():
    with names() as n:
        n.run("main", "mount -t tmpfs run /run; mkdir -p /run/libvirt/qemu", uid=0)
        for cgroup, name in DOMAINS.items():
            pid = n.host.spawn(["sleep", 600], cgroup=cgroup).pid
            n.run("main", f"cd /run/libvirt/qemu; : >{name}.xml; echo {pid} | tee 1-{name}-gpu.pid {name}.pid", uid=0)
            wait_for((n.host.cgroup / cgroup / "cgroup.procs").read_text, "a process in the domain's cgroup")
        n.start()
        for cgroup in [*JOBS, "lxc.payload.deep/" + "/".join(["x" * 200] * 6)]:
            n.run(cgroup, f"bash -c '{SEND}'")
        wait_for(lambda: len(rows := n.rows("--where", "job=vm:*")) == 5 and all("/" not in row["job"] for row in rows),
                 "the names of the domains", every=0.3)
        return n.finish("job")


@pytest.mark.parametrize("cgroup", JOBS)
def test_each_guest_is_a_job_of_its_own(jobs, cgroup):
    assert jobs[cgroup] == {JOBS[cgroup]}


def test_a_guest_cannot_hide_behind_a_long_path(jobs):
    assert [job for cgroup, job in jobs.items() if "x" * 200 in cgroup] == [{"container:deep"}]


@pytest.mark.guest_only
@pytest.mark.parametrize("controller", ["cpuacct", "cpuset", "memory"])
def test_pbs_on_cgroup_v1_names_its_job(controller):
    with names() as n:
        n.run("main", f"""mkdir v1; mount -t cgroup -o {controller} none v1
            [ {controller} != cpuset ] || echo 1 >v1/cgroup.clone_children
            mkdir -p v1/pbs_jobs.service/jobid/12.head""", uid=0)
        n.start()
        n.run("main", f"echo 0 >v1/pbs_jobs.service/jobid/12.head/cgroup.procs; bash -c '{SEND}'", uid=0)
        assert list(n.finish("job").values()) == [{"pbs:12.head"}]


def test_a_subordinate_uid_is_the_owner_of_its_range_at_that_time():
    with names() as n:
        def send_from_container(case, owner, first, inner_uid):
            n.run(case, f"unshare --map-root-user --map-users={first},1,65536 setpriv --reuid {inner_uid} "
                        f"{shutil.which('bash')} -c '{SEND}'", uid=USERS[owner])
            return wait_for(lambda: [row["user"] for row in n.rows() if row["case"] == case and row["user"].isalpha()],
                            f"a user for {case}", every=0.3)

        ranges = n.replace("/etc/subuid", f"alice:100000:65536\n{USERS['bob']}:200000:65536\n")
        n.start()
        n.host.run(["bash", "-c", SEND], uid=USERS["carol"], cgroup="an account within a range")
        n.host.run(["bash", "-c", SEND], uid=400_000, cgroup="in no range")
        send_from_container("by name", "alice", 100_000, 1000)
        send_from_container("by number", "bob", 200_000, 1000)
        ranges.write_text("bob:100000:65536\nalice:300000:65536\n")
        send_from_container("added", "alice", 300_000, 1000)
        attempts = iter(range(1000))
        wait_for(lambda: send_from_container(f"try {next(attempts)}", "bob", 100_000, 1000) == ["bob"],
                 "the agent to read the file again", timeout=30)
        users = n.finish("user")
        assert {case: user for case, user in users.items() if not case.startswith("try")} == {
            "by name": {"alice"}, "by number": {"bob"}, "added": {"alice"}, "an account within a range": {"carol"},
            "in no range": {"400000"}}
        assert [row["uid"] for row in n.rows() if row["case"] == "by name"] == [100_999]
