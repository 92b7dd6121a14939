/*
 * A few functions changed their parameters or structs, under one name, from one major version of a
 * runtime to the next. A unit's table then has both forms, the older one second.
 */
#ifndef HT_CAPTURE_FORMS_H
#define HT_CAPTURE_FORMS_H

#include "capture/unit.h"

/* Generated: for each unit, a symbol that its older runtime lacks, or "". */
extern const char *const ht_newer_symbols[];

/* The function's older form, or the function itself if it has only one. */
const struct ht_function *ht_function_older_form(const struct ht_function *function);

/* The form that the function has in `runtime`. Needs ht_with_modules. */
const struct ht_function *ht_function_form_in(const struct ht_function *function,
                                              const struct link_map *runtime);

#endif
