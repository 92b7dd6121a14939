"""Which names a number can have: enums, flags, property keys and predefined handles."""

from __future__ import annotations

from dataclasses import dataclass

from .model import ApiError, Constant, Model, Type
from .notes import Globs, Section, setting


@dataclass(frozen=True)
class Values:
    """`kind` is enum, flags, keys or handle."""

    name: str
    kind: str
    constants: tuple[Constant, ...]

    @property
    def symbolic(self) -> bool:
        return any(constant.symbol for constant in self.constants)


class ValueSets:
    """The sets that the notes declare, and one for each type that has constants of its own."""

    def __init__(self, model: Model, sections: list[Section]) -> None:
        self._model = model
        self._handles = Globs(setting(sections, "unit", "handles"))
        self._flags = Globs(setting(sections, "unit", "flags"))
        self._plain = Globs(setting(sections, "unit", "plain"))
        self._declared: dict[str, Values] = {}
        self._by_type: list[tuple[Globs, Values]] = []
        self._groups: dict[str, list[Constant]] = {}
        for constant in model.constants.values():
            self._groups.setdefault(constant.group, []).append(constant)
        for section in sections:
            if section.kind == "values":
                self._declare(section)

    def _declare(self, section: Section) -> None:
        names, groups = Globs(section.get("names")), Globs(section.get("groups"))
        low, high = (int(bound, 0) for bound in section.get("range", "0 -1").split())
        constants = tuple(
            c
            for c in self._model.constants.values()
            if (c.name in names or c.group in groups) and (low <= c.value <= high or low > high)
        )
        if not constants:
            raise ApiError(f"[values {section.subject}] matches no constant")
        values = Values(section.subject, section.get("kind", "enum"), constants)
        self._declared[values.name] = values
        self._by_type.append((Globs(section.get("types")), values))

    def named(self, name: str) -> Values | None:
        if name in self._declared:
            return self._declared[name]
        if name != "plain" and name not in self._groups:
            raise ApiError(f"no values are called {name}")
        return self.of(Type(name))

    def of(self, given: Type) -> Values | None:
        if given.depth or given.base in self._plain:
            return None
        for types, values in self._by_type:
            if given.base in types:
                return values
        # Level Zero lists the bits of a `_flags_t` in a `_flag_t`.
        twin = given.base.replace("_flags_t", "_flag_t")
        constants = tuple(self._groups.get(given.base) or self._groups.get(twin, ()))
        if given.base in self._handles or self._model.scalar(given) == "handle":
            return Values(given.base, "handle", constants)
        if constants:
            return Values(given.base, "flags" if given.base in self._flags else "enum", constants)
        return None
