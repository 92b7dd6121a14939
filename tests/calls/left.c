/*
 * Calls that are left by longjmp or by the end of their thread, and some that only seem to be. PoCL
 * calls the callback of an event that is complete from inside clSetEventCallback.
 */
#include "opencl.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_SIZE (128 << 10)

static struct setup cl;
static jmp_buf back;
static sigjmp_buf back_with_mask;

static void CL_CALLBACK call_back(cl_event event, cl_int status, void *action)
{
    (void)event, (void)status;
    ((void (*)(void))action)();
}

static void inside_a_call(void (*action)(void))
{
    cl_event event = clCreateUserEvent(cl.context, NULL);

    OK(clSetUserEventStatus(event, CL_COMPLETE));
    OK(clSetEventCallback(event, CL_COMPLETE, call_back, (void *)action));
}

/* Shows in the trace where the program has got to. */
static void mark(void)
{
    clFlush(NULL);
}

static void jump(void)
{
    longjmp(back, 1);
}

static void jump_plainly(void)
{
    _longjmp(back, 1);
}

static void jump_from_a_second_call(void)
{
    inside_a_call(jump_plainly);
}

static void catch_a_jump(void)
{
    if (!setjmp(back))
        inside_a_call(jump);
    mark();
}

static void jumps(void)
{
    cl = set_up();
    catch_a_jump();
    if (!setjmp(back))
        inside_a_call(jump_from_a_second_call);
    mark();
    inside_a_call(catch_a_jump);
}

static void jump_with_mask(void)
{
    siglongjmp(back_with_mask, 1);
}

static void call_and_jump(int number)
{
    (void)number;
    inside_a_call(jump_with_mask);
}

static void raise_signal(void)
{
    raise(SIGUSR1);
}

static void from_a_handler(void)
{
    _Alignas(16) char stack[STACK_SIZE];

    cl = set_up();
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = call_and_jump, .sa_flags = SA_ONSTACK},
              NULL);
    if (!sigsetjmp(back_with_mask, 1))
        inside_a_call(raise_signal);
    mark();
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

static void time_out(int number)
{
    (void)number;
    jump_with_mask();
}

/* The handler jumps out of any instruction of the tracer's. */
static void timeouts(void)
{
    static volatile int count;

    ping(1);
    signal(SIGALRM, time_out);
    sigsetjmp(back_with_mask, 1);
    if (count++ < 300) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 10 + count % 20}, NULL);
        for (int i = 0; i < 100; i++)
            clSetKernelArg(NULL, 0, sizeof i, &i);
        for (;;)
            pause();
    }
    mark();
}

static void end_thread(void)
{
    pthread_exit(NULL);
}

static void be_cancelled(void)
{
    pthread_cancel(pthread_self());
    pause();
}

static void clean_up(void *unused)
{
    (void)unused;
    mark();
}

static void *thread_main(void *action)
{
    pthread_cleanup_push(clean_up, NULL);
    inside_a_call((void (*)(void))action);
    pthread_cleanup_pop(0);
    return NULL;
}

static void threads(void)
{
    pthread_t thread;

    cl = set_up();
    CHECK(!pthread_create(&thread, NULL, thread_main, end_thread) && !pthread_join(thread, NULL));
    CHECK(!pthread_create(&thread, NULL, thread_main, be_cancelled) && !pthread_join(thread, NULL));
}

static ucontext_t scheduler, contexts[2];
static jmp_buf resume_fiber, resume_scheduler;

static void make_fiber(int index, void (*body)(void), void *stack)
{
    CHECK(getcontext(&contexts[index]) == 0);
    contexts[index].uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    contexts[index].uc_link = &scheduler;
    makecontext(&contexts[index], body, 0);
}

static void yield(void)
{
    swapcontext(&contexts[0], &scheduler);
}

static void yield_inside_a_call(void)
{
    inside_a_call(yield);
}

/* A jump on the upper fiber, and one on the thread's own stack, pass over the lower fiber's call.
 */
static void fibers(void)
{
    static _Alignas(16) char stacks[2][STACK_SIZE];

    cl = set_up();
    make_fiber(0, yield_inside_a_call, stacks[0]);
    make_fiber(1, catch_a_jump, stacks[1]);
    swapcontext(&scheduler, &contexts[0]);
    swapcontext(&scheduler, &contexts[1]);
    catch_a_jump();
    swapcontext(&scheduler, &contexts[0]);
}

static void yield_by_jump(void)
{
    if (!_setjmp(resume_fiber))
        _longjmp(resume_scheduler, 1);
}

static void yield_by_jump_inside_a_call(void)
{
    inside_a_call(yield_by_jump);
    _longjmp(resume_scheduler, 2);
}

/* As QEMU's coroutines do: makecontext starts one, and longjmp switches. */
static void fibers_by_jump(void)
{
    _Alignas(16) char stack[STACK_SIZE];
    static _Alignas(16) char elsewhere[STACK_SIZE];

    cl = set_up();
    for (volatile int i = 0; i < 2; i++) {
        make_fiber(0, yield_by_jump_inside_a_call, i ? stack : elsewhere);
        switch (_setjmp(resume_scheduler)) {
        case 0:
            setcontext(&contexts[0]);
            break;
        case 1:
            mark();
            _longjmp(resume_fiber, 1);
        }
    }
}

MAIN(SCENARIO(jumps), SCENARIO(from_a_handler), SCENARIO(timeouts), SCENARIO(threads),
     SCENARIO(fibers), SCENARIO(fibers_by_jump))
