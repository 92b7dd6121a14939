# shellcheck shell=bash
install_packages sqlite3
