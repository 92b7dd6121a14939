"""Joins a model and its notes into a plan: the events of a unit, and the fields of each."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from .handles import add_handle_roles
from .model import OLDER, ApiError, Function, Model, Param, Type, parse_params, read_model
from .notes import Globs, Note, Section, parse_clauses, read_notes, setting
from .values import Values, ValueSets

CLASSES = ("other", "launch", "transfer", "wait", "poll")
SHAPES = ("address", "value", "array", "bytes", "string", "strings", "list")
CLAUSES = (*SHAPES, "in", "out", "inout", "after", "as", "max", "when", "spare", "skip")
ROLES = ("creates", "retains", "releases")
HOOKS = ("state", "before", "call", "after", "caller")
FACTS = ("class", "bookkeeping", "device", "status", "success", "bytes", "planned", "name")
SETTINGS = (*FACTS, *HOOKS, *ROLES, "fortran", "silent", "sent")
OWN_ROLES = ("role.", "tag.")
VALUE_MAX = 4 << 20


@dataclass
class Field:
    """One field of an event. `source` is the C for a scalar, or for the pointer to other shapes."""

    name: str
    type: Type
    source: str
    values: Values | None = None
    shape: str = "scalar"
    argument: str = ""
    condition: str = ""
    max: int = VALUE_MAX

    @property
    def marked(self) -> bool:
        return self.shape != "scalar"

    @property
    def variable(self) -> bool:
        return self.shape not in ("scalar", "value")

    @property
    def length_type(self) -> str:
        return "u8" if self.max < 1 << 8 else "u16" if self.max < 1 << 16 else "u32"


@dataclass
class Event:
    """`kind` is entry, exit, instant or device."""

    name: str
    kind: str
    fields: list[Field]
    roles: dict[str, str]
    id: int = 0

    @property
    def marked(self) -> list[str]:
        return [f.name for f in self.fields if f.marked]

    @property
    def coded_status(self) -> str | None:
        """The field of an exit whose value is a code of success or of an error."""
        return self.roles["status"] if "success" in self.roles else None

    @property
    def marks_type(self) -> str:
        return next(f"u{bits}" for bits in (8, 16, 32, 64) if 2 * len(self.marked) <= bits)


@dataclass
class Spare:
    """Storage that stands in for an out-parameter which the program did not want."""

    param: Param
    unwanted: str
    count: str


@dataclass
class Call:
    """A function, or a span: something with a begin and an end that a runtime reports."""

    function: Function
    notes: dict[str, str]
    entry: Event
    exit: Event
    spares: list[Spare] = field(default_factory=list)
    exit_params: list[Param] | None = None

    @property
    def is_span(self) -> bool:
        return self.exit_params is not None

    @property
    def hooked(self) -> bool:
        return any(self.notes.get(key) for key in ("before", "call", "after"))

    @property
    def polls(self) -> bool:
        return self.notes.get("class") == "poll" and not self.is_span


@dataclass
class Unit:
    name: str
    api: str
    model: Model
    sections: list[Section]
    values: ValueSets
    calls: list[Call] = field(default_factory=list)
    instants: list[tuple[Event, list[Param]]] = field(default_factory=list)

    chained: dict[int, str] = field(default_factory=dict)

    def is_chained(self, given: Type) -> bool:
        struct = self.model.structs.get(given.base)
        names = [member.name for member in struct.members[:2]] if struct else []
        return given.depth == 1 and bool(names) and names == self.setting("chains").split()

    def stype_of(self, given: Type) -> int | None:
        """What the first member must hold, if `given` points at a struct that may be chained."""
        prefix, _, rest = given.base[: -len("_t")].upper().partition("_")
        constant = self.model.constants.get(f"{prefix}_STRUCTURE_TYPE_{rest}")
        return constant.value if constant and self.is_chained(given) else None

    def setting(self, key: str, default: str = "") -> str:
        return setting(self.sections, "unit", key, default)

    def events(self) -> list[Event]:
        paired = [event for call in self.calls for event in (call.entry, call.exit)]
        return paired + [event for event, _ in self.instants]


def further_roles(notes: list[Note], names: list[str]) -> dict[str, str]:
    """`role.KEY` lists the fields that match, in the order of its patterns; `tag.KEY`, words."""
    roles = {}
    for note in notes:
        if note.key.startswith(OWN_ROLES):
            note.used = True
            kind, _, key = note.key.partition(".")
            words = note.value.split()
            if kind == "role":
                words = [name for globs in map(Globs, words) for name in names if name in globs]
            roles[key] = ",".join(words)
    return roles


class Planner:
    def __init__(self, unit: Unit) -> None:
        self.unit, self.model = unit, unit.model
        self.rules = [
            (
                Globs(" ".join(w for w in s.subject.split() if w[0] not in "+=")),
                {w for w in s.subject.split() if w[0] in "+="},
                s,
            )
            for s in unit.sections
            if s.kind == "functions"
        ]
        self.patterns: dict[str, Globs] = {}

    def notes_for(self, function: Function) -> list[Note]:
        names = {f"+{param.name}" for param in function.params} | {f"={function.result}"}
        # Nothing has checked a header's `*pCount`, so it is read with care.
        hints = [
            Note(f".{name}", re.sub(r"\(\*(\w+)\)", r"(ht_peek_int32(\1))", hint), function.name)
            for name, hint in function.hints.items()
        ]
        return hints + [
            note
            for globs, needed, section in self.rules
            if (function.name if OLDER in section.subject else function.symbol) in globs
            and needed <= names
            for note in section.notes
        ]

    def clauses(self, param: Param, notes: list[Note]) -> dict[str, str]:
        """The last note on the parameter, by its name (`.count`) or by its type (`:cl_mem*`)."""
        spelled = param.type.base + "^" * param.type.depth
        for note in reversed(notes):
            if note.key[0] in ".:":
                if note.key not in self.patterns:
                    self.patterns[note.key] = Globs(note.key[1:])
                if (param.name if note.key[0] == "." else spelled) in self.patterns[note.key]:
                    note.used = True
                    clauses = parse_clauses(note.value)
                    if not set(clauses) <= set(CLAUSES):
                        raise ApiError(f"{note.where}: a clause is one of {', '.join(CLAUSES)}")
                    return clauses
        return {}

    def shape(self, param: Param, clauses: dict[str, str]) -> str:
        for shape in SHAPES:
            if shape in clauses:
                return shape
        pointee = param.type.pointee()
        if param.type.array:
            raise ApiError(f"{param.name} is an array, and no note gives its length")
        if pointee == Type("char"):
            return "string" if param.type.const else "address"
        known = self.model.scalar(pointee) or pointee.base in self.model.structs
        return "value" if known else "address"

    def scalar(self, param: Param, clauses: dict[str, str], source: str = "") -> Field:
        sets = self.unit.values
        values = sets.named(clauses["as"]) if "as" in clauses else sets.of(param.type)
        return Field(param.name, param.type, source or param.name, values)

    def contents(self, param: Param, clauses: dict[str, str], shape: str, source: str) -> Field:
        element = Type("u8") if shape in ("bytes", "string", "strings") else param.type.pointee()
        return replace(
            self.scalar(Param(param.name, element), clauses, source),
            shape=shape,
            argument=clauses.get(shape, ""),
            condition=clauses.get("when", ""),
            max=int(clauses.get("max", VALUE_MAX)),
        )

    def add_param(self, call: Call, index: int, clauses: dict[str, str]) -> None:
        param = call.function.params[index]
        if "skip" in clauses:
            return
        shape = self.shape(param, clauses) if param.type.depth else "address"
        if shape == "address":
            call.entry.fields.append(self.scalar(param, clauses))
            return
        given = [word for word in ("in", "out", "inout", "after") if word in clauses]
        direction = given[0] if given else "in" if param.type.const else "out"
        if direction in ("in", "inout"):
            entered = self.contents(param, clauses, shape, param.name)
            call.entry.fields.append(
                replace(entered, condition="") if given[:1] == ["inout"] else entered
            )
        else:
            call.entry.fields.append(Field(param.name, param.type, f"a{index}"))
        if "spare" in clauses:
            unwanted, _, count = clauses["spare"].partition(",")
            call.spares.append(Spare(param, unwanted or "0", count or clauses.get("array", "")))
        if direction != "in":
            # A hook may point the parameter at storage of its own; the program's is what counts.
            source = param.name if "spare" in clauses else f"(const void *)a{index}"
            left = self.contents(param, clauses, shape, source)
            if call.notes.get("status") not in (None, "", param.name):
                left.condition = "$ok" + f" && ({left.condition})" * bool(left.condition)
            call.exit.fields.append(left)

    def new_call(self, function: Function, notes: list[Note], outputs: list[str]) -> Call:
        names = [param.name for param in function.params] + outputs
        settings = {}
        for note in notes:
            if note.key[0] not in ".:" and note.key not in ("entry", "exit"):
                if note.key not in SETTINGS and not note.key.startswith(OWN_ROLES):
                    raise ApiError(f"{note.where}: unknown note {note.key}")
                note.used = True
                settings[note.key] = note.value
        if settings.setdefault("class", "other") not in CLASSES:
            raise ApiError(f"a class is one of {', '.join(CLASSES)}")
        roles = {"class": settings["class"], "name": settings.get("name", "")}
        roles["device"] = "1" * (settings.get("device") == "yes")
        roles["bookkeeping"] = "1" * (settings.get("bookkeeping") == "yes")
        for role in ROLES:
            wanted = Globs(settings.get(role, ""))
            roles[role] = ",".join(sorted(name for name in names if name in wanted))
        roles.update(further_roles(notes, names))
        entry = Event(f"{function.symbol}_entry", "entry", [], roles)
        return Call(function, settings, entry, Event(f"{function.symbol}_exit", "exit", [], {}))

    def add_status(self, call: Call) -> None:
        status = call.notes.get("status")
        if status == "nonnull":
            call.exit.roles.update(status="result", failure="0")
        elif status:
            names = call.notes["success"].split()
            codes = [self.model.constants[n].value if n[0].isalpha() else int(n) for n in names]
            call.exit.roles.update(status=status, success=",".join(map(str, codes)))

    def add_stypes(self, call: Call) -> None:
        """A driver may overwrite an output's `stype`, so the entry keeps what the program set."""
        expected = {}
        for param in call.function.params:
            stype = self.unit.stype_of(param.type)
            if stype is None:
                continue
            if any(f.name == param.name and f.marked for f in call.entry.fields):
                expected[param.name] = stype
            elif any(f.name == param.name and f.shape == "value" for f in call.exit.fields):
                first = self.model.structs[param.type.base].members[0]
                peeked = Param(f"{param.name}_{first.name}", replace(first.type, depth=1))
                call.entry.fields.append(self.contents(peeked, {}, "value", param.name))
                expected[peeked.name] = stype
        call.entry.roles["typed"] = ",".join(expected)
        call.entry.roles["stypes"] = ",".join(map(str, expected.values()))

    def add_function(self, function: Function) -> None:
        # The contract keeps `result` for what the function returns.
        params = [
            replace(p, name="result_param") if p.name == "result" else p for p in function.params
        ]
        function = replace(function, params=params)
        notes = self.notes_for(function)
        call = self.new_call(function, notes, ["result"])
        if function.result != Type("void"):
            result = Param("result", function.result)
            clauses = self.clauses(result, [note for note in notes if note.key == ".result"])
            call.exit.fields.append(self.scalar(result, clauses, "$result"))
        elif call.notes.get("status") == "result":
            call.notes["status"] = ""
        for index, param in enumerate(params):
            self.add_param(call, index, self.clauses(param, notes))
        self.add_status(call)
        self.add_stypes(call)
        if call.notes.get("bytes"):
            call.exit.fields.append(Field("bytes", Type("u64"), "$bytes"))
            call.exit.roles["planned" if call.notes.get("planned") == "yes" else "bytes"] = "bytes"
            self.add_sent(call)
        self.unit.calls.append(call)

    def add_sent(self, call: Call) -> None:
        """The part of `bytes` that goes to other ranks. Most calls need no field for it."""
        sent = call.notes.get("sent", "")
        if "after" in call.notes:
            call.notes["after"] = call.notes["after"].replace("$sent", f"({sent})")
        if not sent or "planned" in call.exit.roles:
            return
        call.exit.roles["sent"] = {"$bytes": "bytes", "0": "none"}.get(sent, "sent_bytes")
        if call.exit.roles["sent"] == "sent_bytes":
            call.exit.fields.append(Field("sent_bytes", Type("u64"), f"$ok ? ({sent}) : 0"))

    def declared_fields(self, params: list[Param], notes: list[Note]) -> list[Field]:
        call = Call(
            Function("", Type("void"), params), {}, Event("", "", [], {}), Event("", "", [], {})
        )
        for index, param in enumerate(params):
            self.add_param(call, index, self.clauses(param, notes))
        return call.entry.fields

    def add_span(self, section: Section) -> None:
        function = Function(section.subject, Type("void"), parse_params(section.get("entry")))
        outputs = parse_params(section.get("exit"))
        call = self.new_call(function, section.notes, [param.name for param in outputs])
        call.exit_params = outputs
        call.entry.fields = self.declared_fields(function.params, section.notes)
        call.exit.fields = self.declared_fields(call.exit_params, section.notes)
        call.exit.roles["bytes"] = call.notes.get("bytes", "")
        self.unit.calls.append(call)

    def add_instant(self, section: Section) -> None:
        params = parse_params(section.get("fields"))
        fields = self.declared_fields(params, section.notes)
        roles = {key: section.get(key) for key in ("name", "class", "duration")}
        roles.update(further_roles(section.notes, [param.name for param in params]))
        self.unit.instants.append((Event(section.subject, section.kind, fields, roles), params))

    def add_chained_structs(self) -> None:
        """An event for each struct that may hang on another's `pNext`, found by its `stype`."""
        if not self.unit.setting("chains"):
            return
        for name in self.model.structs:
            stype = self.unit.stype_of(Type(name, 1))
            if stype is not None:
                params = [Param("value", Type(name, 1, const=True))]
                event = Event(name, "instant", self.declared_fields(params, []), {})
                self.unit.instants.append((event, params))
                self.unit.chained.setdefault(stype, name)


