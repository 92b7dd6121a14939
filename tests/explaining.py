"""Running `explain` on a crash, and reading what it says."""

import json
from pathlib import Path

from harness import ROOT, hetrace

# The lines of tests/crash/ that a comment has named.
HERE = {
    line.split("here: ")[1].split()[0]: (source.name, number)
    for source in (ROOT / "tests/crash").iterdir()
    for number, line in enumerate(source.read_text().splitlines(), 1)
    if "here: " in line
}


def explanation(trace="trace", status=1):
    return json.loads(hetrace("explain", trace, "--format", "json", status=status).stdout)


def explain(trace="trace", status=1):
    return explanation(trace, status)["findings"]


def place(item):
    return item["file"] and (Path(item["file"]).name, item["line"])


def details(finding, text):
    return [detail for detail in finding["details"] if text in detail["text"]]


def stack(finding):
    return [detail["function"] for detail in details(finding, "  #")]
