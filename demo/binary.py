"""The inquest binary that the demo and the labs run."""

import os
from pathlib import Path


def inquest_binary() -> str:
    return str(Path(os.environ.get("INQUEST", Path(__file__).parent.parent / "build/inquest")).resolve())
