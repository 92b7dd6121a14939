/* The pages by which memory is known to be readable. */
#ifndef HT_CAPTURE_READABLE_H
#define HT_CAPTURE_READABLE_H

#include <stddef.h>
#include <stdint.h>

/* The smallest that any kernel has. */
#define HT_PAGE ((uintptr_t)4096)

/* Says that these whole pages are never unmapped, so that no one need ask the kernel about them. */
void ht_readable_for_good(const void *pages, size_t size);

#endif
