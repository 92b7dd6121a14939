# shellcheck shell=bash
install_packages strace
