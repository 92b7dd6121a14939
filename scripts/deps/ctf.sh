# shellcheck shell=bash
# For the example that reads a trace from Python.
install_packages python3-bt2
