/* The Python functions and lines that a trace names. For one thread. */
#ifndef HT_READER_PYTHON_H
#define HT_READER_PYTHON_H

#include "reader/cursor.h"
#include "reader/origins.h"

/* The same object in every stream and process that calls it. */
struct ht_python_function {
    size_t index;             /* from 0, in the order first seen */
    const char *name;         /* Trainer.step, list.append */
    const char *profile_name; /* step, <method 'append' of 'list' objects> */
    struct ht_origin origin;  /* where it begins; a built-in function has no file */
};

/* Zero is empty. It owns what it hands out. */
struct ht_python {
    struct ht_dict functions, lines;
    struct ht_map texts;
};

/* What each site of one stream means. Zero is empty; free the items. */
typedef HT_VECTOR(struct ht_python_function *) ht_python_sites;

/* Takes an event whose role is HT_PYTHON_FUNCTION. */
void ht_python_describe(struct ht_python *python, ht_python_sites *sites,
                        const struct ht_record *record);

/* NULL if the event that said so is lost. */
static inline struct ht_python_function *ht_python_at(const ht_python_sites *sites, size_t site)
{
    return site < sites->count ? sites->items[site] : NULL;
}

/* A line of a function, which may be NULL. Equal lines are the same object. */
struct ht_origin *ht_python_line(struct ht_python *python,
                                 const struct ht_python_function *function, uint32_t line);

void ht_python_free(struct ht_python *python);

/* Whether a Python exit ends a further piece of a greenlet's call, which is counted already. */
static inline bool ht_python_is_resumed(const struct ht_record *exit)
{
    /* It is the second of two bytes, and format 1 has only the first. */
    return exit->end - exit->fields > 1 && exit->fields[1];
}

/*
 * Whether the return of one call leaves open another that began inside it. A marker range that
 * Python code opens outlasts the function that opened it, and ends inside another.
 */
static inline bool ht_python_outlives(const struct ht_event_class *inner,
                                      const struct ht_event_class *returning)
{
    return inner->python_role != returning->python_role &&
           (inner->python_role ? returning : inner)->named_by;
}

#endif
