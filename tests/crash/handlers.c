/* Prints all that a program can see of its signals' actions, which tracing must not change. */
#include "faults.h"
#include "scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Without this flag, AArch64 leaves `sa_restorer` unset. */
#define RESTORER 0x04000000

static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
static struct sigaction previous;
static void *page;

/* NOLINTBEGIN(bugprone-signal-handler): each signal comes at a known point */
static void show(int number);

static void plain(int number)
{
    void *frames[32];
    stack_t stack;
    sigset_t mask;

    sigaltstack(NULL, &stack);
    sigprocmask(0, NULL, &mask);
    printf("got %d, errno %d, %d frames, stack flags %d, blocked %d%d\n", number, errno,
           backtrace(frames, 32), stack.ss_flags, sigismember(&mask, number),
           sigismember(&mask, SIGUSR2));
    show(number);
}

static void unprotect(int number, siginfo_t *info, void *context)
{
    const ucontext_t *machine = context;

    printf("code %d, address %d, usr2 %d\n", info->si_code, info->si_addr == page,
           sigismember(&machine->uc_sigmask, SIGUSR2));
    plain(number);
    mprotect(page, 4096, PROT_WRITE);
}

static const char *name_of(sighandler_t handler)
{
    return handler == SIG_DFL                     ? "default"
           : handler == SIG_IGN                   ? "ignore"
           : handler == SIG_HOLD                  ? "hold"
           : handler == SIG_ERR                   ? "error"
           : handler == plain                     ? "plain"
           : (void *)handler == (void *)unprotect ? "unprotect"
                                                  : "another";
}

static void show(int number)
{
    struct sigaction action;

    CHECK(sigaction(number, NULL, &action) == 0);
    printf("%d: %s, flags %x, usr2 %d, restorer %d\n", number, name_of(action.sa_handler),
           (unsigned)action.sa_flags, sigismember(&action.sa_mask, SIGUSR2),
           action.sa_flags & RESTORER && action.sa_restorer);
    fflush(stdout);
}

/* NOLINTEND(bugprone-signal-handler) */

static void queries(void)
{
    stack_t stack;
    sigset_t mask;

    sigprocmask(0, NULL, &mask);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        show(fatal[i]);
        printf("blocked %d\n", sigismember(&mask, fatal[i]));
    }
    sigaltstack(NULL, &stack);
    printf("stack %p %zu %d\n", stack.ss_sp, stack.ss_size, stack.ss_flags);
}

static void setters(void)
{
    sighandler_t (*const functions[])(int, sighandler_t) = {signal, sysv_signal, ssignal, sigset};
    const sighandler_t handlers[] = {plain, SIG_IGN, SIG_DFL, plain, SIG_ERR, SIG_DFL};

    for (size_t n = 0; n < sizeof fatal / sizeof *fatal; n++) {
        for (size_t f = 0; f < sizeof functions / sizeof *functions; f++) {
            for (size_t h = 0; h < sizeof handlers / sizeof *handlers; h++) {
                errno = 0;
                puts(name_of(functions[f](fatal[n], handlers[h])));
                if (handlers[h] == plain)
                    raise(fatal[n]);
                siginterrupt(fatal[n], (int)h % 2);
                show(fatal[n]);
            }
        }
    }
    printf("%d %d\n", sigaction(0, &previous, NULL), sigaction(SIGKILL, &previous, NULL));
}

static void flags(void)
{
    const int choices[] = {SA_RESETHAND, SA_NODEFER, SA_ONSTACK, SA_RESTART};

    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int set = 0; set < 32; set++) {
        struct sigaction action = {.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO};

        for (int i = 0; i < 4; i++)
            action.sa_flags |= set >> i & 1 ? choices[i] : 0;
        if (set & 16)
            sigaddset(&action.sa_mask, SIGUSR2);
        CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
        mprotect(page, 4096, PROT_NONE);
        errno = set;
        poke(page);
        printf("errno %d\n", errno);
        action.sa_handler = SIG_DFL;
        CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
        show(SIGSEGV);
    }
}

/* More than there are entries to stand for. */
static void many(void)
{
    for (uintptr_t i = 2; i < 200; i++)
        printf("%p\n", (void *)signal(SIGBUS, (sighandler_t)i));
    signal(SIGBUS, plain);
    raise(SIGBUS);
}

static void other_signal_on_stack(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = plain, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

/* As small as a real one, with nothing below it. */
static void own_stack(void)
{
    size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 1024;
    char *memory = mmap(NULL, 4096 + size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    mprotect(memory, 4096, PROT_NONE);
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory + 4096, .ss_size = size}, NULL) == 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = _exit, .sa_flags = SA_ONSTACK}, NULL);
    poke(nowhere);
}

static void restore(int number)
{
    plain(number);
    sigaction(number, &previous, NULL);
}

static void chains(void)
{
    signal(SIGSEGV, plain);
    sysv_signal(SIGSEGV, plain);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = restore}, &previous);
    poke(nowhere);
}

static void call_previous(int number, siginfo_t *info, void *context)
{
    if (previous.sa_flags & SA_SIGINFO)
        previous.sa_sigaction(number, info, context);
    else
        signal(number, SIG_DFL);
}

/* As UCX does, and a library loaded with RTLD_DEEPBIND. */
static void behind_our_back(void)
{
    __typeof__(&sigaction) real = dlsym(dlopen("libc.so.6", RTLD_NOW), "sigaction");

    real(SIGSEGV, &(struct sigaction){.sa_sigaction = call_previous, .sa_flags = SA_SIGINFO},
         &previous);
    poke(nowhere);
}

static void vforks(void)
{
    signal(SIGSEGV, plain);
    if (vfork() == 0) {           /* NOLINT */
        signal(SIGSEGV, SIG_DFL); /* NOLINT */
        poke(nowhere);            /* NOLINT */
        _exit(0);
    }
    wait(NULL);
    raise(SIGSEGV);
}

static void executes(void)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, SIGFPE);
    sigprocmask(SIG_BLOCK, &one, NULL);
    raise(SIGFPE);
    signal(SIGBUS, SIG_IGN);
    raise(SIGBUS);
    signal(SIGILL, plain);
    execl(arguments[0], arguments[0], "queries", NULL);
}

/* The access must fault again, though the note of it needs memory. */
static void freed_again(void)
{
    size_t size = 4 << 20;
    char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    sysv_signal(SIGSEGV, (sighandler_t)(void (*)(void))getpid);
    munmap(memory, size);
    poke((int *)(memory + size - 4096 * (size_t)number_argument(2)));
}

static void aborts_past_handler(void)
{
    signal(SIGABRT, plain);
    abort();
}

static void suspended(void)
{
    sigset_t mask;

    sigfillset(&mask);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    kill(getpid(), SIGBUS);
    sigemptyset(&mask);
    sigsuspend(&mask);
    puts("survived");
}

MAIN(SCENARIO(queries), SCENARIO(setters), SCENARIO(flags), SCENARIO(many),
     SCENARIO(other_signal_on_stack), SCENARIO(own_stack), SCENARIO(chains),
     SCENARIO(behind_our_back), SCENARIO(vforks), SCENARIO(executes), SCENARIO(aborts_past_handler),
     SCENARIO(suspended), SCENARIO(freed_again))
