"""`inquest web`, `inquest report` and `inquest latency` over one store, without a browser."""
import gzip
import json
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.request

import pytest

from lab.data.history import made_up_store

START = int(time.time()) // 60 * 60 - 600
RANGE = ("--since", START, "--until", START + 60)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("store")
    with made_up_store(directory) as store:
        for second in range(START, START + 60):
            store.frame("a", second, ["traffic", "nfs"])
            store.row("traffic", user="alice", sent_bytes=100)
            store.requests({1_100_000: 9, 40_000_000: 1}, 0, user="alice")
            store.requests({1_200_000: 5}, 0, user="bob")
    return directory


@pytest.fixture(scope="module")
def get(data):
    argv = [os.environ["INQUEST"], "web", "--data", data, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.match(r"ready: .*(http://\S+)", server.stderr.readline())[1]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            yield lambda path, **options: opener.open(urllib.request.Request(url + path, **options))
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


def test_web_answers_as_the_command_does_and_takes_nothing_in(get, data, inquest):
    printed = inquest("who", "--data", data, *RANGE, "--json").stdout
    assert json.loads(printed)["summary"]["sent_bytes"] == 6000
    assert get(f"/api/v1/who?since={START}&until={START + 60}").read().decode() == printed
    assert json.load(get("/api/v1/setup"))["source"] == ["--data", str(data)]
    with pytest.raises(urllib.error.HTTPError, match="404"):
        get("/api/v1/push", data=b"")


def test_an_answer_is_packed_only_for_a_client_that_accepts_that(get):
    plain = get("/").read()
    assert plain.startswith(b"<!doctype html>")
    assert gzip.decompress(get("/", headers={"Accept-Encoding": "br, gzip"}).read()) == plain
    assert get("/", headers={"Accept-Encoding": "gzip;q=0"}).read() == plain


def test_latency_puts_every_request_in_the_band_that_holds_it(data, inquest):
    def bands(*more):
        return json.loads(inquest("latency", "--data", data, *RANGE, "--json", *more).stdout)["rows"]

    quick, slow = bands()
    assert quick["from_ms"] <= 1.1 < 1.2 < quick["to_ms"] and quick["ops"] == 14 * 60
    assert slow["from_ms"] <= 40 < slow["to_ms"] and slow["ops"] == 60
    assert [row["ops"] for row in bands("--where", "tenant=bob", "--every", "30s")] == [150, 150]


def test_by_none_gives_one_sum(data, inquest):
    (row,) = json.loads(inquest("nfs", "--data", data, *RANGE, "--by", "none", "--json").stdout)["rows"]
    assert row["ops"] == 15 * 60 and row["mean_ms"] == pytest.approx((9 * 1.1 + 40 + 5 * 1.2) / 15)


@pytest.mark.parametrize("wrong", [("--since", "soon"), ("--since", "1m", "--until", "2m"), ("--data", "/no/store")])
def test_a_report_that_fails_leaves_the_earlier_file_alone(data, inquest, tmp_path, wrong):
    earlier = tmp_path / "report.html"
    earlier.write_text("kept")
    done = inquest("report", "--out", earlier, *wrong, *(() if "--data" in wrong else ("--data", data)))
    assert done.returncode != 0 and "error" in done.stderr and earlier.read_text() == "kept"
