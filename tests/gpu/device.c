/* The pretend GPU. */
#include "device.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define DRIFT 1.001
#define RELAXED 2

/* Few enough that a tracer which never reuses events runs out. */
static struct event events[1024];
static struct stream streams[16];
static int stream_count = 3;
static _Atomic int captures;
static __thread int capture_mode;

_Atomic bool device_stuck;

void device_require(bool condition, const char *rule)
{
    if (!condition) {
        fprintf(stderr, "stand-in: %s\n", rule);
        abort();
    }
}

uint64_t device_now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

struct stream *device_stream(void *handle)
{
    return (uintptr_t)handle <= 2 ? &streams[(uintptr_t)handle & 2] : handle;
}

struct stream *device_new_stream(void)
{
    return &streams[stream_count++];
}

struct span device_run(void *handle, uint64_t ns)
{
    struct stream *stream = device_stream(handle);
    uint64_t now = device_now(), start = stream->free_at > now ? stream->free_at : now;

    if (stream->capturing)
        return (struct span){0};
    stream->free_at = start + ns;
    return (struct span){start, start + ns};
}

void device_wait(uint64_t until)
{
    while (device_now() < until)
        nanosleep(&(struct timespec){0, 20000}, NULL);
}

void device_wait_for_all(void)
{
    for (int i = 0; i < stream_count; i++)
        device_wait(streams[i].free_at);
}

void device_capture(void *stream, bool on)
{
    device_stream(stream)->capturing = on;
    captures += on ? 1 : -1;
}

void device_require_relaxed(const char *rule)
{
    device_require(!captures || capture_mode == RELAXED, rule);
}

void device_exchange_mode(void *mode)
{
    int before = capture_mode;

    capture_mode = *(int *)mode;
    *(int *)mode = before;
}

struct event *device_new_event(void)
{
    for (size_t i = 0; i < sizeof events / sizeof *events && !getenv("STAND_IN_NO_EVENTS"); i++) {
        if (!events[i].live && !atomic_exchange(&events[i].live, true)) {
            events[i].recorded = false;
            events[i].at = 0;
            return &events[i];
        }
    }
    return NULL;
}

void device_record(struct event *event, void *stream)
{
    device_require(event->live, "a destroyed event was recorded");
    device_require(!device_stream(stream)->capturing, "an event was added to a captured graph");
    event->recorded = true;
    event->stream = device_stream(stream);
    event->at = device_run(stream, 0).end;
}

bool device_event_done(const struct event *event)
{
    if (device_stuck)
        device_wait(UINT64_MAX);
    device_require(event->live, "a destroyed event was queried");
    device_require_relaxed("a query broke a capture");
    return device_now() >= event->at;
}

bool device_elapsed(float *ms, const struct event *from, const struct event *to)
{
    *ms = (float)((double)(int64_t)(to->at - from->at) * DRIFT / 1e6);
    return from->recorded && to->recorded && device_event_done(from) && device_event_done(to);
}

void device_reset(void)
{
    device_wait_for_all();
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        events[i].live = false;
}
