/* Checked allocation. */
#include "util/memory.h"

#include "util/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void ht_out_of_memory(void)
{
    ht_report("out of memory");
    exit(HT_EXIT_USAGE);
}

static void *checked(void *memory)
{
    if (!memory)
        ht_out_of_memory();
    return memory;
}

void *ht_zalloc(size_t size)
{
    return checked(calloc(1, HT_MAX(size, 1U)));
}

void *ht_resize(void *memory, size_t size)
{
    return checked(realloc(memory, HT_MAX(size, 1U)));
}

char *ht_copy_text(const char *text, size_t length)
{
    return memcpy(ht_zalloc(length + 1), text, length);
}

char *ht_format_list(const char *format, va_list arguments)
{
    char *text;

    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *ht_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = ht_format_list(format, arguments);
    va_end(arguments);
    return text;
}

void *ht_vector_grow(void *items, size_t *capacity, size_t item_size)
{
    *capacity = HT_MAX(*capacity * 2, 4U);
    return ht_resize(items, *capacity * item_size);
}
