/* Memory of our own that events are written from. */
#ifndef HT_CAPTURE_READABLE_H
#define HT_CAPTURE_READABLE_H

#include <stddef.h>

/* Says that these whole pages are never unmapped, so that no one need ask the kernel about them. */
void ht_readable_for_good(const void *pages, size_t size);

#endif
