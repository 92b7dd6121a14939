/* Leaving warnings in the host's shared page, and saying them where no launcher will. */
#include "capture/warning.h"

#include "capture/process.h"
#include "session/sys.h"
#include "session/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINES_OF_A_LIST 4
#define WRITER_TIMEOUT_MS 100
#define LENGTH_MASK UINT64_C(0xFF)
#define AND_MORE ", and more"

static struct stat first_stderr;

/* The page's warnings, one bit each, that this process has added a name to; and its id then. */
static _Atomic uint32_t unsaid;
static _Atomic long unsaid_by;

void ht_warnings_start(void)
{
    HT_SYS(fstat, STDERR_FILENO, &first_stderr);
}

void ht_say(const char *text)
{
    struct stat now;
    char line[512];

    /* A program that has closed stderr may by now have a file of its own under that number. */
    if (HT_SYS(fstat, STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
        now.st_ino == first_stderr.st_ino)
        HT_SYS(write, STDERR_FILENO, line, sprintf(line, "hetrace: %.480s\n", text));
}

bool ht_has_launcher(void)
{
    const struct ht_session_page *page = ht_process.session.page;

    return page && (ht_process.session.spool[0] || (page->launchers && !page->finished));
}

void ht_warn(const char *format, ...)
{
    struct ht_session_page *page = ht_process.session.page;
    char text[480];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if ((!page || ht_session_warn(page, text)) && !ht_has_launcher())
        ht_say(text);
}

/*
 * A line of names grows with no lock. The low byte of its `hash` is the length of its text. A
 * writer raises that, and then fills the room that it has won, storing the last byte last.
 */
struct line {
    _Atomic uint64_t *hash;
    char *text;
    uint32_t bit;
};
#define LINE_SIZE sizeof(ht_process.session.page->warnings[0].text)
_Static_assert(LINE_SIZE <= LENGTH_MASK, "a line's length is one byte");

/* Finds or claims the warning that has this key. Its `hash` is NULL if the page is full. */
static struct line line_for(uint64_t key)
{
    struct ht_session_page *page = ht_process.session.page;

    key = (key << 1 | 1) << 8;
    for (unsigned i = 0; i < HT_SESSION_WARNINGS; i++) {
        uint64_t there = 0;

        if (atomic_compare_exchange_strong(&page->warnings[i].hash, &there, key) ||
            (there & ~LENGTH_MASK) == key)
            return (struct line){&page->warnings[i].hash, page->warnings[i].text, 1U << i};
    }
    return (struct line){0};
}

/* Returns the line's `hash` once the text is whole, or its writer seems to have been killed. */
static uint64_t settled(const struct line *line)
{
    for (int ms = 0;; ms++) {
        uint64_t hash = *line->hash, length = HT_MIN(hash & LENGTH_MASK, LINE_SIZE);

        if (!length || *(_Atomic char *)&line->text[length - 1] || ms == WRITER_TIMEOUT_MS)
            return hash;
        ht_sleep(HT_MILLISECOND);
    }
}

static bool has_item(const char *text, size_t length, const char *item)
{
    size_t size = strlen(item);

    for (size_t at = 1; at + size <= length; at++) {
        if (text[at - 1] == ' ' && memcmp(text + at, item, size) == 0 &&
            (at + size == length || text[at + size] == ','))
            return true;
    }
    return false;
}

/* Returns false if the line lacks the item, and would be longer than `limit` with it. */
static bool add_item(const struct line *line, const char *heading, const char *item, size_t limit)
{
    for (;;) {
        uint64_t hash = settled(line);
        size_t length = HT_MIN(hash & LENGTH_MASK, LINE_SIZE);
        char more[LINE_SIZE];
        size_t size = (size_t)snprintf(more, sizeof more, "%s%s %s", length ? "" : heading,
                                       length ? "," : ":", item);

        if (has_item(line->text, length, item))
            return true;
        if (length + size > limit)
            return false;
        if (atomic_compare_exchange_strong(line->hash, &hash, hash + size)) {
            memcpy(line->text + length, more, size - 1);
            *(_Atomic char *)&line->text[length + size - 1] = more[size - 1];
            unsaid |= line->bit;
            unsaid_by = HT_SYS(getpid, 0);
            return true;
        }
    }
}

void ht_warn_of_name(const char *heading, const char *name)
{
    uint64_t key = ht_hash(HT_HASH_SEED, heading, strlen(heading));
    struct line line = {0};

    if (!ht_process.session.page)
        return;
    for (unsigned number = 0; number < MOST_LINES_OF_A_LIST; number++) {
        struct line next = line_for(key + number);

        if (!next.hash)
            break;
        line = next;
        if (add_item(&line, heading, name, LINE_SIZE - sizeof AND_MORE))
            return;
    }
    if (line.hash)
        add_item(&line, heading, &AND_MORE[2], LINE_SIZE - 1);
}

void ht_warnings_end(void)
{
    if (!unsaid || unsaid_by != HT_SYS(getpid, 0) || ht_has_launcher())
        return;
    for (unsigned i = 0; i < HT_SESSION_WARNINGS; i++) {
        if (unsaid >> i & 1)
            ht_say(ht_process.session.page->warnings[i].text);
    }
}
