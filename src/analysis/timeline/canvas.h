/*
 * What a file format must be able to draw. Times count from the trace's start. Things may be drawn
 * in any order, as the viewers sort by time; at one time, they keep the order of the file.
 */
#ifndef HT_ANALYSIS_TIMELINE_CANVAS_H
#define HT_ANALYSIS_TIMELINE_CANVAS_H

#include "util/memory.h"
#include "util/out.h"

/* A group holds the others, and is a process to the viewers. A lane is a row that is no thread. */
enum ht_track_kind { HT_TRACK_GROUP, HT_TRACK_THREAD, HT_TRACK_LANE, HT_TRACK_COUNTER };

struct ht_track {
    enum ht_track_kind kind;
    uint32_t number; /* from 1 */
    uint32_t id;     /* the pid or tid that the viewer is told, which no other track has */
    int32_t order;   /* among its like */
    const struct ht_track *group;
    char *name;
};

enum ht_argument_kind {
    HT_ARGUMENT_UNSIGNED,
    HT_ARGUMENT_SIGNED,
    HT_ARGUMENT_ADDRESS,
    HT_ARGUMENT_LABEL, /* a text that lasts */
    HT_ARGUMENT_TEXT,  /* one that lasts until the slice is drawn */
};

struct ht_argument {
    const char *key;
    enum ht_argument_kind kind;
    uint64_t number;
    const char *text;
};

/* One end of a slice. Names, categories, keys and labels last, so an address stands for each. */
struct ht_edge {
    const struct ht_track *track;
    uint64_t time_ns;
    const char *category, *name; /* NULL at a slice's end */
    const struct ht_argument *arguments;
    size_t argument_count;
};

/* One end of an arrow. It is on the innermost slice that is open there at that time. */
struct ht_tip {
    const struct ht_track *track;
    uint64_t time_ns;
};

struct ht_canvas;

struct ht_canvas_format {
    void (*start)(struct ht_canvas *canvas, uint64_t start_ns);
    /* Before the track is used, and again if it is renamed. */
    void (*track)(struct ht_canvas *canvas, const struct ht_track *track);
    void (*edge)(struct ht_canvas *canvas, const struct ht_edge *edge);
    void (*tip)(struct ht_canvas *canvas, const char *name, uint64_t arrow, bool is_head,
                struct ht_tip tip);
    void (*counter)(struct ht_canvas *canvas, const struct ht_track *track, uint64_t time_ns,
                    uint64_t value);
    void (*finish)(struct ht_canvas *canvas);
};

struct ht_canvas {
    const struct ht_canvas_format *format;
    void *state; /* the format's own */
    struct ht_out out;
};

extern const struct ht_canvas_format ht_perfetto_format, ht_chrome_format;

#endif
