#!/bin/sh
# THAPI's launcher, whose options hetrace knows.
[ $# -gt 0 ] || { "$0" --help >&2; exit 125; }
exec "$(dirname "$(readlink -f "$0")")/hetrace" iprof -- "$@"
