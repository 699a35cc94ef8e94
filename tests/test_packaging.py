"""The files that are installed beside the program. tests/test_packages.py tests the packages that hold them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from demo.binary import inquest_binary
from demo.netns.daemon import Daemon
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(inquest_binary()).parent


def output(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, check=False, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def unit_setting(unit, name):
    return re.findall(rf"^{name}=(.*)$", (ROOT / f"packaging/systemd/{unit}.service.in").read_text(), re.M)[0]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BUILD, "--prefix", directory)
    return directory


def test_systemd_finds_nothing_wrong_with_the_installed_units(prefix):
    units = sorted((prefix / "lib/systemd/system").iterdir())
    assert [f"ExecStart={prefix}/bin/inquest " in unit.read_text() for unit in units] == [True, True]
    assert output("systemd-analyze", "verify", *units, env={**os.environ, "MANPATH": f"{prefix}/share/man"}) == ""


def test_the_manual_has_every_command_and_option(prefix, inquest):
    manual = output("man", "--warnings", "-l", prefix / "share/man/man1/inquest.1", env={**os.environ, "LC_ALL": "C"})
    commands = re.findall(r"^  (\w+) ", inquest("--help").stdout.partition("Subcommands:")[2], re.M)
    assert {"who", "agent", "hub", "trace"} <= set(commands)
    checked = set()
    for command in commands:
        section = re.search(rf"^   inquest {command}\b.*?(?=^ {{0,3}}\S)", manual, re.M | re.S).group()
        options = set(re.findall(r"^  (--[\w-]+)", inquest(command, "--help").stdout, re.M)) - {"--verbose"}
        assert options <= set(re.findall(r"--[\w-]+", section))
        checked |= options
    assert {"--since", "--cgroup", "--listen"} <= checked


@pytest.mark.parametrize("typed, offered", [
    ("age", "agent"), ("agent --cg", "--cgroup"), ("who --by user,prog", "user,program"),
    ("nfs --where ten", "tenant="),
])
def test_bash_completes_commands_options_and_fields(prefix, typed, offered):
    script = (f'. "$0"; COMP_WORDS=(inquest {typed}); COMP_CWORD={len(typed.split())}; '
              '_inquest; echo "${COMPREPLY[@]}"')
    assert output("bash", "-c", script, prefix / "share/bash-completion/completions/inquest").split() == [offered]


def test_the_example_configuration_is_valid_as_it_is_and_with_every_example_taken(tmp_path, inquest):
    example = ROOT / "packaging/inquest.toml"
    taken = tmp_path / "taken.toml"
    taken.write_text(re.sub(r"^#(?! )", "", example.read_text(), flags=re.M))
    for config in (example, taken):
        assert "there is no history" in inquest("who", "--config", config, "--data", tmp_path).stderr


def test_agent_and_hub_work_as_ordinary_users_with_only_their_units_capabilities():
    with Lab() as lab:
        net = OneRouter(lab, ["chi-1", "ny-1"])
        host = net["ny-1"]
        program = shutil.copy(inquest_binary(), lab.directory)

        def start(verb, capabilities, *options):
            granted = ",".join(["-all", *(name.lower().replace("cap_", "+") for name in capabilities)])
            user = ["setpriv", "--reuid=5009", "--regid=5009", "--clear-groups", "--no-new-privs"]
            user += [f"--{kind}={granted}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
            where = ["--config", str(lab.config), "--data", str(lab.directory / verb)]
            with open(lab.directory / f"{verb}.log", "w") as log:
                daemon = Daemon(host.spawn([*user, program, verb, *where, *options], stderr=log), Path(log.name), where,
                                lab.directory / verb)
            daemon.wait_until_ready()
            return daemon

        hub = start("hub", unit_setting("inquest-hub", "CapabilityBoundingSet").split())
        without_nfs = set(unit_setting("inquest-agent", "AmbientCapabilities").split()) - {"CAP_SYS_ADMIN"}
        agent = start("agent", without_nfs, "--cgroup", host.cgroup, "--hub", "http://127.0.0.1:9470")
        host.run(["bash", "-c", f"printf %72s >/dev/udp/{net['chi-1'].address}/9"], uid=5001)
        agent.stop()
        [row] = hub.query("who", "--by", "uid,program", "--where", "protocol=udp")["rows"]
        assert (row["uid"], row["program"], row["sent_bytes"]) == (5001, "bash", 100)
        hub.stop()
