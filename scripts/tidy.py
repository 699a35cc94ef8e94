"""usage: tidy.py BUILD FILE...

Runs clang-tidy on the units of BUILD that hold the files, and fails if a file is in none. A unit that passed is
checked again only when its command, the configuration or a file that it includes has changed.
"""
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

STARTED_AT = time.time()
TIDY = ["clang-tidy-22", "--quiet"]
# Searching the libraries' unused templates is a third of the time. A template that is used is still checked.
USED_TEMPLATES_ONLY = ["--extra-arg=-fdelayed-template-parsing", "--extra-arg=-Wno-delayed-template-parsing-in-cxx20"]
# BPF C turns integers into pointers, asks the size of pointers and reads into them by design.
BPF_CHECKS = ("--checks=-performance-no-int-to-ptr,-bugprone-sizeof-expression,-bugprone-casting-through-void,"
              "-bugprone-multi-level-implicit-pointer-conversion")


def members(unit: Path) -> set[Path]:
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name) for name in re.findall(r'#include "(.*)"', unit.read_text())}


def compiler_options(command: str) -> list[str]:
    """Without the precompiled header, which another version of clang cannot read, and which hides missing includes."""
    return shlex.split(re.sub(r" -Xclang -include(-pch)? -Xclang \S+| -o \S+ -c .*", "", command))[1:]


def checks(build: Path, files: set[Path]) -> list[list[str]]:
    units = {Path(entry["file"]): entry for entry in json.loads((build / "compile_commands.json").read_text())}
    chosen = [unit for unit in units if members(unit) & files]
    chosen.sort(key=lambda unit: -len(members(unit)))
    result = [[*TIDY, *USED_TEMPLATES_ONLY, "--config-file=.clang-tidy", str(unit), "--",
               *compiler_options(units[unit]["command"])] for unit in chosen]
    for file in sorted(files.difference(*map(members, chosen))):
        if file.name.endswith(".bpf.c"):
            arch = "arm64" if os.uname().machine == "aarch64" else "x86"
            result.append([*TIDY, BPF_CHECKS, str(file), "--", "-target", "bpf", "-mcpu=v3", "-O2", "-g",
                           "-Isrc", f"-D__TARGET_ARCH_{arch}",
                           f"-idirafter/usr/include/{sysconfig.get_config_var('MULTIARCH')}"])
        elif file.name.endswith("_fuzz.cpp"):
            result.append([*TIDY, *USED_TEMPLATES_ONLY, str(file), "--", "-std=c++20", "-Isrc"])
        elif file.parent.match("packaging/portable"):
            result.append([*TIDY, str(file), "--"])
        else:
            sys.exit(f"{file} is in no target of {build}")
    return result


@functools.cache
def digest(path: str) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except FileNotFoundError:
        return ""


def run(check: list[str], passes: Path, version: str) -> bool:
    """`passes` has a record for each check that passed: the digest of every file that it read."""
    record = passes / hashlib.sha256(repr((check, version, digest(".clang-tidy"))).encode()).hexdigest()
    if record.exists() and all(digest(path) == known for path, known in json.loads(record.read_text()).items()):
        return True
    with tempfile.TemporaryDirectory(dir=passes) as scratch:
        dependencies = Path(scratch, "dependencies").resolve()
        # clang-tidy drops -MD from a command, but not this spelling of it.
        command = [check[0], f"--extra-arg=-Wp,-MD,{dependencies}", *check[1:]]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(done.stdout + done.stderr, flush=True)
            return False
        read = shlex.split(dependencies.read_text().replace("\\\n", " ").partition(": ")[2])
        # The digest of a file that was edited meanwhile may not be that of the text that passed.
        if read and all(os.path.getmtime(path) < STARTED_AT for path in read):
            dependencies.write_text(json.dumps({path: digest(path) for path in read}))
            dependencies.replace(record)
    return True


def main() -> int:
    build, files = Path(sys.argv[1]), {Path(name).resolve() for name in sys.argv[2:]}
    passes = build / "tidy-passes"
    passes.mkdir(exist_ok=True)
    version = subprocess.check_output([TIDY[0], "--version"], text=True)
    with ThreadPoolExecutor(int(os.environ.get("JOBS", "1"))) as pool:
        passed = list(pool.map(lambda check: run(check, passes, version), checks(build, files)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
