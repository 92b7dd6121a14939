"""Reads the hand-written notes of an API. docs/adding-an-api.md describes the language."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from fnmatch import translate
from pathlib import Path

from .model import ApiError, expand_braces


class Globs:
    """A list of shell patterns, in which one that starts with `!` excludes."""

    def __init__(self, text: str) -> None:
        words = [word for item in text.split() for word in expand_braces(item)]
        self._wanted = self._compile([w for w in words if w[0] != "!"])
        self._unwanted = self._compile([w[1:] for w in words if w[0] == "!"])

    @staticmethod
    def _compile(words: list[str]) -> re.Pattern[str]:
        return re.compile("|".join(map(translate, words)) or "(?!)")

    def __contains__(self, name: str) -> bool:
        return bool(self._wanted.match(name)) and not self._unwanted.match(name)


@dataclass
class Note:
    """One `key = value` line. `used` lets the generator refuse a note that matches nothing."""

    key: str
    value: str
    where: str
    used: bool = False


@dataclass
class Section:
    """`[kind subject]` and the notes under it."""

    kind: str
    subject: str
    notes: list[Note] = field(default_factory=list)

    def get(self, key: str, default: str = "") -> str:
        for note in self.notes:
            if note.key == key:
                note.used = True
                return note.value
        return default


def read_notes(path: Path) -> list[Section]:
    sections: list[Section] = []
    text = path.read_text(encoding="utf-8")
    for found in re.finditer(r"^[^#\s].*(?:\n[ \t]+\S.*)*", text, re.MULTILINE):
        line = " ".join(found[0].split())
        number = text.count("\n", 0, found.start()) + 1
        key, equals, value = line.partition(" =")
        if line.startswith("[") and line.endswith("]"):
            kind, _, subject = line[1:-1].partition(" ")
            sections.append(Section(kind, subject))
        elif equals and sections:
            sections[-1].notes.append(Note(key, value.strip(), f"{path}:{number}"))
        else:
            raise ApiError(f"{path}:{number}: expected `[section]` or `key = value`")
    return sections


def setting(sections: list[Section], kind: str, key: str, default: str = "") -> str:
    """The last value that the sections of one kind give to `key`."""
    for section in sections:
        if section.kind == kind:
            default = section.get(key, default)
    return default


def parse_clauses(text: str) -> dict[str, str]:
    """`out array(n + 1) as(x)` gives {"out": "", "array": "n + 1", "as": "x"}."""
    clauses = {}
    while text:
        found = re.match(r"\w+", text)
        if not found:
            raise ApiError(f"cannot read {text!r}")
        end, depth = found.end(), 0
        while end < len(text) and (depth or text[end] == "("):
            depth += {"(": 1, ")": -1}.get(text[end], 0)
            end += 1
        if depth:
            raise ApiError(f"unbalanced parentheses in {text!r}")
        clauses[found[0]] = text[found.end() + 1 : end - 1]
        text = text[end:].lstrip()
    return clauses
