/* ROCTx's pause of one thread. By roctx.h a thread's id pauses that thread, and 0 pauses all. */
#include "../gpu/small_libraries.h"
#include "opencl.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_barrier_t turn;
static uint64_t other;

static void *ping_in_turns(void *unused)
{
    other = (uint64_t)syscall(SYS_gettid);
    for (long times = 100; times <= 10000; times *= 10) {
        pthread_barrier_wait(&turn);
        ping(times);
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
    }
    return unused;
}

static void take_turn(long times)
{
    pthread_barrier_wait(&turn);
    ping(times);
    pthread_barrier_wait(&turn);
}

static void another(void)
{
    pthread_t thread;

    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, ping_in_turns, NULL);
    take_turn(1);
    roctxProfilerPause(other);
    pthread_barrier_wait(&turn);
    take_turn(2);
    roctxProfilerResume(number_argument(2) ? other : 0);
    pthread_barrier_wait(&turn);
    take_turn(4);
    pthread_barrier_wait(&turn);
    pthread_join(thread, NULL);
}

static void itself(void)
{
    uint64_t self = (uint64_t)syscall(SYS_gettid);

    roctxRangePushA("around");
    ping(1);
    roctxProfilerPause(self);
    ping(10);
    roctxMarkA("while paused");
    usleep(50000);
    roctxProfilerResume(self);
    ping(2);
    roctxRangePop();
}

MAIN(SCENARIO(another), SCENARIO(itself))
