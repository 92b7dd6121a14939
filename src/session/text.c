/* Hashing, lists and patterns. */
#include "session/text.h"

#include "session/sys.h"

#include <string.h>
#include <strings.h>

uint64_t ht_hash(uint64_t seed, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        seed = (seed ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001B3);
    return seed;
}

int ht_compare(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return (unsigned char)*a - (unsigned char)*b;
}

bool ht_starts_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix) {
        text++;
        prefix++;
    }
    return !*prefix;
}

bool ht_has_extension(const char *path, const char *extension)
{
    size_t end = strlen(path), length = strlen(extension);

    while (end && path[end - 1] == '/')
        end--;
    return end >= length && ht_item_is(path + end - length, length, extension);
}

const char *ht_base_name(const char *path)
{
    const char *name = path;

    for (; *path; path++) {
        if (*path == '/')
            name = path + 1;
    }
    return name;
}

bool ht_next_item(const char **list, const char **item, size_t *length)
{
    static const char separators[] = ", \t\r\n";

    *item = *list + strspn(*list, separators);
    *length = strcspn(*item, separators);
    *list = *item + *length;
    return *length > 0;
}

bool ht_next_path(const char **list, char *path)
{
    *list += strspn(*list, ",: ");

    size_t length = strcspn(*list, ",:");
    ht_path(path, "%.*s", (int)length, *list);
    *list += length;
    return length;
}

bool ht_item_is(const char *item, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(item, word, length) == 0;
}

/* Matches one character. Returns the rest of the pattern, or NULL. */
static const char *match_one(const char *pattern, const char *end, char c)
{
    const char *close = *pattern == '[' ? pattern : end;

    /* Not memchr: names are matched while a sanitizer, which stands in for it, is starting. */
    while (close < end && *close != ']')
        close++;
    if (close == end)
        return *pattern == '?' || *pattern == c ? pattern + 1 : NULL;

    bool negated = pattern[1] == '!' || pattern[1] == '^';
    bool found = false;
    for (const char *at = pattern + 1 + negated; at < close; at++) {
        const char *last = at[1] == '-' && at + 2 < close ? at + 2 : at;

        found |= c >= *at && c <= *last;
        at = last;
    }
    return found != negated ? close + 1 : NULL;
}

bool ht_pattern_matches(const char *pattern, size_t length, const char *name)
{
    const char *end = pattern + length;
    const char *after_star = NULL;
    const char *retry = NULL;

    while (*name) {
        const char *rest = pattern < end ? match_one(pattern, end, *name) : NULL;

        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (rest) {
            pattern = rest;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    while (pattern < end && *pattern == '*')
        pattern++;
    return pattern == end;
}

bool ht_list_matches(const char *patterns, const char *name)
{
    const char *item;
    size_t length;

    while (ht_next_item(&patterns, &item, &length)) {
        if (ht_pattern_matches(item, length, name))
            return true;
    }
    return false;
}
