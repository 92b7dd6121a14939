/* The APIs that this build traces. The generator writes the tables from api/. */
#ifndef HT_SCHEMA_CATALOG_H
#define HT_SCHEMA_CATALOG_H

#include "schema/base.h"

enum ht_class { HT_CLASS_OTHER, HT_CLASS_LAUNCH, HT_CLASS_TRANSFER, HT_CLASS_WAIT, HT_CLASS_POLL };

/* A unit is one binary interface of an API: MPI has MPICH's, Open MPI's and the standard one. */
struct ht_unit_info {
    const char *name;
    const char *title;
    unsigned api;
    const char *source;    /* the header that its model came from */
    const char *proven;    /* the real runtimes that it has met */
    const char *device;    /* "feature: proof; ..." for what it says of devices */
    const char *probe;     /* file names under which the runtime is installed, space-separated */
    const char *detect;    /* a symbol or file name that only its runtime has, or "" */
    const char *reject;    /* a symbol that marks a runtime as someone else's, or "" */
    const char *internal;  /* patterns for the files that are part of the runtime itself */
    const char *functions; /* every traced function, space-separated */
};

extern const char *const ht_api_names[];
extern const unsigned ht_api_count;
extern const struct ht_unit_info ht_unit_infos[];
extern const unsigned ht_unit_count;

/* Differs between builds whose event ids differ, which therefore cannot share a trace. */
extern const uint64_t ht_schema_hash;

#endif
