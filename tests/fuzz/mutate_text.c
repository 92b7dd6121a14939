/* Damage to words and lines, which leaves most of a text as its parser expects it. */
#include "fuzz.h"
#include "session/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

struct span {
    size_t at, size;
};

static bool is_in_word(uint8_t c)
{
    return isalnum(c) || c == '_';
}

static bool is_in_line(uint8_t c)
{
    return c != '\n';
}

static struct span around(const struct bytes *text, size_t at, bool (*is_in)(uint8_t))
{
    size_t end = at = HT_MIN(at, text->size);

    while (at && is_in(text->at[at - 1]))
        at--;
    while (end < text->size && is_in(text->at[end]))
        end++;
    return (struct span){at, end - at};
}

/* A field's name for another's, or a number for a number, mostly still parses. */
static struct span like(const struct bytes *text, struct span word, size_t reach)
{
    struct span other = word;

    for (int tries = 0; tries < 30; tries++) {
        other = around(text, word.at - HT_MIN(word.at, reach) + below(2 * reach), is_in_word);

        uint8_t first = text->at[word.at], second = text->at[other.at];
        if (other.size && other.at != word.at && (first == '_') == (second == '_') &&
            !isdigit(first) == !isdigit(second))
            break;
    }
    return other;
}

static void swap(struct bytes *text, struct span a, struct span b)
{
    struct span first = a.at < b.at ? a : b, second = a.at < b.at ? b : a;
    struct bytes kept = bytes_copy(text->at + second.at, second.size);

    if (a.at != b.at) {
        splice_bytes(text, second.at, second.size, text->at + first.at, first.size);
        splice_bytes(text, first.at, first.size, kept.at, kept.size);
    }
    free(kept.at);
}

static void repeat(struct bytes *text, size_t at, const char *piece, size_t times)
{
    struct bytes many = bytes_copy(NULL, strlen(piece) * times);

    for (size_t i = 0; i < many.size; i++)
        many.at[i] = (uint8_t)piece[i % strlen(piece)];
    splice_bytes(text, at, 0, many.at, many.size);
    free(many.at);
}

/* Most of a metadata file is labels, which matter least. */
static size_t choose_place(const struct bytes *text)
{
    size_t at = below(text->size + 1);

    for (int tries = 0; tries < 8; tries++) {
        struct span line = around(text, at, is_in_line);

        if (!ht_starts_with((char *)text->at + line.at, "    \""))
            break;
        at = below(text->size + 1);
    }
    return at;
}

void mutate_text(struct bytes *text)
{
    static const char *const pieces[] = {"struct { ",
                                         "[",
                                         "]",
                                         "[2]",
                                         "}",
                                         "\"",
                                         "'",
                                         "/*",
                                         "*",
                                         "?",
                                         ",",
                                         "-",
                                         "=",
                                         "&",
                                         "#",
                                         ":",
                                         ".",
                                         "\\",
                                         "%n",
                                         "%s",
                                         " ",
                                         "\r\n",
                                         "\xEF\xBB\xBF",
                                         "\xFF",
                                         "9",
                                         "e",
                                         "inf",
                                         "nan",
                                         "a"};
    static const size_t times[] = {1, 1, 1, 1, 1, 2, 9, 33, 300, 5000};
    struct span word = around(text, choose_place(text), is_in_word);
    struct span line = around(text, word.at, is_in_line), other;
    const char *piece = ONE_OF(pieces);
    char number[24];

    line.size += line.at + line.size < text->size;
    switch (below(8)) {
    case 0:
    case 1:
        swap(text, word, like(text, word, 80));
        break;
    case 2:
    case 3:
        other = like(text, word, text->size);
        splice_bytes(text, word.at, word.size, text->at + other.at, other.size);
        break;
    case 4:
        word = like(text, like(text, word, 80), 80);
        splice_bytes(text, word.at, word.size, number,
                     (size_t)sprintf(number, "%" PRIu64, odd_number()));
        break;
    case 5:
        other = below(2) ? line : word;
        splice_bytes(text, other.at, other.size, NULL, 0);
        break;
    case 6:
        other = around(text, below(text->size), is_in_line);
        splice_bytes(text, other.at, 0, text->at + line.at, line.size);
        break;
    default:
        word.at += below(2) * word.size;
        repeat(text, word.at, piece, ONE_OF(times));
    }
}
