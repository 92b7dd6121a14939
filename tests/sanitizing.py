"""Running the suite in a build with sanitizers: their options, and the tests that cannot run."""

import re
from fnmatch import fnmatchcase

from harness import BUILD, run

CACHE = (BUILD / "CMakeCache.txt").read_text()
SANITIZERS = re.search(r"(?m)^HETRACE_SANITIZE:\w+=(.*)", CACHE)[1]

# Signals and core files are the traced program's. The fuzzer looks for leaks.
HANDS_OFF = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:disable_coredump=0"
OPTIONS = (
    {
        "ASAN_OPTIONS": f"{HANDS_OFF}:verify_asan_link_order=0:detect_leaks=0",
        "UBSAN_OPTIONS": f"{HANDS_OFF}:print_stacktrace=1",
        "TSAN_OPTIONS": f"{HANDS_OFF}:ignore_noninstrumented_modules=1:die_after_fork=0"
        ":atexit_sleep_ms=0",
    }
    if SANITIZERS
    else {}
)

# LTTng's library is preloaded too, and AddressSanitizer cannot start behind it.
PRELOADED = ["lttng::", "own_files::force_leaves_nothing*lttng"]

# Why each is left out, and its tests.
LEFT_OUT = {
    "its program is built with a sanitizer of its own": [
        "buffer::sixteen_threads_lose_nothing_or_an_exact_count[[]producers_tsan",
        "crash::address_sanitizer_still_reports",
        "interception::a_program_built_with_addresssanitizer",
    ],
    "the runtime sets errno before main, and frames outgrow the smallest signal stack": [
        f"crash::a_program_sees_and_gets_the_actions_that_it_would_untraced[[]{name}"
        for name in [
            "many",
            "other_signal_on_stack",
            "own_stack",
            "chains",
            "vforks",
            "aborts_past_handler",
        ]
    ],
    "it measures memory, which sanitizers multiply": [
        "telemetry::cpu_and_memory_cover_ended",
        "validate_rules::memory_does_not_follow",
    ],
    "its program, linked with our code, crashes on purpose": ["sample::a_crashed_thread_unwinds"],
    "it counts instructions under valgrind": ["growth::"],
    "checked wrappers make no call by a jump, and leave red zones behind when they are unwound": [
        "unwinding::",
        "lttng::every_analysis_says_the_same_either_way[[]unwound",
    ],
    "MPICH 5 reads past a buffer of its own as it starts": ["mpi_current::a_shared_tally_can_use"],
    "it runs valgrind on the library": ["small_stacks::valgrind"],
    "it installs the build for others to use": ["install::"],
    "it checks what the libraries need or export": [
        "interception::the_library_needs_libc_alone",
        "frozen::each_installed_library_exports",
    ],
    "the runtime aborts on an exception from a C++ library that a C program loads": [
        "transparency::any_function_may_come_first*hsa",
    ],
    # A threaded program that forks, and starts a thread in the child, stalls the same way alone.
    "gcc 12's runtime forks with its allocator locked, and LTTng's threads in the child need it": [
        "lttng::exit_handlers_cancellation_and_forks_lose_nothing[[]forks",
    ],
}

# ThreadSanitizer must be in a program from its start, so it sees only programs of ours. Two kinds
# never finish under it, with or without hetrace:
# - A child of a bare clone inherits the runtime's lock on its list of threads, which only fork lets
#   go of, and waits for that lock in _exit.
# - After main calls pthread_exit, the runtime's own thread keeps the process alive. If that thread
#   is stopped, exit handlers run on a thread whose state the runtime has freed, and crash.
CONCURRENT = [
    "buffer::sixteen_threads",
    "buffer::a_forked_child",
    "buffer::the_service_does_not_hang*fork",
    "buffer::no_callback_follows",
    "forks::",
    "hsa::threads_with_queues",
    "opencl::device_work_follows",
    "opencl::callbacks_into_the_api",
    "scale::many_streams",
    "transparency::nothing_that_the_program_does*cancellation",
    "transparency::nothing_that_the_program_does*exit_with_thread_alive",
    "ze::*threads",
]


def matches(test, patterns):
    return any(
        fnmatchcase(f"{test.path.stem[5:]}::{test.name[5:]}", f"{each}*") for each in patterns
    )


def is_wanted(test):
    if SANITIZERS == "thread" and not matches(test, CONCURRENT):
        return False
    return not (SANITIZERS and any(matches(test, tests) for tests in LEFT_OUT.values()))


def variables(test, folder):
    """They send every process's reports to `folder`, where no test can overlook them."""
    found = {name: f"{value}:log_path={folder}/{name[:-8]}" for name, value in OPTIONS.items()}
    if "address" in SANITIZERS and matches(test, PRELOADED):
        found["LD_PRELOAD"] = run("gcc", "-print-file-name=libasan.so").stdout.strip()
    return found
