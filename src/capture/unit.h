/* The tables that the generator writes for each unit, and what the core keeps about them. */
#ifndef HT_CAPTURE_UNIT_H
#define HT_CAPTURE_UNIT_H

#include "schema/catalog.h"

enum ht_function_flag {
    HT_BOOKKEEPING = 1,   /* recorded whatever the mode, the filters and the switch say */
    HT_HOOKED = 2,        /* its back end must see every call, recorded or not */
    HT_SILENT = 8,        /* never recorded: its hooks record something else */
    HT_RETURNS_FLOAT = 4, /* matters only to Fortran callers, which have no wrapper of their own */
};

/* What it takes to write a function's exit without its outputs. */
struct ht_exit_layout {
    uint16_t id;
    uint16_t size;       /* of the fields of fixed size, which end with the marks */
    uint16_t status_end; /* 0 if there is no status, or if a zero says that the call failed */
    uint8_t marks_size;
};

struct ht_function {
    const char *name;
    void *wrapper; /* NULL for a span, which a runtime reports and no one calls */
    uint8_t unit;
    uint8_t class;
    uint8_t flags;
    uint32_t since; /* the API version that brought this form of it, or 0 */
    struct ht_exit_layout exit;
};

struct ht_call;

/* Records a call that a tool interface reports, with its arguments laid out as a struct. */
struct ht_reporter {
    void (*entry)(struct ht_call *call, const void *arguments);
    void (*exit)(struct ht_call *call, const void *arguments, const void *result);
};

/* What a back end does at moments in the life of the process. Each member may be NULL. */
struct ht_backend {
    /* Report finished device work: the process is exiting, or a library may be unloaded. */
    void (*drain)(void);
    /* Forget the parent's state. No other thread is in the back end. */
    void (*forked)(void);
    /* Whether a function's hooks have nothing to do under these options. */
    bool (*hooks_are_idle)(const struct ht_function *function);
};

/* A constant that is the address of a variable in the runtime. */
struct ht_symbolic {
    const char *symbol;
    uintptr_t number;
};

struct ht_unit {
    const struct ht_function *functions; /* sorted by name */
    size_t function_count;
    const char *metadata;
    size_t metadata_size;
    const struct ht_symbolic *symbolics;
    size_t symbolic_count;
    /* The runtime's functions that the back end calls itself, and where their addresses go. */
    const char *const *helper_names;
    void **helpers;
    size_t helper_count;
    const struct ht_backend *backend;
    const struct ht_reporter *reporters; /* one for each function, or NULL */
    /* Record a Fortran call that never reached C. NULL in a unit with no Fortran bindings. */
    void (*fortran_entry)(struct ht_call *call, const char *name);
    void (*fortran_exit)(struct ht_call *call);
};

/* In the order of ht_unit_infos. The first is the tracer's own. */
extern const struct ht_unit *const ht_units[];
#define HT_MAX_UNITS 64

const struct ht_function *ht_unit_function(unsigned unit, const char *name);

struct link_map;

/* Finds the unit's helpers and constants, in `runtime` first. Needs ht_with_modules. */
void ht_unit_bind(unsigned unit, const struct link_map *runtime);

/* Finds them again after a library has been unloaded. Needs ht_with_modules. */
void ht_units_rebind(void);

/* Declares the unit's events in the trace. The calling thread must have a ring. */
int ht_unit_declare(unsigned unit);

void ht_units_drain(void);
void ht_units_forked(void);

/* The number that stands in the trace for an address such as MPI_COMM_WORLD; else the address. */
uintptr_t ht_symbolic_number(uintptr_t address);
void ht_symbolic_numbers(void *handles, size_t count);
uintptr_t ht_symbolic_address(uintptr_t number);

#endif
