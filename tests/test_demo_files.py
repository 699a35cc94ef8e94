"""The binary carries demo/ alone, so that must need nothing else, and hold no module that the demos do not use."""

import subprocess
import sys

from lab.paths import REPOSITORY

LIST_MODULES = """
import sys, demo.storage, demo.traffic
for module in list(sys.modules.values()):
    print(getattr(module, "__file__", ""))
"""


def test_the_demos_import_every_module_of_their_directory_and_no_other_of_the_checkout():
    printed = subprocess.check_output([sys.executable, "-B", "-c", LIST_MODULES], cwd=REPOSITORY, text=True)
    imported = {line for line in printed.splitlines() if line.startswith(f"{REPOSITORY}/")}
    # The actors are scripts, which the incident copies into its lab.
    shipped = {str(file) for file in REPOSITORY.glob("demo/**/*.py") if file.parent.name != "actors"}
    assert imported == shipped != set()
