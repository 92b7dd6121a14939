"""The model of an API: the facts of its header, and their one-fact-a-line text form."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

# The machine types that every model type comes down to: size in bytes, and C spelling.
SCALARS = {
    "i8": (1, "int8_t"),
    "u8": (1, "uint8_t"),
    "i16": (2, "int16_t"),
    "u16": (2, "uint16_t"),
    "i32": (4, "int32_t"),
    "u32": (4, "uint32_t"),
    "i64": (8, "int64_t"),
    "u64": (8, "uint64_t"),
    "f32": (4, "float"),
    "f64": (8, "double"),
    "bool": (1, "_Bool"),
    "char": (1, "char"),
    "handle": (8, "uintptr_t"),
    "address": (8, "uintptr_t"),
}

# Ends the name of a struct or a function as it was in the major version before the model's.
OLDER = "_older"


class ApiError(Exception):
    """A model or its notes say something that cannot be built."""


@dataclass(frozen=True)
class Type:
    """A named type behind `depth` pointers. `array` says the header wrote the outer one as []."""

    base: str
    depth: int = 0
    const: bool = False
    array: bool = False

    @staticmethod
    def parse(text: str) -> Type:
        found = re.fullmatch(r"(const )?(\w+)(\**)(\[\])?", text.strip())
        if not found:
            raise ApiError(f"not a type: {text!r}")
        const, base, stars, array = found.groups()
        return Type(base, len(stars) + bool(array), bool(const), bool(array))

    def __str__(self) -> str:
        outer = "[]" if self.array else "*" * min(self.depth, 1)
        return "const " * self.const + self.base + "*" * (self.depth - 1) + outer

    def pointee(self) -> Type:
        return Type(self.base, self.depth - 1)


@dataclass(frozen=True)
class Param:
    name: str
    type: Type


@dataclass
class Function:
    name: str
    result: Type
    params: list[Param]
    variadic: bool = False
    # The API version that brought this form of the function, where one name has had several.
    since: int = 0
    # What the header's own annotations say of parameters, as a note would.
    hints: dict[str, str] = field(default_factory=dict)

    @property
    def symbol(self) -> str:
        """The name that programs call it by, which its older form shares."""
        return self.name[: -len(OLDER)] if self.name.endswith(OLDER) else self.name

    def __str__(self) -> str:
        params = [f"{p.type} {p.name}" for p in self.params] + ["..."] * self.variadic
        return f"{self.result} {self.name}({', '.join(params)})"


@dataclass(frozen=True)
class Member:
    """A struct member, named `outer.inner` if it is nested. `count` is 0 unless it is an array."""

    name: str
    type: Type
    offset: int
    count: int = 0

    def __str__(self) -> str:
        count = f"[{self.count}]" if self.count else ""
        return f"{self.type} {self.name}{count} @{self.offset}"


@dataclass
class Struct:
    name: str
    size: int
    members: list[Member]


@dataclass(frozen=True)
class Constant:
    """A named value. With a `symbol` it is the address of that variable, known only at run time."""

    name: str
    value: int
    group: str = ""
    symbol: str = ""


@dataclass
class Model:
    source: str = ""
    types: dict[str, str] = field(default_factory=dict)
    structs: dict[str, Struct] = field(default_factory=dict)
    constants: dict[str, Constant] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)

    def scalar(self, of: Type) -> str | None:
        """The machine type of `of`, or None for a struct, void or an opaque type."""
        if of.depth:
            return "address"
        return of.base if of.base in SCALARS else self.types.get(of.base)

    def size(self, of: Type) -> int:
        scalar = self.scalar(of)
        return SCALARS[scalar][0] if scalar else self.structs[of.base].size

    def __str__(self) -> str:
        lines = [f"source {self.source}"]
        lines += [f"type {name} {scalar}" for name, scalar in sorted(self.types.items())]
        for name, struct in sorted(self.structs.items()):
            lines.append(f"struct {name} {struct.size} {', '.join(map(str, struct.members))}")
        for c in self.constants.values():
            value = f"&{c.symbol}" if c.symbol else c.value
            lines.append(f"constant {c.name} {value} {c.group}".rstrip())
        for name, function in sorted(self.functions.items()):
            lines.append(f"function {function}")
            lines += [f"since {name} {function.since}"] * bool(function.since)
            lines += [f"hint {name} {param} {hint}" for param, hint in function.hints.items()]
        return "\n".join(lines) + "\n"


def expand_braces(word: str) -> list[str]:
    """`a{b,c}` gives `ab` and `ac`, as in a shell."""
    found = re.search(r"\{([^{}]*)\}", word)
    if not found:
        return [word]
    head, tail = word[: found.start()], word[found.end() :]
    return [full for part in found[1].split(",") for full in expand_braces(head + part + tail)]


def parse_params(text: str) -> list[Param]:
    pairs = (item.strip().rpartition(" ") for item in text.split(",") if item.strip())
    return [Param(name, Type.parse(spelling)) for spelling, _, name in pairs if name != "..."]


def _parse_member(text: str) -> Member:
    found = re.fullmatch(r"(.+) ([\w.]+)(?:\[(\d+)\])? @(\d+)", text)
    if not found:
        raise ApiError(f"not a struct member: {text!r}")
    return Member(found[2], Type.parse(found[1]), int(found[4]), int(found[3] or 0))


def _parse_line(model: Model, kind: str, rest: str) -> None:
    if kind == "source":
        model.source = rest
    elif kind == "type":
        name, scalar = rest.split()
        model.types[name] = scalar
    elif kind == "struct":
        name, size, members = rest.split(" ", 2)
        model.structs[name] = Struct(name, int(size), list(map(_parse_member, members.split(", "))))
    elif kind == "constant":
        name, value, group = (*rest.split(), "")[:3]
        if value.startswith("&"):
            # The trace holds a small number in the address's place, the same in every process.
            number = 1 + sum(bool(c.symbol) for c in model.constants.values())
            symbol = value[1:]
            twins = [c.value for c in model.constants.values() if c.symbol == symbol]
            model.constants[name] = Constant(name, (*twins, number)[0], group, symbol)
        else:
            model.constants[name] = Constant(name, int(value), group)
    elif kind == "since":
        name, version = rest.split()
        model.functions[name].since = int(version)
    elif kind == "hint":
        name, param, hint = rest.split(" ", 2)
        model.functions[name].hints[param] = hint
    elif kind == "function" and (found := re.fullmatch(r"(.+) (\S+)\((.*)\)", rest)):
        for name in expand_braces(found[2]):
            variadic = found[3].endswith("...")
            model.functions[name] = Function(
                name, Type.parse(found[1]), parse_params(found[3]), variadic
            )
    else:
        raise ApiError("not a line of a model")


def read_model(path: Path) -> Model:
    model = Model()
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line and not line.startswith("#"):
            kind, _, rest = line.partition(" ")
            try:
                _parse_line(model, kind, rest)
            except (ApiError, KeyError, ValueError) as error:
                raise ApiError(f"{path}:{number}: {error}") from error
    return model
