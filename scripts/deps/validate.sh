# shellcheck shell=bash
# Real programs in which validate must find no error.
install_packages ffmpeg hashcat

# To count instructions.
install_packages valgrind
