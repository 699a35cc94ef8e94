"""Runs one of the scripts of this directory, which drive Chromium, in a host of the lab."""
import json
import os
import subprocess
from pathlib import Path

from demo.binary import inquest_binary

HERE = Path(__file__).resolve().parent


def run_in_browser(host, script, **setting):
    subprocess.run([HERE.parent.parent / "scripts/install-npm"], check=True)
    environment = {**os.environ, "INQUEST": inquest_binary(), "SETTING": json.dumps(setting)}
    with host.inside():
        done = subprocess.run(["node", HERE / script], env=environment, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, timeout=800, check=False)
    print(done.stdout)
    assert done.returncode == 0, done.stdout
