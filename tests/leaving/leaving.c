/* Puts work on a device, sees it end in a way that no tracer notices, and leaves as it is told. */
#define CL_TARGET_OPENCL_VERSION 300

#include "device.h"
#include "scenario.h"

#include <CL/cl.h>
#include <cuda.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILLS 50
#define TRUE "/bin/true"

static void post(cl_event event, cl_int status, void *done)
{
    (void)event, (void)status;
    sem_post(done);
}

static void work_on_opencl(void)
{
    static sem_t done;
    cl_platform_id platform;
    cl_device_id device;
    cl_event last;

    CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
    for (int i = 0; i < FILLS; i++)
        CHECK(clEnqueueFillBuffer(queue, buffer, &i, sizeof i, 0, 64, 0, NULL, &last) == 0);
    sem_init(&done, 0, 0);
    CHECK(clSetEventCallback(last, CL_COMPLETE, post, &done) == CL_SUCCESS);
    clFlush(queue);
    sem_wait(&done);
}

static void work_on_cuda(void)
{
    static CUcontext context;

    CHECK(context || (cuInit(0) == 0 && cuCtxCreate(&context, NULL, 0, 1) == 0));
    for (int i = 0; i < FILLS; i++)
        CHECK(cuMemsetD32Async(0, 0, 16, NULL) == CUDA_SUCCESS);
    device_wait_for_all();
}

static void work(void)
{
    (strcmp(arguments[2], "opencl") == 0 ? work_on_opencl : work_on_cuda)();
}

static void leave(void)
{
    char *const words[] = {TRUE, NULL};

#define WAY(function, ...)                                                                         \
    if (strcmp(arguments[3], #function) == 0)                                                      \
    function(__VA_ARGS__)

    WAY(exit, 0);
    WAY(_exit, 0);
    WAY(_Exit, 0);
    WAY(quick_exit, 0);
    WAY(pthread_exit, NULL);
    WAY(execv, TRUE, words);
    WAY(execvp, "true", words);
    WAY(execve, TRUE, words, environ);
    WAY(execvpe, "true", words, environ);
    WAY(execl, TRUE, TRUE, NULL);
    WAY(execlp, "true", TRUE, NULL);
    WAY(execle, TRUE, TRUE, NULL, environ);
    WAY(fexecve, open(TRUE, O_RDONLY), words, environ);
    WAY(execveat, AT_FDCWD, TRUE, words, environ, 0);
    CHECK(!"left");
}

static void plainly(void)
{
    work();
    leave();
}

static void on_signal(int number)
{
    (void)number;
    leave();
}

static void in_a_handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    work();
    raise(SIGUSR1);
}

static void reap(pid_t child)
{
    int status;

    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void in_a_child(void)
{
    pid_t child = fork();

    if (!child)
        plainly();
    reap(child);
}

/* The children must leave their parent's work to their parent. */
static void after_children(void)
{
    work();

    pid_t child = fork();
    if (!child)
        leave();
    reap(child);
    if (!(child = vfork())) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        _exit(0);
    reap(child);
    leave();
}

static void after_a_failed_exec(void)
{
    work();
    CHECK(execl("/no/such/program", "program", NULL) == -1 && errno == ENOENT);
    plainly();
}

/* As when a handler has interrupted the driver, which holds a lock of its own. */
static void with_the_driver_stuck(void)
{
    work();
    device_stuck = true;
    leave();
}

MAIN(SCENARIO(plainly), SCENARIO(in_a_handler), SCENARIO(in_a_child), SCENARIO(after_children),
     SCENARIO(after_a_failed_exec), SCENARIO(with_the_driver_stuck))
