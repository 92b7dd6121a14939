/* Small macros that every part of the tree uses. */
#ifndef HT_SCHEMA_BASE_H
#define HT_SCHEMA_BASE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define HT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HT_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define HT_INLINE static inline __attribute__((always_inline))
#define HT_PACKED __attribute__((packed))
#define HT_EXPORT __attribute__((visibility("default")))

#define HT_MILLISECOND UINT64_C(1000000)
#define HT_SECOND UINT64_C(1000000000)

#endif
