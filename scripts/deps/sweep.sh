# shellcheck shell=bash
# Other people's programs for scripts/sweep, and the runtimes that own signals and stacks.
install_packages golang-go default-jdk-headless rustc nodejs gdb valgrind libclang-rt-19-dev \
    ripgrep fzf libblas-test graphicsmagick gawk git perl
