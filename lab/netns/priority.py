"""Lets a process whose timing matters run before the rest of a busy machine's work."""

import os
import subprocess
from pathlib import Path


def give_priority(process: "subprocess.Popen[str]") -> None:
    os.setpriority(os.PRIO_PROCESS, process.pid, -15)
    # It has a session of its own, and the scheduler may weigh sessions before their processes.
    if (session := Path(f"/proc/{process.pid}/autogroup")).exists():
        session.write_text("-15")
