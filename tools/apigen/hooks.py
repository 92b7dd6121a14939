"""The C that notes put around a call, which may have to run on a spare stack."""

from __future__ import annotations

import re

from .render import c_list, render

CALLER = "__builtin_return_address(0)"

# A variable's name, and the `&` before it. Strings and members are matched so as to be skipped.
NAME = re.compile(r'"[^"]*"|(?:\.|->)\w+|(?<!&)(&?)(?<![\w$])(\$?[A-Za-z_]\w*)')

# What a hook may assign to.
ASSIGNED = ("$state", "$bytes")


class Hook:
    """
    A note's C stands twice: in the wrapper, for a thread with ample stack, and as a function of its
    own. That takes a struct with the wrapper's variables that it uses, or with their addresses.
    """

    def __init__(self, name: str, code: str, variables: dict[str, str]) -> None:
        """`variables` gives the type of each of the wrapper's."""
        self.name, self.code, self.types = name, code, variables
        self.text = code.replace(CALLER, "$from")
        uses = [use for use in NAME.findall(self.text) if use[1] in variables]
        self.used = list(dict.fromkeys(name for _, name in uses))
        self.by_address = {name for taken, name in uses if taken or name in ASSIGNED}

    def definition(self) -> str:
        def member(found: re.Match[str]) -> str:
            if found[2] not in self.used:
                return found[0]
            star = "*" * (found[2] in self.by_address)
            return f"{found[1]}({star}ht_given->{self.member(found[2])})"

        members = [
            f"{self.types[name]} {'*' * (name in self.by_address)}{self.member(name)};"
            for name in self.used
        ]
        return render("hook.c", name=self.name, members=members, code=NAME.sub(member, self.text))

    def member(self, name: str) -> str:
        return name.replace("$", "own_")

    def variable(self) -> str:
        return f"struct {self.name} {self.name}_given;"

    def filled(self, replaced: dict[str, str]) -> str:
        """The address of the struct, once it has the variables' values or those `replaced`."""
        values = {"$from": CALLER, **replaced}
        items = ["&" * (name in self.by_address) + values.get(name, name) for name in self.used]
        given = f"{self.name}_given"
        return f"({given} = (struct {self.name}){{{c_list(items)}}}, &{given})"

    def run(self) -> str:
        return (
            f"if (HT_LIKELY(ht_stack_is_ample()))\n    HT_KEEPING_ERRNO({self.code});\n"
            f"else\n    ht_on_ample_stack({self.name}, {self.filled({})});"
        )
