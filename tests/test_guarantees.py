import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_each_test_that_the_docs_name_exists():
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    pages = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))

    named = set(re.findall(r"`(test_\w+)`", pages))

    assert named
    assert named - set(re.findall(r"def (test_\w+)", sources)) == set()


def test_each_guarantee_names_a_test():
    promises = (ROOT / "docs/guarantees.md").read_text().partition("## Where they end")[0]
    rows = re.findall(r"^\| (?!Guarantee|---).*", promises, re.MULTILINE)

    assert rows
    assert [row for row in rows if "`test_" not in row] == []
