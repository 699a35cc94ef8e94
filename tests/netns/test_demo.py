"""`inquest demo`, from a binary that was copied alone."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from lab.linux import cgroup_mount
from lab.network import wait_for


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
    """The lab's folder and cgroup, which its janitor is told."""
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
    assert re.search(r"^unexplained +-?\d", explanation, re.M), output
    assert not any(path.exists() for path in made)


def test_ctrl_c_ends_the_demo_and_leaves_nothing(demo):
    process = demo()
    made = things_made_by(process)
    assert any("snmpd is its switch" in line for line in process.stdout)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in errors
    assert not any(path.exists() for path in made)


def test_a_missing_program_is_named(demo, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("python3", "nsenter", "curl"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    process = demo(PATH=str(tmp_path / "bin"))
    _, errors = process.communicate()
    assert process.returncode == 1
    assert "not installed: rsync\n" in errors and "apt-get install rsync" in errors


@pytest.mark.parametrize("arguments", [["nothing"], ["--seconds", "0"], ["--seconds", "soon"]])
def test_a_wrong_call_is_refused(demo, arguments):
    assert demo(*arguments).wait(30) == 2
