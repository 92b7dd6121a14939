/* Reading an RPD database into a trace: what the files of the importer share. */
#ifndef HT_COMPAT_RPD_IMPORT_H
#define HT_COMPAT_RPD_IMPORT_H

#include "reader/builder.h"

/* Zero but for `classes` to start with. */
struct ht_rpd_classes {
    struct ht_classes *classes;
    struct ht_classes modelled; /* this build's own, which know what kind of call each is */
    struct ht_dict made;
};

/* The API to list a call under. Schema 2 has no domains, and gives "". */
const char *ht_rpd_api_of(const char *domain, const char *name);

/*
 * An entry has `args`, and `name` too where that is no function's; an exit has `failed` and
 * `bytes`. Both report why not, and return NULL.
 */
const struct ht_event_class *ht_rpd_call_class(struct ht_rpd_classes *classes, const char *api,
                                               const char *name, bool causes_work, bool copies);
const struct ht_event_class *ht_rpd_work_class(struct ht_rpd_classes *classes, const char *api,
                                               bool copies);

void ht_rpd_classes_free(struct ht_rpd_classes *classes);

#endif
