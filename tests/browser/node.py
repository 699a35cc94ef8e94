"""Runs one of the scripts of this directory, which drive Chromium, in a host of the lab."""
import json
import os
import re
import subprocess
from pathlib import Path

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.netns.clocks import clock_behind

HERE = Path(__file__).resolve().parent


def start_web(host, data, config=None, behind=0):
    """Returns the address that `inquest web` prints, with its token if it has one."""
    log = host.lab.directory / "web.log"
    with open(log, "w") as output:
        host.spawn([*clock_behind(behind), inquest_binary(), "web", "--data", data,
                    *(["--config", config] if config else [])], stderr=output)
    return wait_for(lambda: re.search(r"ready.*(http://\S+?)/?\s", log.read_text()), "inquest web")[1]


def run_in_browser(host, script, **setting):
    subprocess.run([HERE.parent.parent / "scripts/install-npm"], check=True)
    environment = {**os.environ, "INQUEST": inquest_binary(), "SETTING": json.dumps(setting)}
    with host.inside():
        done = subprocess.run(["node", HERE / script], env=environment, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, timeout=800, check=False)
    print(done.stdout)
    assert done.returncode == 0, done.stdout
