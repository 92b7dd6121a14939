/*
 * A program with a profiler of its own, which calls CUPTI in the order that Kineto or Proton does.
 * It prints what its profiler saw. Given a further argument, it waits after each profile for a
 * character of input.
 */
#include "cupti_state.h"
#include "scenario.h"

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#define OK(call) CHECK((call) == 0)
#define BUFFER_SIZE 4096
#define KERNELS 3

static CUpti_SubscriberHandle subscriber;
static uint8_t *own_buffer;
static int kernels, callbacks;
static uint64_t began;

static void launch(const char *name, unsigned blocks)
{
    static CUcontext context;
    CUfunction function;

    CHECK(context || (cuInit(0) == 0 && cuCtxCreate(&context, NULL, 0, 1) == 0));
    OK(cuModuleGetFunction(&function, NULL, name));
    for (int i = 0; i < KERNELS; i++)
        OK(cuLaunchKernel(function, blocks, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static void on_callback(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *details)
{
    (void)domain, (void)id, (void)details;
    CHECK(data == &callbacks);
    callbacks++;
}

static void give(uint8_t **buffer, size_t *size, size_t *most)
{
    *buffer = own_buffer = malloc(*size = BUFFER_SIZE);
    *most = 0;
}

static void take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    uint64_t now;

    (void)context, (void)stream, (void)size;
    CHECK(buffer == own_buffer);
    OK(cuptiGetTimestamp(&now));
    for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);) {
        const CUpti_ActivityKernel10 *kernel = (void *)record;

        CHECK(strcmp(kernel->name, "during") == 0 && began < kernel->end && kernel->start < now);
        kernels++;
    }
    free(buffer);
}

static uint64_t own_clock(void)
{
    return 5 * device_now();
}

static void pause_for(uint64_t ms)
{
    device_wait(device_now() + ms * 1000000);
}

static void kineto_profile(void)
{
    OK(cuptiActivityRegisterTimestampCallback(own_clock));
    OK(cuptiActivityRegisterCallbacks(give, take));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    began = own_clock();
    launch("during", 1);
    OK(cuCtxSynchronize());
    OK(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));

    /* It fetches its buffers only when the trace is processed. */
    pause_for(arguments[2] && !kernels ? 500 : 0);
    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
}

/* Until August 2026 it subscribed at its first profile, for good. */
static void subscribed_kineto_profile(void)
{
    if (!subscriber) {
        OK(cuptiSubscribe(&subscriber, on_callback, &callbacks));
        OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                               CUPTI_CBID_RESOURCE_CONTEXT_CREATED));
    }
    kineto_profile();
}

static void proton_profile(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    began = (uint64_t)now.tv_sec * 1000000000;
    OK(cuptiSubscribe(&subscriber, on_callback, &callbacks));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    OK(cuptiActivityRegisterCallbacks(give, take));
    OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                           CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
    launch("during", 1);
    OK(cuCtxSynchronize());
    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    OK(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    OK(cuptiUnsubscribe(subscriber));
    OK(cuptiFinalize());
}

/* The kernels before the first profile are still running as it starts. */
static void profile_twice(void (*profile)(void))
{
    launch("outside", 100);
    for (int round = 0; round < 2; round++) {
        profile();
        if (arguments[2])
            getchar();
        launch("outside", 1);
        OK(cuCtxSynchronize());
    }
    printf("%d kernels, %d callbacks\n", kernels, callbacks);
}

static void kineto(void)
{
    profile_twice(kineto_profile);
}

static void subscribed_kineto(void)
{
    profile_twice(subscribed_kineto_profile);
}

static void proton(void)
{
    profile_twice(proton_profile);
}

/* As for a profile of the CPU alone, before CUDA has started. */
static void only_subscribed(void)
{
    OK(cuptiSubscribe(&subscriber, on_callback, &callbacks));
    launch("outside", 1);
    OK(cuCtxSynchronize());
    printf("%d callbacks\n", callbacks);
}

static void *call_static_runtime(void *inside)
{
    stand_in_tool.runtime_call("cudaDeviceSynchronize", NULL, NULL);
    sem_post(inside);
    pause_for(20);
    stand_in_tool.runtime_call("cudaDeviceSynchronize", NULL, &(cudaError_t){cudaSuccess});
    return NULL;
}

/* Another thread is inside a call of a static runtime, as NCCL's often is. */
static void beside_a_static_call(void)
{
    pthread_t thread;
    sem_t inside;

    launch("outside", 1);
    OK(cuCtxSynchronize());
    OK(sem_init(&inside, 0, 0));
    OK(pthread_create(&thread, NULL, call_static_runtime, &inside));
    OK(sem_wait(&inside));
    kineto_profile();
    OK(pthread_join(thread, NULL));
}

static _Atomic bool has_subscribed;

/* Half as much again as the device can run, so that its queue never empties. */
static void *keep_launching(void *started)
{
    do {
        launch("beside", 100);
        sem_post(started);
        pause_for(20);
    } while (!has_subscribed);
    OK(cuCtxSynchronize());
    return NULL;
}

static void beside_launches(void)
{
    pthread_t thread;
    sem_t started;

    OK(sem_init(&started, 0, 0));
    OK(pthread_create(&thread, NULL, keep_launching, &started));
    OK(sem_wait(&started));
    OK(cuptiSubscribe(&subscriber, on_callback, &callbacks));
    has_subscribed = true;
    OK(pthread_join(thread, NULL));
}

MAIN(SCENARIO(beside_a_static_call), SCENARIO(beside_launches), SCENARIO(kineto),
     SCENARIO(subscribed_kineto), SCENARIO(proton), SCENARIO(only_subscribed))
