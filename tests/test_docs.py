"""The manual's links lead somewhere, and so do the pages that the code cites."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page: Path) -> list[tuple[Path, str]]:
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def test_every_relative_link_and_anchor_resolves():
    links = [(page, target, anchor) for page in PAGES for target, anchor in relative_links(page)]
    assert any(anchor for _, _, anchor in links)
    assert [f"{page}: {target}#{anchor}" for page, target, anchor in links
            if not target.exists() or (anchor and anchor not in anchors(target))] == []


def test_every_page_that_the_code_cites_exists():
    cited = [(source, path) for source in ROOT.glob("src/**/*") if source.suffix in (".c", ".cpp", ".h", ".py", ".sh")
             for path in re.findall(r"\bdocs/[\w/-]+\.\w+", source.read_text())]
    assert cited
    assert [f"{source}: {path}" for source, path in cited if not (ROOT / path).exists()] == []
