/* What programs do to their threads, children, descriptors and signals, with calls in between. */
#include "opencl.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void calls(void)
{
    ping(number_argument(2));
}

static void reap(pid_t child)
{
    int status;

    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static void *ping_twice(void *barrier)
{
    ping(1);
    if (barrier)
        pthread_barrier_wait(barrier);
    ping(1);
    return NULL;
}

static void short_threads(void)
{
    for (long i = 0; i < number_argument(2); i++)
        pthread_join(start(ping_twice, NULL), NULL);
}

static void live_threads(void)
{
    pthread_t threads[512];
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, 512);
    for (int i = 0; i < 512; i++)
        threads[i] = start(ping_twice, &barrier);
    for (int i = 0; i < 512; i++)
        pthread_join(threads[i], NULL);
}

static void *ping_and_stay(void *barrier)
{
    ping(5);
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void exit_with_thread_alive(void)
{
    static pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, 2);
    start(ping_and_stay, &barrier);
    pthread_barrier_wait(&barrier);
    ping(2);
}

static atomic_bool stop;
static atomic_long made;

static void *churn(void *unused)
{
    for (; !stop; made += 2)
        pthread_join(start(ping_twice, NULL), NULL);
    return unused;
}

static void forks(void)
{
    pthread_t thread = start(churn, NULL);
    bool clones = !arguments[2];

    ping(1);
    for (int i = 0; i < 30; i++) {
        /* A bare clone runs no fork handler. */
        pid_t child = i % 3 || !clones ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

        if (child == 0) {
            ping(10);
            _exit(0);
        }
        reap(child);
    }
    stop = true;
    pthread_join(thread, NULL);
    CHECK(wait(NULL) == -1);
    printf("%ld\n", made + 301);
}

static void children(void)
{
    char *argv[] = {arguments[0], "calls", "10", NULL};
    char command[4096];
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

    if (child == 0) {
        execv(argv[0], argv);
        _exit(1);
    }
    reap(child);
    ping(1);
    CHECK(posix_spawn(&child, argv[0], NULL, NULL, argv, (char *[]){"ONLY=this", NULL}) == 0);
    reap(child);
    snprintf(command, sizeof command, "'%s' calls 10", argv[0]);
    CHECK(system(command) == 0); /* NOLINT(cert-env33-c) */
    clearenv();
    execl(argv[0], argv[0], "calls", "10", NULL);
}

static void daemonise(void)
{
    ping(1);
    CHECK(daemon(1, 0) == 0);
    if (number_argument(2))
        ping(1);
    while (access("go", F_OK) != 0)
        usleep(5000);
    pthread_join(start(ping_twice, NULL), NULL);
    ping(5);
}

static void upheaval(void)
{
    char text[16] = "";

    ping(1);
    for (int fd = 0; fd < 1024; fd++)
        close(fd);

    int file = open("mine", O_RDWR | O_CREAT, 0600);
    CHECK(file == 0 && chdir("/") == 0 && clearenv() == 0);
    pthread_join(start(ping_twice, NULL), NULL);
    ping(40000);
    CHECK(read(file, text, sizeof text) == 0 && dup(file) == 1 && dup(file) == 2 && dup(file) == 3);
}

static void ping_once(void)
{
    ping(1);
}

static void ping_from_key(void *unused)
{
    (void)unused;
    ping(1);
}

static void *set_key(void *key)
{
    ping(1);
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

static void first_and_last(void)
{
    pthread_key_t key;

    atexit(ping_once);
    pthread_key_create(&key, ping_from_key);
    pthread_join(start(set_key, &key), NULL);
}

static void on_timer(int number)
{
    (void)number;
    clFlush(NULL); /* NOLINT(bugprone-signal-handler) */
    made++;
}

static void timer(void)
{
    struct itimerval often = {{0, 50}, {0, 50}};

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    clFlush(NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    ping(number_argument(2));
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%ld\n", made + 1);
}

static void *ping_until_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    ping(40000);
    made = 1;
    pthread_testcancel();
    return unused;
}

static void cancellation(void)
{
    pthread_join(start(ping_until_cancelled, NULL), NULL);
    CHECK(made == 1);
}

static void die(void)
{
    ping(number_argument(3));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (number_argument(2))
        raise((int)number_argument(2));
    _exit(7);
}

static void wait_for_input(void)
{
    ping(1);
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    ping(number_argument(2));
    puts("done");
}

static void count_signal(int number)
{
    (void)number;
    made++;
}

static void signals(void)
{
    sigaction((int)number_argument(2), &(struct sigaction){.sa_handler = count_signal}, NULL);
    ping(1);
    printf("ready %d%d%d\n", isatty(0), isatty(1), isatty(2));
    fflush(stdout);
    while (!made)
        usleep(1000);
    for (int i = 0; i < 30; i++)
        usleep(10000);
    printf("got %ld\n", (long)made);
}

static void limit(void)
{
    rlim_t most = (rlim_t)number_argument(3);

    ping(number_argument(4));
    setrlimit(strcmp(arguments[2], "files") == 0 ? RLIMIT_NOFILE : RLIMIT_FSIZE,
              &(struct rlimit){most, most});
    ping(number_argument(5));
}

MAIN(SCENARIO(calls), SCENARIO(short_threads), SCENARIO(live_threads),
     SCENARIO(exit_with_thread_alive), SCENARIO(forks), SCENARIO(children), SCENARIO(daemonise),
     SCENARIO(upheaval), SCENARIO(first_and_last), SCENARIO(timer), SCENARIO(cancellation),
     SCENARIO(die), SCENARIO(wait_for_input), SCENARIO(signals), SCENARIO(limit))
