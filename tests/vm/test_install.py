"""The .deb on a clean Debian 12: the demo, and the units under a real systemd."""

import json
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

pytestmark = [pytest.mark.full, pytest.mark.timeout(2400)]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    clean = CleanRoot(tmp_path_factory.mktemp("install") / "root")
    subprocess.run([REPOSITORY / "scripts/package", Path(inquest_binary()).parent, clean.directory / "srv"], check=True)
    clean.install("/srv/inquest_*.deb")
    clean.run("inquest --version; ! command -v cc clang gcc bpftool python3")
    yield clean
    shutil.rmtree(clean.directory)


def test_under_systemd_the_units_capture_reload_upgrade_and_go_away(root):
    with Guest("6.1", read_only=[root.directory]) as guest:
        def inside(script):
            return guest.check(f"nsenter -t $(</tmp/system/pid) -p -m bash -ec {shlex.quote(script)}")

        def eventually(script, wanted):
            return wait_for(lambda: wanted(inside(script)), script, timeout=300, every=2)

        def rows(query):
            return eventually(f"inquest {query} --json", lambda text: json.loads(text)["rows"])

        def send_datagram():
            inside("setpriv --reuid=5001 bash -c 'printf %72s >/dev/udp/10.9.2.1/9'")

        guest.check("lab/guest/nfs_rig.sh up; lab/guest/nfs_rig.sh file data 1; lab/guest/nfs_rig.sh mount /mnt/a 4.2")
        guest.check(f"set -- {root.directory}\n{BOOT}")
        eventually("systemctl is-active inquest-agent 2>&1 || true", lambda text: text == "active\n")
        assert inside("systemctl is-enabled inquest-hub || true") == "disabled\n"

        send_datagram()
        guest.check("setpriv --reuid=5001 cat /mnt/a/data >/dev/null")
        datagrams = "who --by uid --where uid=5001 --where protocol=udp --since 1h"
        assert rows(datagrams)[0]["sent_bytes"] == 100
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
        inside("dpkg -i /srv/inquest_*.deb")
        assert not {"0", *before} & set(inside(processes).split()), "an upgrade restarts both"
        send_datagram()
        wait_for(lambda: rows(at_hub)[0]["sent_bytes"] == 200, "both datagrams at the hub", every=2)

        inside("dpkg --purge inquest")
        assert inside("find /etc /var/lib -name '*inquest*' -not -path '/var/lib/systemd/*'; cat /proc/*/comm | "
                      "grep inquest || true") == ""


def explains_the_link(root):
    wanted = root.run("dpkg-query -W -f '${Recommends}, ${Suggests}' inquest")
    root.install(wanted.replace(",", "").replace("graphviz", ""))
    said = root.run("inquest demo")
    return all(word in said for word in ("ny:chi", "unexplained", "mallory"))


def test_with_the_recommended_and_suggested_packages_the_demo_explains_the_link(root):
    assert explains_the_link(root)


def test_a_clone_of_a_git_url_builds_a_package_that_does_the_same(root, tmp_path):
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "--quiet", "--depth=1", REPOSITORY.as_uri(), clone], check=True)
    subprocess.run([clone / "scripts/package"], check=True)
    (package,) = (clone / "build").glob("*.deb")
    shutil.move(package, root.directory / "srv/cloned.deb")
    shutil.rmtree(clone)
    root.install("--reinstall", "/srv/cloned.deb")
    assert explains_the_link(root)
