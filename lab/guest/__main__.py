"""usage: python3 -m lab.guest --kernel 6.1 [--cpus 2] [--icount] -- COMMAND..."""

import argparse
import shlex
import sys
from pathlib import Path

from demo.error import LabError
from demo.guest import kernels
from lab.guest.qemu import Guest


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m lab.guest", description="Runs a command in a fresh guest.")
    parser.add_argument("--kernel", choices=kernels.SERIES, default="6.12")
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("--icount", action="store_true", help="make a guest nanosecond one instruction")
    parser.add_argument("--memory-mb", type=int, default=1536)
    parser.add_argument("--work", type=Path, help="the writable directory, $WORK (default: a temporary one)")
    parser.add_argument("--read-only", type=Path, action="append", default=[], help="one more directory to show")
    parser.add_argument("command", nargs="+", help="a program and its arguments, or one shell command")
    options = parser.parse_args()
    command = options.command[0] if len(options.command) == 1 else shlex.join(options.command)
    try:
        with Guest(
            options.kernel, options.cpus, options.icount, options.memory_mb, options.work, options.read_only
        ) as guest:
            return guest.stream(command)
    except LabError as error:
        print(f"error: {error}", file=sys.stderr)
        return 125
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
