/* THAPI's iprof options, in hetrace's terms. */
#ifndef HT_COMPAT_THAPI_IPROF_OPTIONS_H
#define HT_COMPAT_THAPI_IPROF_OPTIONS_H

#include "util/map.h"

typedef HT_VECTOR(char *) ht_words;

struct ht_iprof {
    ht_words recording; /* options for `record` */
    ht_words program;
    char *trace_output, *analysis_output, *replay, *timeline;
    char *apis; /* NULL for all */
    bool replays, prints, no_analysis, json, extended;
    struct ht_map texts;
};

enum ht_iprof_parsed { HT_IPROF_RUN, HT_IPROF_ANSWERED, HT_IPROF_REFUSED };

/* Reports what is wrong and, unless `quiet`, each option that it cannot honour. */
enum ht_iprof_parsed ht_iprof_parse(struct ht_iprof *iprof, char **words, bool quiet);

/* A copy that lasts as `iprof` does. */
char *ht_iprof_text(struct ht_iprof *iprof, const char *format, ...) HT_PRINTF(2, 3);

void ht_iprof_free(struct ht_iprof *iprof);

#endif
