"""The README, the changelog and the pages under docs/ point only to what exists."""

import re
from pathlib import Path

import pytest
from support import OPTIONS, ROOT

MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]


def prose(page: Path) -> str:
    """Return a page without its blocks of code, whose comments look like headings."""
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def relative_links(page: Path) -> list[str]:
    links = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [link for link in links if "://" not in link]


def anchors(page: Path) -> set[str]:
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link: str, page: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return False
    return not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert [link for link in relative_links(page) if not resolves(link, page)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in MANUAL} <= set(relative_links(ROOT / "README.md"))


def test_every_option_file_and_script_that_the_manual_names_exists():
    text = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *MANUAL])
    named = set(re.findall(r"\b(?:options|scripts)/\w+\.\w+", text))
    assert named and [path for path in named if not (ROOT / path).is_file()] == []


def test_every_page_that_an_option_file_or_a_script_names_exists():
    files = [*OPTIONS.glob("*.yml"), *(ROOT / "scripts").rglob("*.py")]
    named = {page for file in files for page in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8"))}
    assert named and [page for page in named if not (ROOT / page).is_file()] == []
