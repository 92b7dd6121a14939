# shellcheck shell=bash
install_packages libsqlite3-dev
