"""What may differ between a release's output and today's: additions, and the words listed here. Never a figure."""

import math
import re

# A pattern of a release's words, and today's in their place. A stored finding keeps the words that it was given.
REWORDED = {
    r"The most, (\d+%), is charged to (.*?)\.( |$)": r"The largest user is \2, with \1.\3",
    "What changed against the (.*) before": r"Changes from the previous \1",
    "Little changed against the (.*) before": r"Little changed from the previous \1",
    "--where chose among the rows; the sum is still the whole link's":
        "--where filters the rows; the sum still covers the whole link",
    "hosts without one, or for sites that `carries` lacks":
        "hosts without an agent, or for sites missing from `carries`",
    "This held from": "This lasted from",
    ", and (.*) (is|are) promised": r", and the objective is \1",
    "IOps while it kept asking": "IOps while busy",
    "of a full link": "on a full link",
    "Trouble that was noticed unasked, with its evidence": "Problems that inquest detected, with their evidence",
    "who shares the way": "who shares the connection or server",
}

# The sentences about a link's trouble, which follow those of the release.
STORY = re.compile(r"(?<=\.) (Since|From) \d{4}-\S+( or earlier)?( to \S+)?, .* (has been|was) full.*")

# The sentences that follow the release's verdict on storage.
DIAGNOSIS = re.compile(r"(?<=\.) Such requests usually take .*")

# Lists that may gain items, and the member that tells an item, if it is an object. Any other list keeps its length.
GROWING = {"columns": "name", "summary_columns": "name", "queries": "name", "options": "name", "sections": None,
           "notes": None, "fields": None}


def reworded(text, rewordings=REWORDED):
    for old, new in rewordings.items():
        figures, text = sorted(re.findall(r"\d+", text)), re.sub(old, new, text)
        assert sorted(re.findall(r"\d+", text)) == figures, f"'{new}' changes a figure"
    return text


def differences(pinned, today, path=""):
    """A line for each thing of `pinned` that `today` lacks or has changed."""
    if isinstance(pinned, dict) and isinstance(today, dict):
        # A running hub goes on with an open finding, and puts the link's whole story in place of its first text.
        if path.endswith(".evidence") and "story" in today and today["text"] == today["story"]:
            pinned = {name: value for name, value in pinned.items() if name != "text"}
        return [line for name, value in pinned.items()
                for line in (differences(value, today[name], f"{path}.{name}") if name in today
                             else [f"{path}.{name} is missing"])]
    if isinstance(pinned, list) and isinstance(today, list):
        member = path.rpartition(".")[2]
        if path.endswith("compare.rows"):
            return _differences_of_growing(pinned, today, "measure", path)
        if member in GROWING:
            return _differences_of_growing(pinned, today, GROWING[member], path)
        if len(pinned) != len(today):
            return [f"{path} had {len(pinned)} items, and has {len(today)}: {today}"]
        return [line for at, pair in enumerate(zip(pinned, today)) for line in differences(*pair, f"{path}[{at}]")]
    if isinstance(pinned, str):
        shortened = DIAGNOSIS.sub("", STORY.sub("", today)) if isinstance(today, str) else today
        is_same = shortened in (pinned, reworded(pinned))
    elif isinstance(pinned, float) and type(today) in (int, float):
        # Compilers may round the last bits differently.
        is_same = math.isclose(pinned, today, rel_tol=1e-9)
    else:
        is_same = pinned == today and isinstance(pinned, bool) == isinstance(today, bool)
    return [] if is_same else [f"{path} was {pinned!r}, and is {today!r}"]


def _differences_of_growing(pinned, today, key, path):
    if key and all(isinstance(item, dict) for item in pinned + today):
        return differences(*({item[key]: item for item in items} for items in (pinned, today)), f"{path}[]")
    return [f"{path} lacks {item!r}" for item in pinned if all(differences(item, other) for other in today)]


def samples(metrics):
    """Each sample's value by its series, and each metric's type."""
    found = {}
    for line in metrics.splitlines():
        name, _, value = line.rpartition(" ")
        if line.startswith("# TYPE"):
            found[name] = value
        elif line.startswith(("inquest_process_", "inquest_build_info")):
            found[name.partition("{")[0]] = "of the process itself"
        elif not line.startswith("#"):
            found[name] = float(value)
    return found
