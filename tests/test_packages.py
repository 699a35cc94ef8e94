"""The three packages, and their binary in a root that has only the .rpm and glibc 2.31.

tests/vm/test_install.py puts them on whole systems.
"""

import json
import os
import re
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from demo.binary import inquest_binary
from demo.netns.snmpd import COMMUNITY, start_snmpd
from lab.fleet.hubs import make_certificate
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter
from lab.paths import REPOSITORY
from tests.netns import test_switches as switches
from tests.netns.test_top import Screen

pytestmark = pytest.mark.long_file

BUILD = Path(inquest_binary()).parent
GLIBC_LIBRARY = r"(libc|libm|libdl|libpthread|ld-linux-[\w-]+)\.so\.\d"

# The labs keep their files in /tmp.
ENTER = """#!/bin/sh
exec unshare --mount sh -ec 'for directory in proc sys dev tmp; do mount --rbind /$directory "$0/$directory"; done
                             exec chroot "$0" /usr/bin/inquest "$@"' {root} "$@"
"""


def output(*argv, **options):
    return subprocess.check_output(list(map(str, argv)), text=True, **options)


def files_in(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    for older in ("inquest_0.0.1_amd64.deb", "inquest-0.0.1-1.x86_64.rpm", "inquest-0.0.1-linux-x86_64.tar.gz"):
        (directory / older).touch()
    output(REPOSITORY / "scripts/package", BUILD, directory)
    found = sorted(directory.iterdir(), key=lambda path: path.suffix)
    assert [path.suffix for path in found] == [".deb", ".gz", ".rpm"]
    return dict(zip(["deb", "tar", "rpm"], found))


@pytest.fixture(scope="module")
def installed(packages, tmp_path_factory):
    """An empty root after `rpm --install`."""
    directory = tmp_path_factory.mktemp("installed")
    output("rpm", "--root", directory, "--dbpath", "/var/lib/rpm", "--install", packages["rpm"])
    shutil.rmtree(directory / "var")
    return directory


@pytest.fixture
def root(installed, tmp_path, monkeypatch):
    """That root with glibc 2.31 and nothing else. The labs run their inquest in it."""
    directory = tmp_path / "root"
    output("cp", "-al", installed, directory)
    for pattern in ("lib*", "usr/lib/*/gconv"):
        sysroot = BUILD / "portable/fetched/sysroot"
        output("cp", "-a", "--parents", *(path.relative_to(sysroot) for path in sysroot.glob(pattern)), directory,
               cwd=sysroot)
    assert list(directory.glob("lib/*/libc-2.31.so"))
    for name in ("proc", "sys", "dev", "tmp"):
        (directory / name).mkdir()
    program = tmp_path / "inquest"
    program.write_text(ENTER.format(root=directory))
    program.chmod(0o755)
    monkeypatch.setenv("INQUEST", str(program))
    return directory


def put(root, path, content):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_bytes(content)


def test_the_three_packages_hold_the_same_files(packages, installed, tmp_path):
    output("dpkg-deb", "--extract", packages["deb"], tmp_path / "deb")
    output("tar", "--extract", "--file", packages["tar"], "--strip-components=1", "--one-top-level=tar", cwd=tmp_path)
    rpm = files_in(installed)
    assert {"usr/bin/inquest", "etc/inquest/inquest.toml", "usr/lib/systemd/system/inquest-hub.service",
            "usr/lib/sysusers.d/inquest.conf", "usr/share/man/man1/inquest.1.gz",
            "usr/share/bash-completion/completions/inquest"} <= set(rpm)
    assert {re.sub("^lib/", "usr/lib/", path): data for path, data in files_in(tmp_path / "deb").items()} == rpm
    for path, data in files_in(tmp_path / "tar").items():
        wanted = rpm.pop(f"usr/{path}")
        assert data == (wanted.replace(b"=/usr/bin/", b"=/usr/local/bin/") if path.endswith(".service") else wanted)
    assert set(rpm) == {"etc/inquest/inquest.toml"}


def test_the_binary_needs_only_glibc_2_31_and_is_hardened(installed):
    headers = output("readelf", "--wide", "--dynamic", "--version-info", "--segments", installed / "usr/bin/inquest")
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", headers)
    assert "libc.so.6" in needed and all(re.fullmatch(GLIBC_LIBRARY, name) for name in needed)
    versions = re.findall(r"Name: (\S+)", headers)
    assert versions and [name for name in versions
                         if not re.fullmatch(r"GLIBC_2\.(\d|[12]\d|3[01])(\.\d+)?", name)] == []
    assert re.search(r"Flags: NOW PIE", headers) and "GNU_RELRO" in headers and re.search(r"GNU_STACK.* RW ", headers)


def test_the_packages_ask_for_no_library_but_glibc_and_for_no_daemon(packages):
    assert output("dpkg-deb", "--field", packages["deb"], "Depends").startswith("libc6 (>= 2.31)")
    assert output("rpm", "--query", "--package", "--conflicts", packages["rpm"]) == "glibc < 2.31\n"
    wanted = (output("dpkg-deb", "--field", packages["deb"], "Depends", "Recommends")
              + output("rpm", "--query", "--package", "--recommends", packages["rpm"]))
    assert re.findall(r"snmp|rsync|clang|llvm|-dev|\blib(?!c6)", wanted) == []


def test_every_library_whose_header_was_compiled_has_its_licence(installed):
    licences = installed / "usr/share/doc/inquest/licences"
    objects = [name for name in output("ninja", "-C", BUILD, "-t", "inputs", "inquest").split() if name.endswith(".o")]
    headers = {os.path.normpath(name) for name in output("ninja", "-C", BUILD, "-t", "deps", *objects).split()}
    owners = output("dpkg-query", "--search", *(name for name in headers if name.startswith("/usr/include/")))
    sources = set(output("dpkg-query", "--show", "--showformat", "${source:Package}\n",
                         *{line.partition(": ")[0] for line in owners.splitlines()}).split())
    assert {"curl", "cli11"} <= sources
    versions = dict(line.split() for line in (licences / "VERSIONS").read_text().splitlines()[1:])
    # The kernel's headers describe its system calls, and add no code.
    for source in sources - {"linux"} | {"openssl", "gnutls28", "gmp", "elfutils"}:
        text = (licences / source).read_text()
        assert source in versions and "copyright" in text.lower()
        for name in re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", text):
            assert (licences / "common-licenses" / name).is_file(), source
    assert "MIT" in (licences / "uplot").read_text()


def test_an_agent_names_users_through_nss_and_reaches_a_hub_over_tls_by_rhels_authorities(root):
    with Lab() as lab:
        net = OneRouter(lab, ["chi-1", "ny-1"])
        host = net["ny-1"]
        # glibc loads this service from libnss_compat.so.2.
        put(root, "etc/nsswitch.conf", b"passwd: compat\n")
        put(root, "etc/passwd", b"alice:x:5001:5001::/:/bin/sh\n")
        put(root, "etc/pki/tls/certs/ca-bundle.crt", make_certificate(lab.directory, "hub", "127.0.0.1").read_bytes())
        hub = host.start_hub(config=lab.write("hub.toml", '[hub]\ncertificate_file = "hub.pem"\nkey_file = "hub.key"'))
        assert hub.url().startswith("https://")
        agent = host.start_agent("--hub", hub.url())
        host.run(["bash", "-c", f"printf %72s >/dev/udp/{net['chi-1'].address}/9"], uid=5001)
        agent.stop()
        who = [inquest_binary(), "who", "--by", "user", "--where", "protocol=udp", "--json", "--hub", hub.url()]
        [row] = json.loads(host.run(who).stdout)["rows"]
        assert (row["user"], row["sent_bytes"]) == ("alice", 100)

        other = make_certificate(lab.directory, "other", "127.0.0.1")
        put(root, "etc/pki/tls/certs/ca-bundle.crt", other.read_bytes())
        assert "give its issuer as 'ca_file'" in host.run(who, check=False).stderr
        shutil.rmtree(root / "etc/pki")
        assert "install ca-certificates" in host.run(who, check=False).stderr
        hub.stop()


@pytest.mark.parametrize("status, header, value, error", [
    (401, "WWW-Authenticate", "Negotiate", "refused a query without a token"),
    (302, "Location", "ldap://127.0.0.1/", "HTTP 302"),
    (404, "Set-Cookie", "a=b", "does not know the query"),
])
def test_no_answer_of_a_server_leads_into_a_library_that_is_left_out(root, status, header, value, error):
    class Answer(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header(header, value)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with Lab() as lab:
        host = lab.namespace("client")
        certificate = make_certificate(lab.directory, "hub", "127.0.0.1")
        put(root, "etc/ssl/certs/ca-certificates.crt", certificate.read_bytes())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, lab.directory / "hub.key")
        with host.inside(), HTTPServer(("127.0.0.1", 9470), Answer) as server:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.handle_request, daemon=True).start()
            done = host.run([inquest_binary(), "who", "--hub", "https://127.0.0.1:9470"], check=False)
    assert done.returncode == 1 and error in done.stderr


