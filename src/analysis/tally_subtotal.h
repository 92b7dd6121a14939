/*
 * A subtotal stands for the beginning of a stream, whose segments may then be deleted. It is a file
 * in a temporary trace, for the tally that ends the run and for nothing else.
 */
#ifndef HT_ANALYSIS_TALLY_SUBTOTAL_H
#define HT_ANALYSIS_TALLY_SUBTOTAL_H

#include "analysis/tally.h"
#include "session/ring.h"

struct ht_open_call {
    const struct ht_event_class *entry; /* NULL if it is only bookkeeping */
    const struct ht_event_class *exit;
    const char *name; /* kept by the tally */
    uint64_t start, inner;
};

/* How far a stream has been tallied. Zero is its start. */
struct ht_bookmark {
    struct {
        struct ht_place place;
        uint64_t wanted, index, discarded;
        struct ht_packet thread; /* the last header */
    } at;
    HT_VECTOR(struct ht_open_call) calls; /* the outermost first */
};

/* Tallies a stream from a bookmark on, and moves that to its end. */
void ht_tally_add_stream(struct ht_tally *tally, struct ht_trace *trace,
                         const struct ht_stream *stream, struct ht_bookmark *bookmark);

/* Adds the stream's subtotal to a tally by nothing, if it has one, and sets the bookmark. */
void ht_subtotal_load(struct ht_tally *tally, const struct ht_stream *stream,
                      struct ht_bookmark *bookmark);

/*
 * Brings the subtotal up to the end of `stream`, which lists only whole segments. Returns false,
 * having changed nothing, if they hold something that the last reading must see for itself,
 * or so many names that a subtotal would save no room.
 */
bool ht_subtotal_extend(const struct ht_trace *trace, const struct ht_stream *stream);

#endif
