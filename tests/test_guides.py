"""The README and the guides: their commands run and print what they show, and links resolve."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import BIN, BUILD, HETRACE, LIMIT, MPIRUN, ROOT, run

BLOCK = re.compile(r"^```\w*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FINDING = r"(?:error|warning|note): "
# What no run changes: a result, a finding, its cure, and the name of a table's row.
STEADY = re.compile(rf"^result \d+|^{FINDING}.*|^    try: .*|^\w[\w ()]*?(?=  )", re.MULTILINE)

RING = [BIN / "mpi_openmpi", "ring"]
# For each page, what ./app stands for, and the commands that make what its reader already has.
PAGES = {
    "README.md": (RING, []),
    "docs/advise.md": (RING, []),
    "docs/explain.md": ([BIN / "hangs_openmpi", "absent"], []),
    "docs/cluster.md": (RING, []),
    "docs/coming-from-iprof-or-rpd.md": (
        RING,
        ["hetrace record -o run1 -- ./app", "hetrace export run1 -o old.rpd"],
    ),
}


def commands_and_output(page):
    """A block is a transcript with `$ ` prompts, or findings from another run, or bare commands."""
    commands, output = [], []
    for block in BLOCK.findall((ROOT / page).read_text()):
        lines = list(filter(None, block.splitlines()))
        if block.startswith("$ "):
            commands += [line[2:] for line in lines if line.startswith("$ ")]
            output += [line for line in lines if not line.startswith("$ ")]
        elif not re.match(FINDING, block):
            commands += lines
    return commands, "\n".join(output)


def scaled_down(command):
    """At most four ranks, and the build that is under test in place of a new one."""
    command = command.replace("cmake -S . -B build && cmake --build build -j && ", "")
    return re.sub(r"(?<=mpirun -n )\d+", lambda ranks: str(min(int(ranks[0]), 4)), command)


def write_program(path, command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def lay_out_a_checkout(app):
    Path("examples").symlink_to(ROOT / "examples")
    Path("build").mkdir()
    for name in ("bin", "compat", "cmake_install.cmake"):
        Path("build", name).symlink_to(BUILD / name)
    Path("bin").mkdir()
    write_program(Path("bin/mpirun"), [*LIMIT, *MPIRUN["openmpi"]])
    write_program(Path("app"), app)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_on_a_page_run_and_print_what_it_shows(page):
    app, before = PAGES[page]
    commands, shown = commands_and_output(page)
    assert commands
    lay_out_a_checkout(app)

    # One shell, since a line may set the stage for the next.
    script = "exec 2>&1\n"
    for command in map(scaled_down, before + commands):
        status = 124 if "--hang-timeout" in command else 0
        script += f"{command}\n[ $? = {status} ] || {{ echo {shlex.quote(command)}; exit 1; }}\n"
    home = Path.cwd()
    path = [home / "bin", home / ".local/bin", HETRACE.parent, os.environ["PATH"]]
    env = {"HOME": home, "PATH": ":".join(map(str, path))}
    env["OMPI_MCA_btl"] = "self,vader"  # For an ./app that runs with no mpirun.
    done = run("bash", "-c", script, env=env, status=None)

    assert done.returncode == 0, done.stdout[-3000:]
    assert [line for line in STEADY.findall(shown) if line not in done.stdout] == []
    if page == "docs/advise.md":  # Too many events to compare with babeltrace2's in good time.
        for trace in home.glob("run?"):
            shutil.rmtree(trace)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """The names that GitHub gives to headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert (
        set(ROOT.glob("docs/*.md")) - {target for target, _ in links(ROOT / "README.md")} == set()
    )