def test_snmp_works_with_every_cipher_without_mibs_or_openssls_files(root):
    with Lab() as lab:
        for name, secret in {"community": COMMUNITY, "auth": switches.AUTH, "privacy": switches.PRIVACY}.items():
            lab.write(name, secret, 0o600)
        router = OneRouter(lab, ["chi-1", "ny-1"]).router
        start_snmpd(router, settings=switches.v3_settings())
        keys = {"ipv6": {"address": "[::1]:161", "community_file": "community"},
                **{auth: switches.v3_keys(auth) for auth in switches.V3_USERS}}
        checks = switches.doctor(router, switches.configure(
            lab, *(switches.switch(name, "chi-1", **keys[name]) for name in keys)))
    assert {name: checks[f"switch {name}, chi-1"]["status"] for name in keys} == dict.fromkeys(keys, "ok")


def test_top_draws_with_rhels_terminfo_directory(root):
    with Lab() as lab:
        # Debian keeps its usual terminals in /lib/terminfo.
        shutil.copytree("/lib/terminfo", root / "usr/share/terminfo")
        screen = Screen(SimpleNamespace(lab=lab, host=lab.namespace("top")), "--config", lab.config)
        try:
            screen.shows("USER +PROGRAM")
            screen.shows("ended with 0", "q")
        finally:
            screen.call("kill-server")


