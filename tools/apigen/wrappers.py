"""Writes the C of one call or event: its wrapper, or the function that records it."""

from __future__ import annotations

import re
from dataclasses import replace
from textwrap import indent

from .hooks import Hook
from .model import SCALARS, ApiError, Param, Type
from .plan import Call, Event, Field, Unit
from .render import c_list, render

FLOAT_REGISTERS = 8
VARIADIC_WORDS = 10
SPARE_ELEMENTS = 8

OWN_VARIABLES = {
    "$ok": "bool",
    "$bytes": "uint64_t",
    "$call": "struct ht_call",
    "$real": "void *",
    "$from": "const void *",
}

# The status of a call that did not return.
UNWOUND = "INT32_MIN"


def expression(text: str) -> str:
    """Notes call the wrapper's own variables $ok, $result and so on."""
    return re.sub(r"\$(\w+)", r"ht_\1_", text)


def bytes_counted(call: Call) -> str:
    return f"$bytes = (uint64_t)({call.notes['bytes']})"


class CallWriter:
    def __init__(self, unit: Unit, index: int) -> None:
        self.unit, self.model, self.index = unit, unit.model, index

    def c_type(self, given: Type) -> str:
        scalar = self.model.scalar(Type(given.base))
        if scalar:
            base = SCALARS[scalar][1]
        else:
            base = f"struct {given.base}" if given.base in self.model.structs else "void"
        return "const " * given.const + base + " *" * bool(given.depth) + "*" * (given.depth - 1)

    def declare(self, param: Param) -> str:
        kind = self.c_type(param.type)
        return kind + " " * (kind[-1] != "*") + param.name

    def stored_type(self, given: Type) -> str:
        return "uintptr_t" if given.depth else self.c_type(given)

    def is_word(self, given: Type) -> bool:
        return self.model.scalar(given) not in (None, "f32", "f64")

    def passed_type(self, given: Type) -> str:
        """Integers go through as whole registers, so a wrong model cannot hurt the program."""
        return "uintptr_t" if self.is_word(given) else self.c_type(given)

    def converted(self, given: Type, word: str) -> str:
        if not self.is_word(given):
            return word
        narrowing = "(uint8_t)" * (self.model.scalar(given) == "bool")
        return f"({self.c_type(given)}){narrowing}{word}"

    def measure(self, field: Field) -> str:
        source, argument = field.source, field.argument
        if field.shape == "strings":
            count, _, lengths = argument.partition(",")
            source = f"({field.condition}) ? {source} : NULL" if field.condition else source
            call = f"ht_peek_strings({source}, {count or -1}, {lengths.strip() or 'NULL'})"
            return f"struct ht_peek_strings {field.name}_ = {call};"
        if field.shape == "string":
            call = f"ht_peek_string({source}, {argument or -1}, {field.max})"
        elif field.shape == "list":
            call = f"ht_peek_list({source}, {argument or 2})"
        else:
            size = self.model.size(field.type)
            call = f"ht_peek_array({source}, {argument}, {size}, {field.max})"
        if field.condition:
            call = f"({field.condition}) ? {call} : HT_PEEK_ABSENT"
        return f"struct ht_peek {field.name}_ = {call};"

    def store(self, field: Field, shift: int) -> list[str]:
        name, size = field.name, self.model.size(field.type)
        symbolic = bool(field.values and field.values.symbolic)
        if field.shape == "scalar":
            value = f"(uintptr_t){field.source}" if field.type.depth else field.source
            return [f"ht_fields->{name} = {f'ht_symbolic_number({value})' if symbolic else value};"]
        if field.shape == "value":
            source = (
                f"({field.condition}) ? {field.source} : NULL" if field.condition else field.source
            )
            place = f"(char *)ht_fields + offsetof(struct fields, {name})"
            known = f"HT_MIN((uint64_t)({field.argument}), {size})" if field.argument else size
            put = f"ht_marks |= (uint64_t)ht_put_value({place}, {source}, {known}) << {shift};"
            cleared = [f"memset({place}, 0, {size});"] * bool(field.argument)
            return [*cleared, put] + [f"ht_symbolic_numbers({place}, 1);"] * symbolic
        strings = field.shape == "strings"
        count = f"{name}_.count" if strings else f"{name}_.size / {size}"
        return [
            f"ht_fields->{name} = {count};",
            f"ht_marks |= (uint64_t){name}_.mark << {shift};",
            f"ht_at = ht_put_strings(ht_at, &{name}_);"
            if strings
            else f"ht_at = ht_put(ht_at, {name}_);",
        ] + [f"ht_symbolic_numbers(ht_at - {name}_.size, {count});"] * symbolic

    def event(self, event: Event, call: str) -> str:
        """The block that writes one event."""
        members = [
            f"{SCALARS[f.length_type][1] if f.variable else self.stored_type(f.type)} {f.name};"
            for f in event.fields
        ]
        stores = [
            line
            for f in event.fields
            for line in self.store(f, 2 * event.marked.index(f.name) if f.marked else 0)
        ]
        if event.marked:
            members.append(f"{SCALARS[event.marks_type][1]} ht_marks;")
            stores.append("ht_fields->ht_marks = ht_marks;")
        variable = [f for f in event.fields if f.variable]
        paired = event.kind in ("entry", "exit")
        text = render(
            "event.c",
            members=members,
            measures=[self.measure(f) for f in variable],
            begin=f"ht_{event.kind}({call}" if paired else f"ht_instant({self.index}",
            id=event.id,
            sizes="".join(f" + {f.name}_.size" for f in variable),
            stores=stores,
        )
        if paired and variable:
            # A call that is only hooked must not pay for measuring what nobody keeps.
            text = f"if (({call})->ticket & (HT_TICKET_RECORD | HT_TICKET_WITHHELD))\n{text}"
        return expression(text).rstrip("\n")

    def spare(self, call: Call) -> list[str]:
        lines = []
        for spare in call.spares:
            name, count = spare.param.name, spare.count
            fits = f" && (uint64_t)({count}) <= {SPARE_ELEMENTS}" if count else ""
            size = f"({count}) * sizeof *{name}" if count else f"sizeof *{name}"
            element = self.c_type(spare.param.type.pointee())
            lines += [
                f"{element} {name}_spare[{SPARE_ELEMENTS if count else 1}];",
                f"if ((uintptr_t){name} == (uintptr_t){spare.unwanted}{fits})",
                f"    {name} = memset({name}_spare, 0, {size});",
            ]
        return lines

    def success(self, call: Call) -> str:
        status, roles = call.notes.get("status"), call.exit.roles
        if not status:
            return "true"
        if status == "nonnull":
            return "$result != 0"
        value = "$result" if status == "result" else f"ht_peek_int32({status})"
        return " || ".join(f"{value} == {code}" for code in roles["success"].split(","))

    def judgement(self, call: Call, hook: Hook | None = None) -> list[str]:
        lines = [f"bool $ok = {self.success(call)};"]
        if call.notes.get("bytes"):
            counted = hook.run() if hook else f"HT_KEEPING_ERRNO({bytes_counted(call)});"
            lines += ["uint64_t $bytes = 0;", "if ($ok) {", indent(counted, "    "), "}"]
        return lines

    def hooks(self, call: Call) -> dict[str, Hook]:
        function, notes = call.function, call.notes
        variables = {p.name: self.c_type(p.type) for p in function.params}
        variables.update({f"a{i}": self.passed_type(p.type) for i, p in enumerate(function.params)})
        variables.update(OWN_VARIABLES)
        variables.update(
            {"$state": notes.get("state", ""), "$result": self.c_type(function.result)}
        )
        codes = {key: notes.get(key) for key in ("before", "after")}
        if re.search(r"\b(ht|HT)_", notes.get("bytes", "")):
            codes["bytes"] = bytes_counted(call)
        return {
            key: Hook(f"{key}_{function.name}", code, variables)
            for key, code in codes.items()
            if code
        }

    def around(self, call: Call, hooks: dict[str, Hook]) -> tuple[list[str], list[str]]:
        """What comes before the real call, and after its exit."""
        before, after = ([hooks[key].run()] if key in hooks else [] for key in ("before", "after"))
        if before and after:
            # What one began, the other ends even if the call is unwound: as if it had failed.
            result = UNWOUND if call.notes.get("status") == "result" else "0"
            failure = {"$ok": "false", "$result": result, "$bytes": "(uint64_t){0}"}
            given = hooks["after"].filled(failure)
            before.append(f"ht_frame_hold(&ht_frame, {hooks['after'].name}, {given});")
            after.insert(0, "ht_frame_stop_holding(&ht_frame);")
        return before, after

    def followed(self, event: Event, call: str) -> list[str]:
        """The event, and after it the structs that hang on its arguments."""
        return [self.event(event, call)] + [
            f"if (({call})->recorded && ({f.condition or 'true'}))\n    follow_chain({f.source});"
            for f in event.fields
            if f.shape == "value" and self.unit.is_chained(replace(f.type, depth=1))
        ]

    def reporter(self, call: Call) -> str:
        function = call.function
        result = Param("$result", function.result)
        returns = function.result != Type("void")
        text = render(
            "reporter.c",
            name=function.name,
            members=[f"{self.declare(p)};" for p in function.params],
            locals=[
                f"{self.declare(p)} = ht_arguments->{p.name};\n__auto_type a{i} = {p.name};"
                for i, p in enumerate(function.params)
            ],
            entry=[self.event(call.entry, "$call")],
            outcome=[f"{self.declare(result)} = *(const __typeof__($result) *)ht_returned;"]
            * returns
            + self.judgement(call),
            exit=[self.event(call.exit, "$call")],
        )
        return expression(text)

    def wrapper(self, call: Call) -> str:
        function, notes = call.function, call.notes
        params = function.params
        extra = VARIADIC_WORDS if function.variadic else int(self.unit.setting("extra_words", "0"))
        types = [self.passed_type(p.type) for p in params]
        words = [f"a{i}" for i in range(len(params) + extra)]
        floats = sum(self.model.scalar(p.type) in ("f32", "f64") for p in params)
        if floats >= FLOAT_REGISTERS:
            raise ApiError(f"{function.name} leaves no floating-point register for the route")
        returns = function.result != Type("void")
        passed = [f"(uintptr_t){p.name}" if p.type.depth else w for p, w in zip(params, words)]
        real = notes.get("call") or f"$real({c_list(passed + words[len(params) :])})"
        result_type = self.passed_type(function.result)
        cast = f"({result_type})" * self.is_word(function.result)

        hooks = self.hooks(call)
        before, after = self.around(call, hooks)
        outcome = [f"{result_type} ht_returned = {cast}{real};" if returns else f"{real};"]
        if returns:
            value = self.converted(function.result, "ht_returned")
            outcome.append(f"{self.declare(Param('$result', function.result))} = {value};")
        outcome += self.judgement(call, hooks.get("bytes"))
        caller = notes.get("caller", "__builtin_return_address(0)")
        first = "a0" if params and self.is_word(params[0].type) else "0"
        polled = [f'ht_poll_ended(ht_polled, "{function.symbol}", {caller}, {first});'] * call.polls
        typed_words = list(zip(types + ["uintptr_t"] * extra, words))
        # A hook may take an argument's address, so it gets a copy of each that is a word.
        copied = [w for t, w in typed_words if t == "uintptr_t"]
        signature = [f"{t} {'ht_' * (w in copied)}{w}" for t, w in typed_words]
        signature += [f"double f{i}" for i in range(floats, FLOAT_REGISTERS - 1)]
        text = render(
            "wrapper.c",
            name=function.name,
            hooks=[hook.definition() for hook in hooks.values()],
            exit_id=call.exit.id,
            result=result_type,
            signature=c_list([*signature, "double ht_route"]),
            real_types=c_list(
                types + (["..."] if function.variadic else ["uintptr_t"] * extra), "void"
            ),
            caller=caller,
            locals=[f"uintptr_t {w} = ht_{w};" for w in copied]
            + [f"{self.declare(p)} = {self.converted(p.type, w)};" for p, w in zip(params, words)],
            words=c_list(words),
            prepare=["uint64_t ht_polled = ht_now();"] * call.polls
            + self.spare(call)
            + [hook.variable() for hook in hooks.values()]
            + [f"{notes.get('state')} $state;"] * bool(notes.get("state")),
            entry=self.followed(call.entry, "&$call"),
            before=before,
            outcome=outcome,
            exit=self.followed(call.exit, "&$call"),
            after=[*after, *polled, "ht_frame_close(&ht_frame);"]
            + ["return ht_returned;"] * returns,
        )
        return re.sub(r"\bht_call_\b", "ht_frame.call", expression(text))

    def prototype(self, result: str, name: str, params: list[Param], first: str = "") -> str:
        declared = c_list([first] * bool(first) + [self.declare(p) for p in params], "void")
        return f"{result} ht_{self.unit.name}_{name}({declared})"

    def span_prototypes(self, call: Call) -> tuple[str, str]:
        params, caller = call.function.params, "const void *ht_caller"
        return (
            self.prototype("struct ht_call", call.entry.name, params, caller),
            self.prototype("void", call.exit.name, call.exit_params or []),
        )

    def span(self, call: Call, index: int) -> str:
        entry_params, exit_params = call.function.params, call.exit_params or []
        begin, end = self.span_prototypes(call)
        return render(
            "span.c",
            name=call.function.name,
            index=index,
            begin=begin,
            end=end,
            entry_params="".join(f", {self.declare(p)}" for p in entry_params),
            exit_params="".join(f", {self.declare(p)}" for p in exit_params),
            entry_arguments="".join(f", {p.name}" for p in entry_params),
            exit_arguments="".join(f", {p.name}" for p in exit_params),
            entry=[self.event(call.entry, "ht_call")],
            exit=[self.event(call.exit, "ht_call")],
        )
