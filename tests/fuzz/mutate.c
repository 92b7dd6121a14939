/* Choosing what to damage, and damage that suits any file. */
#include "fuzz.h"
#include "session/device_log.h"
#include "session/process_log.h"
#include "session/switch_log.h"
#include "session/text.h"

#define LOGS HT_PROCESS_LOG_FILE " " HT_SWITCH_LOG_FILE " " HT_DEVICE_LOG_FILE

static uint64_t state;

void choose_from(uint64_t seed)
{
    state = seed;
}

uint64_t below(uint64_t count)
{
    uint64_t value = state += UINT64_C(0x9E3779B97F4A7C15);

    for (int round = 0; round < 2; round++)
        value = (value ^ value >> 31) * UINT64_C(0xD6E8FEB86659FD93);
    return count ? (value ^ value >> 32) % count : 0;
}

uint64_t odd_number(void)
{
    static const unsigned widths[] = {7, 8, 15, 16, 31, 32, 40, 62, 63};

    switch (below(5)) {
    case 0:
        return below(5);
    case 1:
        return 0 - below(4);
    case 2:
        return below(UINT64_MAX) >> below(64);
    default: {
        uint64_t edge = UINT64_C(1) << ONE_OF(widths);

        return edge + below(3) - 1;
    }
    }
}

void mutate_number(uint8_t *at, size_t size)
{
    size_t wide = below(2) ? 8 : 4, width = below(4) ? wide : 1;
    uint64_t value = 0;

    if (size < width)
        return;
    at += below(size / width) * width;
    memcpy(&value, at, width);
    value = below(3) ? odd_number() : value + below(17) - 8;
    memcpy(at, &value, width);
}

void mutate_bytes(struct bytes *bytes)
{
    size_t at = below(bytes->size), length = below(HT_MIN(bytes->size - at, 200U) + 1);
    uint8_t piece[256];

    /* libFuzzer knows the values that the code has compared. */
    if (LLVMFuzzerMutate && length && below(2)) {
        memcpy(piece, bytes->at + at, length);
        splice_bytes(bytes, at, length, piece, LLVMFuzzerMutate(piece, length, sizeof piece));
        return;
    }
    switch (below(6)) {
    case 0:
        splice_bytes(bytes, at, below(2) ? length : bytes->size - at, NULL, 0);
        break;
    case 1:
        splice_bytes(bytes, below(bytes->size), 0, bytes->at + at, length);
        break;
    case 2:
        splice_bytes(bytes, at, length, NULL, length);
        break;
    default:
        mutate_number(bytes->at + at, HT_MIN(length, sizeof(uint64_t)));
    }
}

static bool is_named(const struct file *file, const char *patterns)
{
    return ht_list_matches(patterns, ht_base_name(file->name));
}

static struct file *choose_file(const input *files)
{
    static const char *const kinds[] = {"metadata", "metadata", ".* ring-*"};
    const char *kind = below(3) ? "stream-*" : ONE_OF(kinds);
    struct file *file = input_find(files, WORDS);

    file = file ? file : input_find(files, SUPPRESSIONS);
    HT_EACH (each, *files)
        kind = is_named(each, LOGS) && below(2) ? LOGS : kind;
    for (int tries = 0; !file; tries++) {
        file = &files->items[below(files->count)];
        file = is_named(file, tries < 20 ? kind : "stream-*") || tries == 40 ? file : NULL;
    }
    return file;
}

/* Nothing after an error is read, so most damage should be of a kind that the parser accepts. */
static void mutate_metadata(struct bytes *text)
{
    char problem[HT_METADATA_PROBLEM];

    for (uint64_t tries = below(8); true; tries--) {
        struct bytes copy = bytes_copy(text->at, text->size);

        mutate_text(&copy);
        if (!tries || ht_metadata_parse((char *)copy.at, copy.size, NULL, &(struct ht_preamble){0},
                                        problem)) {
            free(text->at);
            *text = copy;
            return;
        }
        free(copy.at);
    }
}

/* A field's value from another entry makes two entries meet, as a random number hardly would. */
static void mutate_log(struct bytes *log, size_t entry_size)
{
    size_t count = log->size / entry_size, field = 4 * below(HT_MIN(entry_size / 4, 7U));

    if (!count)
        return;

    uint8_t *to = log->at + below(count) * entry_size + field;
    if (below(3))
        memmove(to, log->at + below(count) * entry_size + field, 4);
    else
        mutate_number(to, 4);
}

static void mutate_file(input *files, struct file *file)
{
    struct bytes *bytes = &file->bytes;

    if (!below(24))
        mutate_bytes(bytes);
    else if (is_named(file, "stream-*"))
        mutate_stream(files, (size_t)(file - files->items));
    else if (is_named(file, "ring-*"))
        mutate_number(bytes->at, HT_MIN(bytes->size, offsetof(struct ht_ring, slot[1])));
    else if (is_named(file, LOGS))
        mutate_log(bytes, is_named(file, HT_PROCESS_LOG_FILE) ? sizeof(struct ht_process_entry)
                                                              : sizeof(struct ht_switch_entry));
    else if (is_named(file, ".*"))
        mutate_number(bytes->at,
                      HT_MIN(bytes->size, offsetof(struct ht_session_page, warnings[1])));
    else if (is_named(file, "metadata"))
        mutate_metadata(bytes);
    else
        mutate_text(bytes);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    input files = input_parse(data, size);

    choose_from(seed);
    if (files.count)
        mutate_file(&files, choose_file(&files));

    struct bytes all = input_join(&files);
    if (all.size && all.size <= room)
        memcpy(data, all.at, size = all.size);
    free(all.at);
    input_free(&files);
    return size;
}
