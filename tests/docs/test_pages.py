import re

import pytest

from mls_driver.mls.rules import RULES
from mls_driver.verdict.limits import SITUATIONS
from tests.driving import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_rule_table_is_current():
    rows = re.findall(r"^\| `.*", (ROOT / "docs/rules.md").read_text("utf-8"), re.MULTILINE)
    wanted = [f"| `{r.id}` | {r.section} | {r.level} | {r.text} |" for r in RULES.values()]
    assert rows[-len(wanted) :] == wanted


def test_every_situation_is_documented():
    page = (ROOT / "docs/profiles.md").read_text("utf-8")
    assert [name for name, text in SITUATIONS.items() if f"| `{name}` | {text} |" not in page] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
