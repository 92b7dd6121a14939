"""Fills the C templates."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path


@lru_cache(maxsize=None)
def _template(name: str) -> str:
    return (Path(__file__).parent / "templates" / f"{name}.in").read_text(encoding="utf-8")


def render(template: str, /, **values: object) -> str:
    """Replaces each @name@. A list becomes lines at its indentation; an empty one, no line."""

    def lines(found: re.Match[str]) -> str:
        value = values[found[2]]
        if not isinstance(value, list):
            return found[0]
        rows = (row for item in value for row in item.split("\n"))
        return "".join(f"{found[1]}{row}".rstrip() + "\n" for row in rows)

    text = re.sub(r"^( *)@(\w+)@\n", lines, _template(template), flags=re.MULTILINE)
    return re.sub(r"@(\w+)@", lambda found: str(values[found[1]]), text)


def c_string(text: str) -> str:
    return json.dumps(text)


def c_list(items: Iterable[str], empty: str = "") -> str:
    return ", ".join(items) or empty
