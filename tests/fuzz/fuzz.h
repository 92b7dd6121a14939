/*
 * What the parts of the fuzzer share. An input is a few files: for each its name, a NUL, its size
 * in four bytes, and its contents. seeds.py makes the first ones.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include "reader/cursor.h"

/* With zeros after them, which end a text and let any integer be read as 8 bytes. */
struct bytes {
    uint8_t *at;
    size_t size;
};

struct file {
    char *name;
    struct bytes bytes;
};

typedef HT_VECTOR(struct file) input;

/* Files by these names make an input a test of options or of suppressions, not of its trace. */
#define WORDS "words"
#define SUPPRESSIONS "suppressions"

/* Stops at a file that is cut off, or whose name could lead out of the folder. */
input input_parse(const uint8_t *data, size_t size);
struct bytes input_join(const input *files);
struct file *input_find(const input *files, const char *name);
void input_free(input *files);

struct bytes bytes_copy(const void *data, size_t size);

/* Puts `size` bytes in place of `removed`. `data` may lie in `bytes`, or be NULL for zeros. */
void splice_bytes(struct bytes *bytes, size_t at, size_t removed, const void *data, size_t size);

/* Seeded choices. `below(0)` is 0. */
void choose_from(uint64_t seed);
uint64_t below(uint64_t count);
uint64_t odd_number(void);
#define ONE_OF(array) ((array)[below(HT_COUNT(array))])

void mutate_bytes(struct bytes *bytes);

/* Changes one number in the first `size` bytes, which hold a struct. */
void mutate_number(uint8_t *at, size_t size);

void mutate_text(struct bytes *text);

/* Leaves every checksum right. It may move a packet to a ring, and so add a file. */
void mutate_stream(input *files, size_t stream);

/* How long the commands believe that they have slept. Too long counts as a hang. */
extern uint64_t slept_ns;

/* libFuzzer's interface, which blind.c drives too. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room) __attribute__((weak));

#endif
