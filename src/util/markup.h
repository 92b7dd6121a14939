/* Users' text inside SVG or HTML. */
#ifndef HT_UTIL_MARKUP_H
#define HT_UTIL_MARKUP_H

#include "util/out.h"

/* For an element or a quoted attribute. Control characters and stray bytes are made visible. */
void ht_out_markup(struct ht_out *out, const char *text);

#endif
