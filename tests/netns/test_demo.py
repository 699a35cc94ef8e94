"""`inquest demo`, from a binary that was copied alone."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest

from demo.netns.linux import cgroup_mount
from demo.wait import wait_for


@pytest.fixture
def demo(tmp_path):
    binary = shutil.copy(os.environ["INQUEST"], tmp_path)
    started = []

    def start(*arguments, **environment):
        started.append(subprocess.Popen([binary, "demo", *arguments], cwd=tmp_path, text=True, stdout=subprocess.PIPE,
                                        stderr=subprocess.PIPE, start_new_session=True,
                                        env={"PATH": "/usr/bin", **environment}))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.communicate()


def things_made_by(process):
    """The lab's directory and cgroup, which its janitor is told."""
    def janitors_arguments():
        for python in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            for child in Path(f"/proc/{python}/task/{python}/children").read_text().split():
                words = Path(f"/proc/{child}/cmdline").read_text().split("\0")
                if "janitor" in words:
                    return [Path(word) for word in words[-3:-1]]
                break

    made = wait_for(janitors_arguments, "the demo's lab")
    assert made[0].parent == cgroup_mount() and all(path.exists() for path in made)
    return made


def test_the_demo_names_every_user_and_the_culprit_and_cleans_up(demo):
    process = demo("--seconds", "8")
    made = things_made_by(process)
    output, errors = process.communicate(timeout=180)
    assert (process.returncode, errors) == (0, "")
    explanation = output.partition("$ inquest explain ny:chi")[2]
    for user, program in [("mallory", "blast.py"), ("alice", "replicator.py"), ("bob", "replicator.py"),
                          ("carol", "cache.py"), ("dave", "cache.py"), ("erin", "rsync"), ("frank", "curl")]:
        assert re.search(rf"^{user} +{program} ", explanation, re.M), output
    assert re.search(r"^started +mallory +blast.py +slurm:4242 +ny-2", explanation, re.M), output
    assert "The largest user is mallory," in explanation
    assert re.search(r"^10\.5\.2\.\d+ +10\.5\.1\.\d+ +ny-filer +chi-filer +udp +9000 ", explanation, re.M), output
    assert re.search(r"^unexplained +-?\d", explanation, re.M), output
    assert not any(path.exists() for path in made)


def read_until(process, pattern):
    return next(found for line in process.stdout if (found := re.search(pattern, line)))


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as answer:
        return answer.read().decode()


@pytest.mark.full
def test_the_served_demo_goes_on_after_its_explanation_until_it_is_ended(demo):
    process = demo("--serve", "--seconds", "5")
    made = things_made_by(process)
    advice = read_until(process, r"^  inquest (explain .* --hub http://127\.0\.0\.1:\d+/token/\w+)$")[1].split()
    said = subprocess.check_output([os.environ["INQUEST"], *advice], text=True, env={})
    assert re.search(r"^mallory +blast.py +slurm:4242 +ny-2", said, re.M), said
    process.terminate()
    assert process.communicate(timeout=60)[1] == "" and process.returncode == 0
    assert not any(path.exists() for path in made)


def test_the_page_is_served_and_ctrl_c_ends_the_demo_and_leaves_nothing(demo):
    process = demo("--serve")
    made = things_made_by(process)
    address = read_until(process, r"The page is at (http://127\.0\.0\.1:\d+/token/\w+)/")[1]
    assert "<html" in fetch(f"{address}/")
    curl = ["curl", "-qsf", "--noproxy", "*", "-o", "/dev/null"]
    assert [subprocess.run([*curl, f"{url}/api/v1/hosts"], user=5001, check=False).returncode
            for url in (address, address.partition("/token")[0])] == [0, 22], "another user needs the token"
    assert json.loads(fetch(f"{address}/api/v1/links"))["rows"][0]["link"] == "ny:chi"
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in errors
    assert not any(path.exists() for path in made)


def test_a_missing_program_is_named(demo, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("python3", "nsenter", "find", "curl"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    process = demo(PATH=str(tmp_path / "bin"))
    _, errors = process.communicate()
    assert process.returncode == 1
    assert "not installed: rsync\n" in errors and "apt-get install rsync" in errors


@pytest.mark.parametrize("arguments", [["nothing"], ["--seconds", "0"], ["--seconds", "soon"]])
def test_a_wrong_call_is_refused(demo, arguments):
    assert demo(*arguments).wait(30) == 2