@lru_cache(maxsize=None)
def shared_notes(path: Path) -> list[Section]:
    """Read once, so that a note counts as used if any unit uses it."""
    return read_notes(path)


def plan_unit(path: Path, common: list[Section]) -> Unit:
    model_path = path.with_suffix(".model")
    model = read_model(model_path) if model_path.exists() else Model()
    own = read_notes(path)
    borrowed = setting(own, "unit", "builds_on").split()
    sections = (
        common + [s for name in borrowed for s in shared_notes(path.parent.parent / name)] + own
    )
    unit = Unit(path.stem, path.parent.name, model, sections, ValueSets(model, sections))
    planner = Planner(unit)
    for function in model.functions.values():
        try:
            planner.add_function(function)
        except ApiError as error:
            raise ApiError(f"{path}: {function.name}: {error}") from error
    for section in sections:
        if section.kind == "span":
            planner.add_span(section)
        elif section.kind in ("instant", "device"):
            planner.add_instant(section)
        elif section.kind not in ("unit", "extract", "values", "functions"):
            raise ApiError(f"{path}: unknown section [{section.kind}]")
    planner.add_chained_structs()
    add_handle_roles(unit)
    unit.calls.sort(key=lambda call: (call.function.symbol, call.function.name))
    return unit


def plan_api(folder: Path) -> list[Unit]:
    """Each notes file is a unit, except common.notes, which comes before each of the others."""
    shared = folder / "common.notes"
    common = read_notes(shared) if shared.exists() else []
    return [plan_unit(path, common) for path in sorted(folder.glob("*.notes")) if path != shared]


def check_all_used(units: list[Unit]) -> None:
    """A note that nothing looked at is a typing mistake, or is out of date."""
    sections = [s for unit in units for s in unit.sections if s.kind != "extract"]
    idle = {
        f"{n.where}: `{n.key}` applies to nothing" for s in sections for n in s.notes if not n.used
    }
    if idle:
        raise ApiError("\n".join(sorted(idle)))
