"""Finished kernels keep their times across _exit, exec and fork."""

from traces import counts

ORDER = 23


def leave(run, api, how):
    run.expect(
        "kernels", counts(run.record(run.native(api, "leave", how)).kernels()), {"tick": 100}
    )


def check_exit(run, api):
    leave(run, api, "_exit")


def check_exec(run, api):
    leave(run, api, "exec")


def check_fork(run, api):
    leave(run, api, "fork")
