"""Writes a unit's block of CTF metadata. docs/trace-format.md gives the conventions."""

from __future__ import annotations

from dataclasses import replace

from .model import SCALARS, Member, Model, Struct, Type
from .plan import Event, Field, Unit
from .values import Values

BASIC = {"bool": "u8", "char": "i8", "handle": "address"}


def padded(model: Model, struct: Struct) -> list[Member]:
    """The members, with the gaps between them spelled out."""
    members, at = [], 0
    for member in [*struct.members, Member("", Type("u8"), struct.size)]:
        if member.offset > at:
            members.append(Member(f"padding_at_{at}", Type("u8"), at, member.offset - at))
        if member.name:
            members.append(replace(member, name=member.name.replace(".", "_")))
            at = member.offset + model.size(member.type) * (member.count or 1)
    return members


class Block:
    def __init__(self, unit: Unit) -> None:
        self.unit, self.model = unit, unit.model
        self.aliases: dict[str, str] = {}
        self.statuses = {
            field.values.name
            for call in unit.calls
            for field in call.exit.fields
            if field.values and field.name == call.exit.coded_status
        }

    def named_integer(self, scalar: str, values: Values) -> str:
        bits = SCALARS[scalar][0] * 8
        signed = values.kind == "enum" and scalar[0] == "i"
        name = f"{values.kind}_{self.unit.name}_{values.name}_{'i' if signed else 'u'}{bits}"
        if name not in self.aliases:
            base = 10 if values.kind == "enum" else 16
            text = (
                f"integer {{ size = {bits}; align = 8; "
                f"signed = {str(signed).lower()}; base = {base}; }}"
            )
            labels: dict[int, str] = {}
            for constant in values.constants:
                value = constant.value % (1 << bits)
                labels.setdefault(value - (signed and value >> (bits - 1) << bits), constant.name)
            if values.name in self.statuses:
                top_bit = 1 << (bits - 1)
                labels[-top_bit if signed else top_bit] = "HETRACE_UNWOUND"
            if labels:
                items = ",\n".join(f'    "{label}" = {value}' for value, label in labels.items())
                text = f"enum : {text} {{\n{items}\n}}"
            self.aliases[name] = text
        return name

    def struct(self, struct: Struct) -> str:
        name = f"struct_{self.unit.name}_{struct.name}"
        if name not in self.aliases:
            lines = []
            for m in padded(self.model, struct):
                text = m.count and m.type == Type("char")
                kind = "text" if text else self.type(m.type, self.unit.values.of(m.type))
                # babeltrace2 drops more than one leading underscore inside an alias.
                lines.append(
                    f"    {kind} _{m.name.lstrip('_')}{f'[{m.count}]' if m.count else ''};\n"
                )
            self.aliases[name] = f"struct {{\n{''.join(lines)}}}"
        return name

    def type(self, given: Type, values: Values | None) -> str:
        scalar = self.model.scalar(given)
        if not scalar:
            return self.struct(self.model.structs[given.base])
        return self.named_integer(scalar, values) if values else BASIC.get(scalar, scalar)

    def element(self, field: Field) -> str:
        special = {"bytes": "byte", "string": "text", "strings": "string"}
        return special.get(field.shape) or self.type(field.type, field.values)

    def event(self, event: Event) -> str:
        # Everything of fixed size comes first, so that a reader finds it without a search.
        lines = [
            f"{f.length_type} __{f.name}_length;" if f.variable else f"{self.element(f)} _{f.name};"
            for f in event.fields
        ]
        if event.marked:
            lines.append(f"{event.marks_type} __marks;")
        lines += [
            f"{self.element(f)} _{f.name}[__{f.name}_length];" for f in event.fields if f.variable
        ]
        roles = {**event.roles, "marked": ",".join(event.marked)}
        query = "&".join(f"{key}={value}" for key, value in roles.items() if value)
        return (
            f'event {{\n    name = "{self.unit.api}:{event.name}";\n    id = {event.id};\n'
            f'    model.emf.uri = "hetrace:{event.kind}?{query}";\n'
            + "    context := struct { u16 _site; };\n" * (event.kind == "entry")
            + f"    fields := struct {{ {' '.join(lines)} }};\n" * bool(lines)
            + "};\n"
        )


def metadata(unit: Unit) -> str:
    block = Block(unit)
    events = "".join(block.event(event) for event in unit.events())
    aliases = "".join(f"typealias {text} := {name};\n" for name, text in block.aliases.items())
    return f"\n/* {unit.api}: {unit.name} */\n{aliases}{events}/* end */\n"
