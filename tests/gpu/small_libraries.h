/* The little of RCCL, ROCTx and rocDecode that the tests call. None has a package to test on. */
#ifndef TESTS_GPU_SMALL_LIBRARIES_H
#define TESTS_GPU_SMALL_LIBRARIES_H

#include <stddef.h>
#include <stdint.h>

int ncclAllReduce(const void *from, void *to, size_t count, int type, int op, void *comm,
                  void *stream);
int ncclAllToAllv(void);

int roctxRangePushA(const char *name);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *name);
void roctxRangeStop(uint64_t id);
void roctxMarkA(const char *name);
int roctxProfilerPause(uint64_t thread);
int roctxProfilerResume(uint64_t thread);

int rocDecGetVideoFrame(void *decoder, int picture, void *planes[3], uint32_t pitches[3],
                        void *more);

#endif
