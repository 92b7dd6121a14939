#!/bin/sh
# THAPI's thapi-ctl: switches the tracing of the job that it is run in, and does nothing outside one.
case $#:${1:-} in
1:init | 1:start | 1:stop) ;;
*)
    echo "usage: thapi-ctl init|start|stop" >&2
    exit 2
    ;;
esac
[ -n "${HETRACE_SESSION:-}" ] || exit 0
exec "$(dirname "$(readlink -f "$0")")/hetrace" ctl "$1"
