"""The lab's own programs, which the build leaves beside the binary under test."""

import shutil
from pathlib import Path

from demo.binary import inquest_binary
from demo.netns.hosts import Lab


def flow_program(lab: Lab, name: str = "flow") -> str:
    """A copy of lab/tools/flow.cpp's program that every user of the lab can run, under any name."""
    copy = lab.directory / name
    if not copy.exists():
        shutil.copy(Path(inquest_binary()).with_name("flow"), copy)
        copy.chmod(0o755)
    return str(copy)
