"""The packages on a clean Debian 11 and 13: the demo, and the units under a real systemd."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.guest.clean_root import BOOT, CleanRoot
from lab.guest.qemu import Guest
from lab.paths import REPOSITORY
from tests.vm.test_storage_demo import check_storage_demo

pytestmark = [pytest.mark.full, pytest.mark.timeout(2400)]

DEB = "/srv/inquest_*.deb"
RPM = "/srv/inquest-*.rpm"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    subprocess.run([REPOSITORY / "scripts/package", Path(inquest_binary()).parent, directory], check=True)
    return directory


@pytest.fixture
def root(release, packages, tmp_path):
    clean = CleanRoot(release, tmp_path / "root")
    shutil.copytree(packages, clean.directory / "srv", dirs_exist_ok=True)
    yield clean
    shutil.rmtree(clean.directory)


# Debian 11 has the rpm of RHEL 9, and an older systemd.
@pytest.mark.parametrize("kind, release, kernel", [("deb", 11, "5.10"), ("deb", 13, "6.12"), ("rpm", 11, "6.1")])
def test_under_systemd_the_units_capture_reload_upgrade_and_go_away(root, kind, kernel):
    install, upgrade, remove = {"deb": (f"dpkg -i {DEB}", f"dpkg -i {DEB}", "dpkg --remove inquest"),
                                "rpm": (f"rpm -i {RPM}", f"rpm -U --replacepkgs {RPM}", "rpm -e inquest")}[kind]
    root.install("rpm" if kind == "rpm" else "adduser")
    root.run("! command -v cc clang gcc bpftool python3")
    with Guest(kernel, read_only=[root.directory]) as guest:
        def inside(script):
            return guest.check(f"nsenter -t $(</tmp/system/pid) -p -m bash -ec {shlex.quote(script)}")

        def eventually(script, wanted):
            return wait_for(lambda: wanted(inside(script)), script, timeout=300, every=2)

        def rows(query):
            return eventually(f"inquest {query} --json", lambda text: json.loads(text)["rows"])

        def send_datagram():
            inside("setpriv --reuid=5001 bash -c 'printf %72s >/dev/udp/10.9.2.1/9'")

        def running():
            return set(re.findall(r"(?m)^\S+", inside("systemctl --plain --no-legend -t service --state=running")))

        guest.check("lab/guest/nfs_rig.sh up; lab/guest/nfs_rig.sh file data 1; lab/guest/nfs_rig.sh mount /mnt/a 4.2")
        guest.check(f"set -- {root.directory}\n{BOOT}")
        eventually("systemctl is-system-running 2>&1 || true", lambda text: text in ("running\n", "degraded\n"))
        before = running()
        inside(install)
        assert running() - before == {"inquest-agent.service"}, inside("journalctl -u inquest-agent")
        assert inside("systemctl is-enabled inquest-agent inquest-hub") == "enabled\ndisabled\n"
        assert inside("id -Gn inquest; getent passwd inquest-hub | cut -d: -f6") == (
            "inquest inquest-hub\n/var/lib/inquest-hub\n")

        send_datagram()
        datagrams = "who --by uid --where uid=5001 --where protocol=udp --since 1h"
        assert rows(datagrams)[0]["sent_bytes"] == 100
        if guest.kernel.has_option("DEBUG_INFO_BTF_MODULES"):
            guest.check("setpriv --reuid=5001 cat /mnt/a/data >/dev/null")
            assert rows("nfs --by uid --where uid=5001 --where op=read")[0]["bytes"] == 1 << 20
        as_user = "setpriv --reuid=5001 --regid=5001 --groups={} inquest who >/dev/null 2>&1 && echo yes || echo no"
        assert inside(as_user.format("inquest") + "; " + as_user.format("users")) == "yes\nno\n"

        inside("systemctl enable --now inquest-hub; echo nonsense >/etc/inquest/inquest.toml; "
               "systemctl reload inquest-agent")
        eventually("systemctl status inquest-agent", lambda text: 'Status: "keeping the old configuration' in text)
        inside("""printf '[hub]\\nurl = "http://127.0.0.1:9470"\\n' >/etc/inquest/inquest.toml
                  systemctl reload inquest-agent""")
        at_hub = f"{datagrams} --hub http://127.0.0.1:9470"
        assert rows(at_hub)[0]["sent_bytes"] == 100

        processes = "systemctl show --value -p MainPID inquest-agent inquest-hub"
        before = inside(processes).split()
        inside(upgrade)
        assert not {"0", *before} & set(inside(processes).split()), "an upgrade restarts both"
        assert "9470" in inside("cat /etc/inquest/inquest.toml")
        send_datagram()
        wait_for(lambda: rows(at_hub)[0]["sent_bytes"] == 200, "both datagrams at the hub", every=2)

        inside(f"systemctl disable --now inquest-agent; {upgrade}")
        assert inside("systemctl is-active inquest-agent inquest-hub") == "inactive\nactive\n"

        inside(f"systemctl enable --now inquest-agent; {remove}")
        assert inside("cat /proc/*/comm | grep inquest || true") == ""
        inside("grep -q 9470 /etc/inquest/*; ls /var/lib/inquest/* /var/lib/inquest-hub/*")
        inside("dpkg --purge inquest" if kind == "deb" else "rm -r /etc/inquest /var/lib/inquest /var/lib/inquest-hub")
        assert inside("find /etc /var/lib -name '*inquest*' -not -path '/var/lib/systemd/*'") == ""


def install_what_it_asks_for(root, demo):
    advice = root.run(f"inquest demo {demo} 2>&1 || true")
    root.install(re.search(r"apt-get install (.*)", advice)[1])


def explains_the_link(root):
    install_what_it_asks_for(root, "traffic")
    said = root.run("inquest demo --seconds 8").partition("$ inquest explain ny:chi")[2]
    users = {"mallory", "alice", "bob", "carol", "dave", "erin", "frank"}
    return users <= set(re.findall(r"(?m)^\w+", said)) and "The largest user is mallory," in said


@pytest.mark.parametrize("release", [11, 13])
def test_the_deb_installs_on_a_bare_system_and_its_demo_explains_the_link(root):
    root.install(DEB)
    assert root.run("systemd-analyze verify --man=no /lib/systemd/system/inquest-*.service 2>&1") == ""
    assert explains_the_link(root)


@pytest.mark.parametrize("release", [13])
def test_the_storage_demo_runs_from_the_deb_for_a_user_without_root(root):
    root.install(DEB)
    install_what_it_asks_for(root, "storage")
    check_storage_demo(root.run("useradd --create-home ann; su - ann -c 'inquest demo storage'", timeout=2000))


@pytest.mark.parametrize("release", [11])
def test_the_tarball_installs_as_the_manual_says(root):
    manual = (REPOSITORY / "docs/reference/installation.md").read_text()
    commands = re.search(r"(?s)### The tarball.*?```sh\n(.*?)```", manual)[1]
    # No systemd runs in this root.
    root.run("cd /srv\n" + commands.replace("sudo ", "").replace(" --now", ""))
    assert root.run("systemctl is-enabled inquest-agent; id -Gn inquest") == "enabled\ninquest inquest-hub\n"
    assert root.run("systemd-analyze verify --man=no inquest-agent.service inquest-hub.service 2>&1") == ""
    assert root.run("/usr/local/bin/inquest --version").startswith("inquest ")


@pytest.mark.parametrize("release", [11, 13])
def test_what_the_deb_recommends_brings_no_service(root):
    services = "find /lib/systemd/system /etc/init.d -maxdepth 1 -name '*.service' -o -path '/etc/init.d/*'"
    before = set(root.run(services).split())
    root.install("--install-recommends", DEB)
    added = {Path(path).name for path in set(root.run(services).split()) - before}
    assert added == {"inquest-agent.service", "inquest-hub.service"}


@pytest.mark.parametrize("release", [11])
def test_a_clone_of_a_git_url_builds_a_package_that_does_the_same(root, tmp_path):
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "--quiet", "--depth=1", REPOSITORY.as_uri(), clone], check=True)
    subprocess.run([clone / "scripts/package"], check=True)
    (package,) = (clone / "build").glob("*.deb")
    shutil.move(package, root.directory / "srv/cloned.deb")
    shutil.rmtree(clone)
    root.install("/srv/cloned.deb")
    assert explains_the_link(root)
