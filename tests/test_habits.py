"""What a command-line tool is expected to do: help, hints, completion, colour and progress."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import BIN, BUILD, HETRACE, hetrace, record, run, start

LIFECYCLE = BIN / "lifecycle"
SHARE = BUILD / "share"
ERASE = "\r\x1b[K"


def commands():
    listing = hetrace("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options(command):
    """Each option, and what its value is called."""
    text = hetrace(command, "--help").stdout
    return dict(re.findall(r"^  (?:-\w,|   ) (--[\w-]+) ?(\S*)", text, re.MULTILINE))


def read_to_the_end(terminal):
    text = b""
    try:
        while select.select([terminal], [], [], 120)[0] and (more := os.read(terminal, 4096)):
            text += more
    except OSError:  # how a terminal says that its other side has closed
        pass
    os.close(terminal)
    return text.decode().replace("\r\n", "\n")


def on_terminal(*arguments, streams=("stdout", "stderr"), meanwhile=lambda: None, **env):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "NO_COLOR": "", **env}
    with start(HETRACE, *arguments, env=env, **dict.fromkeys(streams, theirs)):
        os.close(theirs)
        meanwhile()
        return read_to_the_end(ours)


def test_every_command_has_help_with_an_example_that_uses_its_own_options():
    assert {"record", "tally", "print", "repair", "doctor"} <= set(commands())
    for command in commands():
        text = hetrace(command, "--help").stdout
        assert text.startswith(f"Usage: hetrace {command}")
        assert text == hetrace("help", command).stdout
        assert max(map(len, text.splitlines())) <= 80
        example = shlex.split(text.split("Example:\n")[1].split(" -- ")[0])
        assert example[:2] == ["hetrace", command]
        assert {word for word in example if word.startswith("--")} <= set(options(command))
    assert hetrace(status=2).stderr == hetrace("help").stdout == hetrace("-h").stdout
    assert re.fullmatch(r"hetrace \d+\.\d+\.\d+\n", hetrace("--version").stdout)


def test_every_choice_that_help_offers_is_taken():
    offered = 0
    for command in commands():
        rest = ["--", "true"] if command == "record" else ["missing"]
        for option, value in options(command).items():
            for choice in value.split("|") * value[:1].islower():
                complaint = hetrace(command, option, choice, *rest, status=None).stderr
                assert f"'{choice}'" not in complaint
                offered += 1
    assert offered > 20


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ("taly run1", "tally"),
        ("Record", "record"),
        ("val run1", "validate"),
        ("hlep", "help"),
        ("help pirnt", "print"),
        ("--verison", "--version"),
        ("--ouput=run1 -- true", "--output"),
        ("record --no_device -- true", "--no-device"),
        ("record --timeout 5 -- true", "--hang-timeout"),
        ("tally run1 -format json", "--format"),
        ("tally run1 --format jsno", "json"),
        ("tally run1 --by threads", "thread"),
        ("print run1 --format json", "jsonl"),
        ("--mode ful -- true", "full"),
        ("--api mpi,opnecl -- true", "opencl"),
        ("--transport ltng -- true", "lttng"),
        ("-o trace --dump source -- true", "sources"),
        ("ctl strat run1", "start"),
        ("completion zhs", "zsh"),
        ("./tally", None),
        ("python", None),
        ("tally run1 --colour", None),
        ("tally run1 --format xml", None),
        ("tally run1 --" + "x" * 300, None),
    ],
)
def test_a_slip_gets_the_nearest_word_and_a_stranger_gets_none(arguments, meant):
    done = hetrace(*arguments.split(), status=125 if " -- " in arguments else 2)
    assert re.findall(r"did you mean '(.*?)'\?", done.stderr) == [meant] * bool(meant)


def test_the_manual_page_formats_cleanly_and_has_all_that_help_has():
    done = run("man", "--warnings=w", "-l", SHARE / "hetrace.1", env={"MANWIDTH": 200})
    assert done.stderr == ""
    for command in commands():
        usage, *_, example = hetrace(command, "--help").stdout.splitlines()
        assert usage.removeprefix("Usage: ") in done.stdout and example.strip() in done.stdout
        for option, value in options(command).items():
            assert f"{option} {value}".strip() in done.stdout


# What is typed before a tab, and the line that comes of it.
COMPLETIONS = {
    "tal": "tally",
    "help vali": "help validate",
    "--no-d": "--no-device",
    "--force --api opencl,hs": "--force --api opencl,hsa",
    "record --mode mi": "record --mode minimal",
    "record --outp": "record --output",
    "record -o ru": "record -o run1",
    "tally ru": "tally run",
    "tally run1 --fo": "tally run1 --format",
    "tally run1 --format j": "tally run1 --format json",
    "print run1 --format=j": "print run1 --format=jsonl",
    "tally run1 --top ru": "tally run1 --top ru",
    "validate run1 --suppressions kn": "validate run1 --suppressions known.txt",
    "ctl stat": "ctl status",
    "ctl stop kn": "ctl stop known.txt",
    "diff run1 kn": "diff run1 known.txt",
    "completion z": "completion zsh",
    "record -o run1 -- babeltrac": "record -o run1 -- babeltrace2",
    "-- cat kn": "-- cat known.txt",
}
BASH = ["bash", "--norc", "-i"]
ZSH = ["zsh", "-f", "-i"]
COMPINIT = "autoload compinit; compinit -u -D"


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        (BASH, "source <(hetrace completion bash)"),
        (BASH, f"source /usr/share/bash-completion/bash_completion; source {SHARE}/hetrace"),
        (ZSH, f"fpath+=({SHARE}); {COMPINIT}"),
        (ZSH, f"{COMPINIT}; source <(hetrace completion zsh)"),
    ],
    ids=["bash", "bash-completion", "zsh", "zsh-sourced"],
)
def test_a_tab_completes_in_a_real_shell(shell, setup):
    Path("run1").mkdir()
    Path("run.rpd").touch()
    Path("known.txt").touch()
    ours, theirs = pty.openpty()
    env = {"PATH": f"{HETRACE.parent}:/usr/bin:/bin", "TERM": "xterm", "HOME": Path.cwd()}
    lines = [setup, 'hetrace() { echo "$*" >> lines; }', *(f"hetrace {c}\t" for c in COMPLETIONS)]
    with start("setsid", "-c", *shell, env=env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        os.write(ours, "\n".join([*lines, "exit\n"]).encode())
        read_to_the_end(ours)
    completed = [line.rstrip("/=,") for line in Path("lines").read_text().splitlines()]
    assert completed == list(COMPLETIONS.values())


def test_fish_offers_the_same():
    Path("run1").mkdir()
    Path("run.rpd").touch()
    Path("known.txt").touch()
    script = """source $argv[1]
        for line in $argv[2..]; echo (complete -C $line | string split -f1 \\t); end"""
    lines = (f"hetrace {typed}" for typed in COMPLETIONS)
    env = {"HOME": Path.cwd(), "PATH": "/usr/bin:/bin"}
    done = run("fish", "--no-config", "-c", script, SHARE / "hetrace.fish", *lines, env=env)
    offers = done.stdout.splitlines()
    assert done.stderr == "" and len(offers) == len(COMPLETIONS)
    for (typed, line), offer in zip(COMPLETIONS.items(), offers):
        word = typed.split()[-1]
        matching = [each for each in offer.split() if each.startswith(word)] or [word]
        shared = os.path.commonprefix(matching)  # noqa: RUF071
        assert shared.rstrip("/") == line.split()[-1], typed


@pytest.mark.parametrize("arguments", ["--help", "tally trace", "diff trace trace"])
def test_colour_is_for_a_terminal_and_changes_nothing_else(arguments):
    record(LIFECYCLE, "calls", 3)
    plain = hetrace(*arguments.split(), env={"TERM": "xterm"}).stdout
    coloured = on_terminal(*arguments.split(), streams=["stdout"])
    assert "\x1b" not in plain and coloured != plain
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain
    assert on_terminal(*arguments.split(), streams=["stdout"], NO_COLOR=1) == plain
    assert on_terminal(*arguments.split(), streams=["stdout"], TERM="dumb") == plain


def test_long_work_shows_progress_on_a_terminal_and_leaves_no_trace_of_it():
    def dawdle():
        with open("slow", "w"):
            time.sleep(1.05)

    record(LIFECYCLE, "calls", 3)
    os.mkfifo("slow")
    slowly = ["validate", "trace", "--suppressions", "slow"]
    result = hetrace("validate", "trace").stdout
    shown = on_terminal(*slowly, meanwhile=dawdle, NO_COLOR=1).split(ERASE)
    assert re.fullmatch(r"hetrace: read \d+% of [\d.]+ \w+", shown[1])
    assert (shown[0], shown[-1]) == ("", result)
    assert on_terminal(*slowly, meanwhile=dawdle, TERM="dumb") == result

    with start(HETRACE, *slowly, env={"TERM": "xterm"}) as process:
        dawdle()
        assert process.communicate() == (result, "")


def test_short_work_shows_no_progress():
    record(LIFECYCLE, "calls", 3)
    # On a busy machine even this can take long, so any of a few tries will do.
    assert any(on_terminal("tally", "trace", streams=["stderr"]) == "" for _ in range(5))


def test_a_closed_pipe_leaves_each_command_silent_and_tidy_and_its_status_the_same():
    record(LIFECYCLE, "calls", 2000)
    hetrace("export", "trace", "-o", "trace.rpd")
    reader, writer = os.pipe()
    os.close(reader)
    lines = [
        *(f"{command} --help" for command in commands()),
        *(f"{command} trace" for command in commands() if command != "completion"),
        *("--help", "--version", "doctor", "rules", "manual", "completion zsh", "ctl status trace"),
        *("diff trace trace", "flame trace -o -", "print trace.rpd", "iprof -- -t -r trace"),
    ]
    for line in lines:
        usual = hetrace(*line.split(), status=None)
        with start(HETRACE, *line.split(), stdout=writer, stdin=subprocess.DEVNULL) as process:
            assert (process.stderr.read(), process.wait()) == (usual.stderr, usual.returncode), line
    os.close(writer)
    shutil.rmtree("trace")
