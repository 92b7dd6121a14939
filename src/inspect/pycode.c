/* A Python code object's name and file, and the line of each of its instructions. */
#include "inspect/cpython.h"
#include "inspect/pytext.h"

/* Every object starts with its count of references and its type, and most then have a length. */
enum { TYPE = 8, LENGTH = 16, BYTES_DATA = 32, CODE_HEAD = 256 };

#define MAX_TEXT 1024
#define MAX_TABLE (16U << 20)
#define MAX_CODES 65536

/* From 3.12 co_version lies this far after co_firstlineno, and numbers code objects from 1. */
#define SERIAL_AFTER_FIRST_LINE 24

/* What a code object's head says of it: its type, three objects' addresses and two numbers. */
struct fields {
    uint64_t type, name, file, lines, first_line;
    uint64_t serial; /* 0 if it has none */
};

/* The pieces of the process's memory that a code object is described from. */
enum { HEAD, NAME, FILE_NAME, LINES, PIECES };

/*
 * Python gives a freed code object's address to the next one, and the addresses of its name and
 * its table of lines too. So unless it has a serial number, the pieces are compared on each use.
 */
struct code {
    struct ht_routine *routine;
    struct fields fields;
    struct iovec pieces[PIECES];
    size_t total;
    const uint8_t *lines; /* within `copy` */
    size_t size;
    uint8_t copy[]; /* the pieces, end to end */
};

static uint64_t word_at(const uint8_t *head, uint64_t offset)
{
    uint64_t word = 0;

    if (offset <= CODE_HEAD - sizeof word)
        memcpy(&word, head + offset, sizeof word);
    return word;
}

static struct fields fields_of(const struct ht_cpython *python, const uint8_t *head)
{
    const struct ht_cpython_layout *at = &python->at;
    uint64_t serial =
        python->minor < 12 ? 0 : word_at(head, at->first_line + SERIAL_AFTER_FIRST_LINE);

    return (struct fields){word_at(head, TYPE),
                           word_at(head, at->name),
                           word_at(head, at->file),
                           word_at(head, at->lines),
                           (uint32_t)word_at(head, at->first_line),
                           (uint32_t)serial};
}

static bool has_head(const struct ht_cpython *python, const struct code *code, const uint8_t *head)
{
    struct fields fields = fields_of(python, head);

    return memcmp(&fields, &code->fields, sizeof fields) == 0;
}

/* Sets `piece` to the memory that tells the string from any other. */
static bool read_text(const struct ht_subject *subject, uint64_t object,
                      char text[4 * MAX_TEXT + 1], struct iovec *piece)
{
    struct ht_py_text form =
        ht_py_text_of(ht_subject_word(subject, object + HT_PY_TEXT_STATE), subject->python->minor);
    uint64_t length = ht_subject_word(subject, object + LENGTH), width = form.width;
    uint64_t data = object + form.offset;

    if (!width)
        return false;
    if (!form.compact)
        data = ht_subject_word(subject, data);
    length = HT_MIN(length, MAX_TEXT);
    for (uint64_t i = 0; i < length; i++) {
        uint32_t character = 0;

        if (!ht_subject_peek(subject, data + i * width, &character, width))
            return false;
        text = ht_py_put_character(text, character);
    }
    *text = '\0';

    uint64_t start = form.compact ? object + LENGTH : data;
    *piece = (struct iovec){(void *)start, data + (length + 1) * width - start};
    return true;
}

/* Also gives the object's head. */
static const struct code *load(struct ht_subject *subject, uint64_t address, uint8_t *head)
{
    struct ht_cpython *python = subject->python;
    char name[4 * MAX_TEXT + 1], file[4 * MAX_TEXT + 1];
    struct code found = {
        .pieces[HEAD] = {(void *)address, HT_MIN(python->at.lines + 8, CODE_HEAD)}};

    if (!ht_subject_peek(subject, address, head, found.pieces[HEAD].iov_len))
        return NULL;
    found.fields = fields_of(python, head);
    found.size = ht_subject_word(subject, found.fields.lines + LENGTH);
    found.pieces[LINES] =
        (struct iovec){(void *)(found.fields.lines + LENGTH), BYTES_DATA - LENGTH + found.size};
    if (found.fields.type != python->code_type || found.size > MAX_TABLE ||
        !read_text(subject, found.fields.name, name, &found.pieces[NAME]) ||
        !read_text(subject, found.fields.file, file, &found.pieces[FILE_NAME]))
        return NULL;
    for (int i = 0; i < PIECES; i++)
        found.total += found.pieces[i].iov_len;

    /* A program may make code without end. */
    if (python->codes.values.count == MAX_CODES)
        ht_dict_free(&python->codes);
    ht_dict_remove(&python->codes, &address, sizeof address);

    struct code *code =
        ht_dict_add(&python->codes, &address, sizeof address, sizeof *code + found.total);
    uint8_t *to = code->copy;

    /* From the pages that the names came from, so that the copy is of the same moment. */
    for (const struct iovec *piece = found.pieces; piece < found.pieces + PIECES; piece++) {
        if (!ht_subject_peek(subject, (uint64_t)piece->iov_base, to, piece->iov_len)) {
            ht_dict_remove(&python->codes, &address, sizeof address);
            return NULL;
        }
        to += piece->iov_len;
    }
    *code = found;
    code->routine = ht_images_routine(subject->images, name, file, true);
    code->lines = to - code->size;
    return code;
}

/* The description of what lies at the address now, and its head. One system call if it is known. */
static const struct code *find(struct ht_subject *subject, uint64_t address, uint8_t *head)
{
    static uint8_t *now;
    static size_t room;
    const struct code *code = ht_dict_find(&subject->python->codes, &address, sizeof address);

    if (code && code->fields.serial &&
        ht_subject_peek(subject, address, head, code->pieces[HEAD].iov_len) &&
        has_head(subject->python, code, head))
        return code;
    if (code && (!now || code->total > room))
        now = ht_resize(now, room = code->total);
    if (!code || !ht_subject_gather(subject, code->pieces, PIECES, now, code->total))
        return load(subject, address, head);

    /* The head has counters too, so only its fields are compared. */
    size_t skipped = code->pieces[HEAD].iov_len;
    bool same = has_head(subject->python, code, memcpy(head, now, skipped)) &&
                memcmp(now + skipped, code->copy + skipped, code->total - skipped) == 0;
    return same ? code : load(subject, address, head);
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
    const struct code *code = find(subject, address, head);
    int64_t index = (int32_t)instruction;

    if (!code)
        return false;

    /* A frame that has not begun points just before its first instruction. */
    if (python->minor > 10)
        index = (int64_t)(instruction - address - at->bytecode) / 2;
    if (index < -1 || (python->minor > 10 && index >= (int64_t)word_at(head, LENGTH)))
        return false;

    int64_t line = (int64_t)code->fields.first_line +
                   (python->minor == 10 ? lines_moved_by_pairs : lines_moved)(code, index);
    frame->position = (uint64_t)HT_MAX(line, 0);

    /* From 3.13 a made-up frame lies under __init__, with that for its file too. */
    frame->routine = code->fields.file == code->fields.name ? NULL : code->routine;
    return true;
}
