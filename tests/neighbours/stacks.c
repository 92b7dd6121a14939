/* Alternate stacks and fibers, used as runtimes use them. */
#include "opencl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static bool has_alternate_stack(void)
{
    stack_t present;

    CHECK(syscall(SYS_sigaltstack, NULL, &present) == 0);
    return !(present.ss_flags & SS_DISABLE);
}

static void tell(int number)
{
    printf("signal %d, alternate stack %d\n", number, has_alternate_stack());
}

static void handle_on_stack(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = tell, .sa_flags = SA_ONSTACK}, NULL);
}

static void before_a_call(void)
{
    tell(0);
    handle_on_stack();
    ping(1);
    raise(SIGUSR1);
}

static void after_a_call(void)
{
    ping(1);
    handle_on_stack();
    raise(SIGUSR1);
}

static void *open_library(void *path)
{
    return dlopen(path, RTLD_NOW);
}

/* Go's runtime starts on another thread, and then meets whatever stack the main thread has. */
static void hosts_go(void)
{
    pthread_t thread;
    void *library;

    ping(1);
    CHECK(pthread_create(&thread, NULL, open_library, arguments[2]) == 0);
    CHECK(pthread_join(thread, &library) == 0 && library);
    for (int round = 0; round < 2; round++) {
        ((void (*)(void))dlsym(library, "run"))();
        handle_on_stack();
    }
}

static char *page;
static ucontext_t scheduler, fiber;

static void switch_away(int number)
{
    (void)number;
    swapcontext(&fiber, &scheduler); /* NOLINT(bugprone-signal-handler) */
}

static void touch(void)
{
    *(volatile char *)page = 1;
}

/* A fiber's fault is handled on its own stack, and the scheduler resumes it inside the handler. */
static void fiber_faults(void)
{
    static char stack[32 << 10];

    ping(1);
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, switch_away);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, touch, 0);
    swapcontext(&scheduler, &fiber);
    mprotect(page, 1, PROT_READ | PROT_WRITE);
    swapcontext(&scheduler, &fiber);
    printf("%d\n", *page);
}

MAIN(SCENARIO(before_a_call), SCENARIO(after_a_call), SCENARIO(hosts_go), SCENARIO(fiber_faults))
