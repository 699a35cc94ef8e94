"""The datagrams of real routers and switches decode as tshark decodes them."""

import ipaddress
import os
import struct
import subprocess
from collections import Counter
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import pytest


def dissect(capture):
    done = subprocess.run(["tshark", "-n", "-r", capture, "-T", "pdml", "-o", "cflow.max_template_fields:0"],
                          capture_output=True, check=True, timeout=120)
    return ElementTree.fromstring(done.stdout).findall("packet")


def shown(node, *names, default=None):
    for name in names:
        if (field := node.find(f".//field[@name='{name}']")) is not None:
            return field.get("show")
    return default


def shown_time(node, name):
    text = shown(node, name)
    return text and datetime.strptime(text.rpartition(" ")[0][:-3], "%b %d, %Y %H:%M:%S.%f")


def wire_number(node, *names):
    for name in names:
        if (field := node.find(f".//field[@name='{name}']")) is not None:
            return int(field.get("value"), 16)
    return 0


def decode(datagrams):
    """The records of (sender, file) pairs, and the files that were refused."""
    tool = Path(os.environ["INQUEST"]).with_name("decode_flows")
    done = subprocess.run([tool, *(word for pair in datagrams for word in pair)], capture_output=True, text=True,
                          check=True, timeout=60)
    records = Counter((*words[:3], *map(int, words[3:])) for words in map(str.split, done.stdout.splitlines()))
    return records, [line.split()[0] for line in done.stderr.splitlines()]


def write_capture(path, datagrams):
    with open(path, "wb") as capture:
        capture.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101))
        for sender, file in datagrams:
            payload = file.read_bytes()
            if "h3c_tpl" in file.name:
                # tshark gives up at H3C's own field 43, and decodes all the rest if that is called padding.
                payload = payload.replace(struct.pack("!HH", 43, 2), struct.pack("!HH", 210, 2))
            packet = struct.pack("!BBHIBBH4s4sHHHH", 0x45, 0, 28 + len(payload), 0, 64, 17, 0,
                                 ipaddress.ip_address(sender).packed, bytes([192, 0, 2, 250]),
                                 2055, 2055, 8 + len(payload), 0) + payload
            capture.write(struct.pack("<IIII", 0, 0, len(packet), len(packet)) + packet)


def netflow_records(packet):
    for flow in packet.iter("field"):
        if flow.get("name") or not flow.get("show", "").startswith(("Flow ", "pdu ")):
            continue
        source = shown(flow, "cflow.srcaddr", "cflow.srcaddrv6")
        is_dropped = shown(flow, "cflow.forwarding_status") == "2"
        if source and not is_dropped:
            numbers = [wire_number(flow, *names) for names in (
                ["cflow.protocol"], ["cflow.srcport"], ["cflow.dstport"], ["cflow.inputint"], ["cflow.outputint"],
                ["cflow.packets"], ["cflow.octets", "cflow.permanent_octets"])]
            rate = int(shown(flow, "cflow.sampling_interval", default=shown(packet, "cflow.samplerate", default=0)))
            seconds = float(shown(flow, "cflow.timedelta", default=0))
            if event := shown_time(flow, "cflow.observation_time_milliseconds"):
                seconds = (event - shown_time(flow, "cflow.abstimestart")).total_seconds()
            yield (shown(packet, "ip.src"), source, shown(flow, "cflow.dstaddr", "cflow.dstaddrv6"), *numbers, rate,
                   max(0, round(1000 * seconds)))


@pytest.fixture(scope="module")
def netflow(public_data, tmp_path_factory):
    """Each vendor is one sender. Its templates come first."""
    files = sorted((public_data / "flows/netflow").glob("*.dat"), key=lambda file: ("tpl" not in file.name, file.name))
    vendors = sorted({tuple(file.name.split("_")[2:4]) if "cisco" in file.name else (file.name.split("_")[2],)
                      for file in files})
    datagrams = [(f"192.0.2.{next(n for n, vendor in enumerate(vendors, 1) if '_'.join(vendor) in file.name)}", file)
                 for file in files]
    capture = tmp_path_factory.mktemp("flows") / "netflow.pcap"
    write_capture(capture, datagrams)
    return datagrams, Counter(record for packet in dissect(capture) for record in netflow_records(packet))


@pytest.mark.parametrize("templates", ["first", "last"])
def test_netflow_and_ipfix_of_every_vendor(netflow, templates):
    datagrams, expected = netflow
    assert len({record[0] for record in expected}) == len({sender for sender, _ in datagrams}) == 9
    records, refused = decode(datagrams if templates == "first" else datagrams[::-1])
    assert (list(records - expected), list(expected - records), refused) == ([], [], [])


def sflow_records(packet):
    for sample in packet.findall("proto[@name='sflow']/field"):
        if shown(sample, "sflow_245.sampletype") in ("1", "3"):
            ports = [int(shown(sample, f"tcp.{end}", f"udp.{end}", default=0)) for end in ("srcport", "dstport")]
            interfaces = [int(shown(sample, f"sflow.flow_sample.{way}_interface_value",
                                    f"sflow.flow_sample.{way}_interface"), 0) for way in ("input", "output")]
            protocol, length, rate = (int(shown(sample, name))
                                      for name in ("ip.proto", "ip.len", "sflow.flow_sample.sampling_rate"))
            yield ("192.0.2.1", shown(sample, "ip.src"), shown(sample, "ip.dst"), protocol, *ports, *interfaces,
                   1, length, rate, 0)


def test_sflow_captures(public_data, tmp_path):
    """One of them also holds NetFlow v5. tshark stumbles over two datagrams of a host's counters, which are whole."""
    datagrams, others, expected = [], [], Counter()
    for capture in sorted((public_data / "flows/sflow").glob("*.pcap")):
        for packet in dissect(capture):
            file = tmp_path / f"{len(datagrams)}.dat"
            file.write_bytes(bytes.fromhex(packet.find(".//field[@name='udp.payload']").get("value")))
            datagrams.append(("192.0.2.1", file))
            expected.update(sflow_records(packet))
            if packet.find("proto[@name='sflow']") is None:
                others.append(datagrams[-1])
    assert (len(datagrams), len(others), expected.total()) == (56, 5, 14)
    write_capture(tmp_path / "others.pcap", others)
    expected.update(record for packet in dissect(tmp_path / "others.pcap") for record in netflow_records(packet))
    assert decode(datagrams) == (expected, [])