def test_utf_16_and_the_time_zone_come_from_the_systems_glibc(root):
    put(root, "etc/localtime", Path("/usr/share/zoneinfo/Asia/Tokyo").read_bytes())
    with Lab() as lab:
        host = lab.namespace("hub")
        lab.config.write_text(lab.config.read_text(), encoding="utf-16")
        hub = host.start_hub()
        assert "2026-01-01 09:00:00" in hub.ask("who", "--since", 1767225600, "--until", 1767225660)
        hub.stop()


APT_ADVICE = "apt-get install python3 iproute2 util-linux findutils rsync curl snmpd\n"


@pytest.mark.parametrize("file, text, advice, has_storage_demo", [
    ("debian_version", "13.1", APT_ADVICE, True),
    ("debian_version", "11.11", APT_ADVICE, False),
    ("debian_version", "bookworm/sid", APT_ADVICE, False),
    ("redhat-release", "Rocky Linux release 9.4",
     "dnf install python3 iproute iproute-tc util-linux findutils rsync curl net-snmp\n", False),
    ("SUSE-brand", "openSUSE", "install them with this system's package manager\n", False),
], ids=["Debian 13", "Debian 11", "Ubuntu 22.04", "RHEL 9", "SUSE"])
def test_the_demo_names_missing_packages_as_the_system_does(root, inquest, file, text, advice, has_storage_demo):
    put(root, f"etc/{file}", f"{text}\n".encode())
    assert inquest("demo").stderr.endswith(advice)
    wanted = "nfs-kernel-server" if has_storage_demo else "only on Debian 12 and 13"
    assert wanted in inquest("demo", "storage").stderr
