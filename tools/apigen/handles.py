"""Says which fields of a unit's events hold handles, and of what kind.

A type is a kind of handle if some function `creates` one. An allocation's address is of the kind
`memory`, whatever type the API gives it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .model import SCALARS, Type
from .notes import Globs

if TYPE_CHECKING:
    from .plan import Call, Event, Field, Unit

MEMORY = "memory"
ADDRESSES = (("void", 1), ("address", 0))


def _key(of: Type) -> tuple[str, int]:
    return of.base, of.depth


def _having(call: Call, role: str, event: Event) -> list[Field]:
    names = call.entry.roles.get(role, "").split(",")
    return [field for field in event.fields if field.name in names]


def _is_named(unit: Unit, of: Type) -> bool:
    """A plain integer cannot be told from other arguments. HSA wraps its handles in structs."""
    struct = unit.model.structs.get(of.base)
    if struct and not of.depth:
        return len(struct.members) == 1 and not struct.members[0].count
    return of.base not in SCALARS


def _kinds(unit: Unit) -> dict[tuple[str, int], str]:
    untracked = Globs(unit.setting("untracked"))
    kinds = dict.fromkeys(ADDRESSES, MEMORY)
    for call in unit.calls:
        for field in _having(call, "creates", call.exit):
            if field.type.base in untracked or not _is_named(unit, field.type):
                continue
            if call.entry.roles.get(MEMORY) and unit.model.scalar(field.type) != "handle":
                kinds[_key(field.type)] = MEMORY
            else:
                kinds.setdefault(_key(field.type), field.type.base)
    return kinds


def add_handle_roles(unit: Unit) -> None:
    """An entry lists the handles that it takes, and an exit those that it hands out."""
    kinds = _kinds(unit)
    for call in unit.calls:
        given_up = _having(call, "releases", call.entry) + _having(call, "forgets", call.entry)
        # Any other address may be of memory that the API knows nothing about.
        taken = [
            field
            for field in call.entry.fields
            if kinds.get(_key(field.type), MEMORY) != MEMORY
            or (field in given_up and _key(field.type) in kinds)
        ]
        inputs = {field.name for field in call.entry.fields if field.marked}
        returned = [f for f in call.exit.fields if _key(f.type) in kinds and f.name not in inputs]
        for event, fields in ((call.entry, taken), (call.exit, returned)):
            event.roles["handles"] = ",".join(field.name for field in fields)
            event.roles["kinds"] = ",".join(kinds[_key(field.type)] for field in fields)
