/* Finding the known word that is nearest to a mistyped one. */
#include "session/spelling.h"

#include <stdio.h>
#include <string.h>

#define LONGEST 32U
#define SHORTEST_PART 3U

static char lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Edits from one to the other, where a swap of neighbours counts as one. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t edits[LONGEST + 1][LONGEST + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int least = (int)(i + j);

            if (i && j) {
                least = HT_MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
                least = HT_MIN(least, edits[i - 1][j - 1] + (a[i - 1] != lower(b[j - 1])));
            }
            if (i > 1 && j > 1 && a[i - 1] == lower(b[j - 2]) && a[i - 2] == lower(b[j - 1]))
                least = HT_MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)least;
        }
    }
    return edits[a_length][b_length];
}

/* A slip of one letter in three is forgiven, and so is a word that is cut short or drawn out. */
static bool is_near(const char *typed, size_t length, const char *known, size_t edits)
{
    size_t shorter = HT_MIN(length, strlen(known));

    return 3 * edits <= HT_MAX(length, strnlen(known, LONGEST)) - (edits > 1) ||
           (shorter >= SHORTEST_PART &&
            (strstr(known, typed) || strncmp(typed, known, shorter) == 0));
}

struct ht_hint ht_did_you_mean(const char *word, size_t length, const char *prefix,
                               const char *const *known, size_t count)
{
    struct ht_hint hint = {""};
    char typed[LONGEST + 1] = "";
    size_t least = SIZE_MAX;

    if (length > LONGEST)
        return hint;
    for (size_t i = 0; i < length; i++)
        typed[i] = lower(word[i]);
    for (size_t i = 0; i < count; i++) {
        size_t edits = distance(typed, length, known[i], strnlen(known[i], LONGEST));

        if (known[i][0] && edits < least && is_near(typed, length, known[i], edits)) {
            least = edits;
            snprintf(hint.text, sizeof hint.text, " (did you mean '%s%s'?)", prefix, known[i]);
        }
    }
    return hint;
}
