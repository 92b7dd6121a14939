/* Allocation that ends the command when memory runs out, and the one growable vector. */
#ifndef HT_UTIL_MEMORY_H
#define HT_UTIL_MEMORY_H

#include "schema/base.h"

#include <stdarg.h>
#include <stdlib.h>

_Noreturn void ht_out_of_memory(void);
void *ht_zalloc(size_t size);
void *ht_resize(void *memory, size_t size);
char *ht_copy_text(const char *text, size_t length);
char *ht_format(const char *format, ...) HT_PRINTF(1, 2);
char *ht_format_list(const char *format, va_list arguments) HT_PRINTF(1, 0);

/* Zero is an empty vector, and `free(vector.items)` ends one. */
#define HT_VECTOR(type)                                                                            \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

void *ht_vector_grow(void *items, size_t *capacity, size_t item_size);

/* Appends a value, which is worked out first. Pointers to earlier items may become stale. */
#define HT_PUSH(vector, ...)                                                                       \
    do {                                                                                           \
        __typeof__(*(vector).items) pushed = __VA_ARGS__;                                          \
                                                                                                   \
        if (HT_UNLIKELY((vector).count == (vector).capacity))                                      \
            (vector).items = ht_vector_grow((vector).items, &(vector).capacity, sizeof pushed);    \
        (vector).items[(vector).count++] = pushed;                                                 \
    } while (0)

#define HT_EACH(item, vector)                                                                      \
    for (__typeof__(*(vector).items) *item = (vector).items; /* NOLINT */                          \
         (item) && (item) < (vector).items + (vector).count; (item)++)

#define HT_SORT(vector, compare)                                                                   \
    ((vector).count ? qsort((vector).items, (vector).count, sizeof *(vector).items, compare)       \
                    : (void)0)

#define HT_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t ht_distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

#endif
