/* One process that fails, in many ways. */
#include "faults.h"
#include "opencl.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGE ((size_t)64 << 20)

static sigjmp_buf recovery;
static volatile int sink;

static void segv(void)
{
    ping(number_argument(2));
    poke(nowhere); /* here: segv */
    sink++;
}

static void aborts(void)
{
    ping(1);
    abort(); /* here: aborts */
}

static void traps(void)
{
    __builtin_trap(); /* here: traps */
}

static void truncated(void)
{
    poke(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0));
}

static void read_only(void)
{
    poke(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void null_call(void)
{
    static void (*volatile function)(void);

    function(); /* here: null_call */ /* NOLINT */
    sink++;
}

static int descend(const volatile char *outer) /* NOLINT(misc-no-recursion) */
{
    volatile char room[200] = {*outer};

    return sink ? 0 : descend(room) + room[1]; /* here: descend */
}

static void overflow(void)
{
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}) == 0);
    ping(1); /* from then on, the main thread has a stack for the handler */
    sink = descend("");
}

static void *poke_together(void *barrier)
{
    pthread_barrier_wait(barrier);
    poke(nowhere);
    return NULL;
}

static void threads(void)
{
    pthread_barrier_t barrier;
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 8);
    for (int i = 0; i < 8; i++)
        CHECK(pthread_create(&thread, NULL, poke_together, &barrier) == 0);
    pthread_join(thread, NULL);
}

static void child(void)
{
    ping(1);
    if (fork() == 0)
        _exit(1);
    wait(NULL);
    if (fork() == 0)
        poke(nowhere);
    wait(NULL);
}

static void secret(void)
{
    volatile char text[64];

    for (size_t i = 0; i < sizeof text; i++)
        text[i] = arguments[2][i % 8];
    poke(nowhere);
    sink = (unsigned char)text[0];
}

static void freed(void)
{
    struct setup cl = set_up();
    int *memory = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, LARGE, 0); /* here: allocated */

    clSVMFree(cl.context, memory); /* here: freed */
    ping(number_argument(2));
    poke(memory + 100);
}

static void overrun(void)
{
    struct setup cl = set_up();
    char *past = (char *)clSVMAlloc(cl.context, CL_MEM_READ_WRITE, LARGE, 0) + LARGE + 8;

    ping(number_argument(2));
    CHECK(mprotect(past - (uintptr_t)past % 4096, 4096, PROT_NONE) == 0);
    poke((int *)past);
}

static void kernel(void)
{
    struct setup cl = set_up();
    cl_kernel wild = build(cl.context, "kernel void wild(global int *p) { p[4] = 1; }", "wild");
    cl_event go = clCreateUserEvent(cl.context, NULL);

    OK(clSetKernelArg(wild, 0, sizeof(cl_mem), NULL));
    OK(clEnqueueTask(cl.queue, wild, 1, &go, NULL)); /* here: launch */
    OK(clSetUserEventStatus(go, CL_COMPLETE));
    clFinish(cl.queue);
}

static void poke_back(cl_event event, cl_int status, void *address)
{
    (void)event;
    (void)status;
    poke(address);
}

static void callback(void)
{
    cl_event event = clCreateUserEvent(set_up().context, NULL);

    OK(clSetEventCallback(event, CL_COMPLETE, poke_back, nowhere));
    clSetUserEventStatus(event, CL_COMPLETE); /* here: callback */
    sink++;
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

/* Then it ends as the next argument says. */
static void recovers(void)
{
    signal(SIGSEGV, recover);
    ping(1);
    for (volatile long i = number_argument(2); i > 0; i--) {
        if (!sigsetjmp(recovery, 1))
            poke(nowhere);
    }
    if (strcmp(arguments[3], "abort") == 0)
        abort(); /* here: recovers */
    if (strcmp(arguments[3], "kill") == 0)
        raise(SIGKILL);
    _exit((int)number_argument(3));
}

static void give_up(int number)
{
    _exit(number);
}

static void handler_exits(void)
{
    ping(1);
    signal(SIGSEGV, give_up);
    poke(nowhere);
}

static void kill_self(cl_event event, cl_int status, void *unused)
{
    (void)event;
    (void)status;
    (void)unused;
    raise(SIGKILL);
}

static void killed(void)
{
    cl_event event = clCreateUserEvent(set_up().context, NULL);

    OK(clSetEventCallback(event, CL_COMPLETE, kill_self, NULL));
    clSetUserEventStatus(event, CL_COMPLETE); /* here: killed */
}

static void no_descriptors(void)
{
    ping(1);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    poke(nowhere);
}

static void exits(void)
{
    exit(3); /* here: exits */
}

MAIN(SCENARIO(exits), SCENARIO(segv), SCENARIO(aborts), SCENARIO(traps), SCENARIO(truncated),
     SCENARIO(read_only), SCENARIO(null_call), SCENARIO(overflow), SCENARIO(threads),
     SCENARIO(child), SCENARIO(secret), SCENARIO(freed), SCENARIO(overrun), SCENARIO(kernel),
     SCENARIO(callback), SCENARIO(recovers), SCENARIO(handler_exits), SCENARIO(killed),
     SCENARIO(no_descriptors))
