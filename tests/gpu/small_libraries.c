/* Stand-ins for RCCL, ROCTx and rocDecode. */
#include "small_libraries.h"

static int depth;

int ncclAllReduce(const void *from, void *to, size_t count, int type, int op, void *comm,
                  void *stream)
{
    (void)from, (void)to, (void)count, (void)type, (void)op, (void)stream;
    return comm ? 0 : 4;
}

int ncclAllToAllv(void)
{
    return 0;
}

int roctxRangePushA(const char *name)
{
    return name ? depth++ : -1;
}

int roctxRangePop(void)
{
    return depth ? --depth : -1;
}

uint64_t roctxRangeStartA(const char *name)
{
    return name != NULL;
}

void roctxRangeStop(uint64_t id)
{
    (void)id;
}

void roctxMarkA(const char *name)
{
    (void)name;
}

int roctxProfilerPause(uint64_t thread)
{
    (void)thread;
    return 0;
}

int roctxProfilerResume(uint64_t thread)
{
    (void)thread;
    return 0;
}

int rocDecGetVideoFrame(void *decoder, int picture, void *planes[3], uint32_t pitches[3],
                        void *more)
{
    (void)more;
    for (int i = 0; i < 3; i++) {
        planes[i] = (char *)decoder + i;
        pitches[i] = (uint32_t)picture >> (i > 0);
    }
    return 0;
}
