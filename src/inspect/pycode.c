/* A Python code object's name and file, and the line of each of its instructions. */
#include "inspect/cpython.h"

/* Every object starts with its count of references and its type, and most then have a length. */
enum { TYPE = 8, LENGTH = 16, TEXT_KIND = 32, BYTES_DATA = 32, CODE_HEAD = 256 };

#define MAX_TEXT 1024
#define MAX_TABLE (16U << 20)
#define MAX_CODES 65536

/* What tells a code object from a later one at its address. */
struct key {
    uint64_t address, name, file, lines, first_line;
};

struct code {
    struct ht_routine *routine;
    size_t size;
    uint8_t lines[];
};

static uint64_t word_at(const uint8_t *head, uint64_t offset)
{
    uint64_t word = 0;

    if (offset <= CODE_HEAD - sizeof word)
        memcpy(&word, head + offset, sizeof word);
    return word;
}

static char *put_character(char *to, uint32_t c)
{
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

    /* That is how Python holds a byte of a path that is not UTF-8. */
    if (!more || (c >= 0xDC80 && c <= 0xDCFF)) {
        *to = (char)c;
        return to + 1;
    }
    *to++ = (char)(0xFF80U >> more | c >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (c >> 6 * more & 0x3F));
    return to;
}

/* A string holds one, two or four bytes a character, after a header that is shorter for ASCII. */
static bool read_text(const struct ht_subject *subject, uint64_t object,
                      char text[4 * MAX_TEXT + 1])
{
    uint64_t state = ht_subject_word(subject, object + TEXT_KIND), width = state >> 2 & 7;
    uint64_t length = ht_subject_word(subject, object + LENGTH);
    bool compact = state & 0x20, ascii = state & 0x40, old = subject->python->minor < 12;
    uint64_t data = object + (ascii ? (old ? 48 : 40) : (old ? 72 : 56));

    if (width != 1 && width != 2 && width != 4)
        return false;
    if (!compact)
        data = ht_subject_word(subject, object + (old ? 72 : 56));
    for (uint64_t i = 0; i < HT_MIN(length, MAX_TEXT); i++) {
        uint32_t character = 0;

        if (!ht_subject_peek(subject, data + i * width, &character, width))
            return false;
        text = put_character(text, character);
    }
    *text = '\0';
    return true;
}

static const struct code *load(struct ht_subject *subject, const struct key *key)
{
    struct ht_dict *codes = &subject->python->codes;
    char name[4 * MAX_TEXT + 1], file[4 * MAX_TEXT + 1];
    uint64_t size = ht_subject_word(subject, key->lines + LENGTH);

    if (size > MAX_TABLE || !read_text(subject, key->name, name) ||
        !read_text(subject, key->file, file))
        return NULL;

    /* A program may make code without end. */
    if (codes->values.count == MAX_CODES)
        ht_dict_free(codes);

    struct code *code = ht_dict_add(codes, key, sizeof *key, sizeof *code + size);
    code->routine = ht_images_routine(subject->images, name, file, true);
    code->size = ht_subject_read(subject, key->lines + BYTES_DATA, code->lines, size) ? size : 0;
    return code;
}

/* In 3.10, pairs of a count of bytes and a change of line. */
static int64_t lines_moved_by_pairs(const struct code *code, int64_t instruction)
{
    int64_t moved = 0;

    for (size_t at = 0; at + 1 < code->size && instruction >= 0; at += 2) {
        if (code->lines[at + 1] != 0x80)
            moved += (int8_t)code->lines[at + 1];
        instruction -= code->lines[at] / 2;
    }
    return moved;
}

/* Later, entries whose first byte alone has its top bit set: a form, and a count less one. */
static int64_t lines_moved(const struct code *code, int64_t instruction)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG = 14 };
    int64_t moved = 0;

    for (size_t at = 0; at < code->size && instruction >= 0; at++) {
        unsigned first = code->lines[at], form = first >> 3 & 15;
        uint64_t change = 0;

        if (!(first & 0x80))
            continue;
        instruction -= (first & 7) + 1;
        if (form > SAME_LINE && form < NO_COLUMNS)
            moved += form - SAME_LINE;
        for (int shift = 0; (form == NO_COLUMNS || form == LONG) && shift < 36 && ++at < code->size;
             shift += 6) {
            change |= (uint64_t)(code->lines[at] & 63) << shift;
            if (!(code->lines[at] & 64))
                break;
        }
        moved += change & 1 ? -(int64_t)(change >> 1) : (int64_t)(change >> 1);
    }
    return moved;
}

bool ht_cpython_describe(struct ht_subject *subject, uint64_t address, uint64_t instruction,
                         struct ht_frame *frame)
{
    const struct ht_cpython *python = subject->python;
    const struct ht_cpython_layout *at = &python->at;
    uint8_t head[CODE_HEAD] = {0};
    int64_t index = (int32_t)instruction;

    if (!ht_subject_peek(subject, address, head, HT_MIN(at->lines + 8, CODE_HEAD)) ||
        word_at(head, TYPE) != python->code_type)
        return false;

    /* A frame that has not begun points just before its first instruction. */
    if (python->minor > 10)
        index = (int64_t)(instruction - address - at->bytecode) / 2;
    if (index < -1 || (python->minor > 10 && index >= (int64_t)word_at(head, LENGTH)))
        return false;

    struct key key = {address, word_at(head, at->name), word_at(head, at->file),
                      word_at(head, at->lines), (uint32_t)word_at(head, at->first_line)};
    const struct code *code = ht_dict_find(&python->codes, &key, sizeof key);
    if (!code && !(code = load(subject, &key)))
        return false;

    int64_t line = (int64_t)key.first_line +
                   (python->minor == 10 ? lines_moved_by_pairs : lines_moved)(code, index);
    frame->position = (uint64_t)HT_MAX(line, 0);

    /* From 3.13 a made-up frame lies under __init__, with that for its file too. */
    frame->routine = key.file == key.name ? NULL : code->routine;
    return true;
}
