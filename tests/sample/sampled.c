/* Programs whose stacks are known. Numbers are milliseconds. */
#include "scenario.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static volatile long sink;

static double cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

FRAME void burn(long ms)
{
    for (double end = cpu_ms() + (double)ms; cpu_ms() < end;) {
        for (int i = 0; i < 20000; i++)
            sink += i;
    }
}

FRAME void doze(long ms)
{
    CHECK(poll(NULL, 0, (int)ms) == 0);
}

FRAME void three_quarters(long ms)
{
    burn(3 * ms);
    sink += 3;
}

FRAME void one_quarter(long ms)
{
    burn(ms);
    sink += 1;
}

static void split(void)
{
    for (int round = 0; round < 2; round++) {
        three_quarters(number_argument(2) / 8);
        one_quarter(number_argument(2) / 8);
    }
}

FRAME void *sleeper(void *unused)
{
    pthread_setname_np(pthread_self(), "the;sleeper");
    doze(number_argument(2));
    return unused;
}

static void threads(void)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, sleeper, NULL) == 0);
    burn(number_argument(2));
    pthread_join(thread, NULL);
}

FRAME void *survivor(void *unused)
{
    burn(200);
    return unused;
}

static void main_ends_first(void)
{
    pthread_t thread;

    doze(number_argument(2));
    CHECK(pthread_create(&thread, NULL, survivor, NULL) == 0);
    pthread_exit(NULL);
}

FRAME void both(void)
{
    burn(number_argument(2));
    doze(number_argument(2));
}

FRAME void with_alloca(void)
{
    volatile char *room = alloca((size_t)number_argument(2) * 100);

    room[0] = 1;
    both();
    sink += room[0];
}

FRAME void realigned(void)
{
    volatile _Alignas(64) char room[50000];

    room[0] = 1;
    with_alloca();
    sink += room[0];
}

FRAME void recurse(int depth)
{
    volatile char room[200];

    room[0] = 1;
    if (depth)
        recurse(depth - 1);
    else
        realigned();
    sink += room[0];
}

FRAME void handler(int signal)
{
    recurse(99);
    sink += signal;
}

static void awkward(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
}

FRAME void forked(void)
{
    burn(number_argument(2));
    execl(arguments[3], arguments[3], "split", arguments[2], (char *)NULL);
}

static void family(void)
{
    if (fork() == 0)
        forked();
    wait(NULL);
}

/* A signal or a stop would make these fail, even with no handler. */
static void fragile(void)
{
    struct epoll_event event;
    int poller = epoll_create1(0);
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (long i = 0; i < number_argument(2); i++) {
        CHECK(epoll_wait(poller, &event, 1, 1) == 0);
        CHECK(sigtimedwait(&all, NULL, &(struct timespec){0, 100000}) < 0 && errno == EAGAIN);
        burn(1);
    }
    puts("undisturbed");
}

FRAME void in_kernel(void)
{
    static char buffer[1 << 22];
    int fd = open("/dev/zero", O_RDONLY);

    while (cpu_ms() < (double)number_argument(2))
        CHECK(read(fd, buffer, sizeof buffer) == sizeof buffer);
}

FRAME void *spinner(void *unused)
{
    for (;;)
        burn(1000);
    return unused;
}

/* Goes on until its input ends. */
static void linger(void)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, spinner, NULL) == 0);
    puts("ready");
    fflush(stdout);
    CHECK(getchar() == EOF);
    puts("done");
}

MAIN(SCENARIO(split), SCENARIO(threads), SCENARIO(awkward), SCENARIO(family), SCENARIO(fragile),
     SCENARIO(in_kernel), SCENARIO(linger), SCENARIO(main_ends_first))
