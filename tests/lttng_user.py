"""LTTng as an ordinary user has it. Root's daemon is the whole machine's, so tests shed that."""

import os
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, run, start, wait_until

AS_USER = ["unshare", "--map-user=54321", "--map-group=54321"] * (os.getuid() == 0)

# A user's daemon that starts beside root's connects to it, and once that has gone ends no session.
HIDDEN_ROOT = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /var/run && exec "$@"', "sh"]
PLUGINS = BUILD / "lib/babeltrace2/plugins"


def lttng(*words, **options):
    return run(*AS_USER, "lttng", "--no-sessiond", *words, **options)


@contextmanager
def users_session(rules, channel=(), contexts=("vpid", "vtid")):
    """A daemon in LTTNG_HOME, recording to ./mine. Yields once it has started."""
    daemon = start(*AS_USER, "lttng-sessiond", "--no-kernel", stdout=None, stderr=None)
    try:
        wait_until(lambda: lttng("list", status=None).returncode == 0)
        lttng("create", "mine", "--output", Path("mine").absolute())
        lttng("enable-channel", "-u", *channel, "only")
        if contexts:
            lttng("add-context", "-u", *(f"--type={name}" for name in contexts))
        for rule in rules:
            lttng("enable-event", "-u", "-c", "only", *rule)
        lttng("start")
        yield
        lttng("destroy")
    finally:
        daemon.terminate()
        try:
            daemon.wait(timeout=30)
        finally:
            daemon.kill()


def sink(path, name, parameters="", **options):
    component = ["-c", f"sink.hetrace.{name}", *["-p", parameters] * bool(parameters)]
    return run("babeltrace2", "--plugin-path", PLUGINS, path, *component, **options)
