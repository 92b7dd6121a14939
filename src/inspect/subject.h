/* A process seen from outside: its code and its memory. Nothing here stops it or signals it. */
#ifndef HT_INSPECT_SUBJECT_H
#define HT_INSPECT_SUBJECT_H

#include "inspect/image.h"

#include <sys/types.h>
#include <sys/uio.h>

struct ht_region {
    uint64_t start, end, offset, inode;
    char *path;
    struct ht_image *image; /* NULL until it is first needed */
    uint64_t bias;
    uint64_t checked; /* when its image was last seen to be there; see ht_subject_drop_pages */
};

struct ht_subject {
    pid_t pid;
    pid_t through; /* a live thread: the main one has no memory or files after pthread_exit */
    pid_t own_pid; /* in its own PID namespace */
    int rank;
    char *executable;
    struct ht_images *images;
    struct ht_cpython *python; /* cpython.c's */

    HT_VECTOR(struct ht_region) regions; /* the executable ones, in order */
    uint64_t regions_ns;                 /* when they were read; 0 has them read again */
    bool python_sought;                  /* among these regions */

    /* The kernel gives each program that it executes random bytes of its own. */
    uint64_t random_address, random[2];
};

/*
 * Returns 0; -ESRCH if it is gone, or is half way through exec; or why it may not be read. It must
 * be closed whatever the outcome.
 */
int ht_subject_open(struct ht_subject *subject, struct ht_images *images, pid_t pid);

/* For a process that is gone, from what its /proc/PID/maps held. It has no memory to read. */
void ht_subject_open_dead(struct ht_subject *subject, struct ht_images *images, const char *maps);

void ht_subject_close(struct ht_subject *subject);

/* False for mpirun and for hetrace's own processes, though their children may be of the job. */
bool ht_subject_is_of_job(const struct ht_subject *subject);

/* False once it has ended or called exec. */
bool ht_subject_is_same(const struct ht_subject *subject);

/* The same, but first turns to another thread if the one that it is read through has ended. */
bool ht_subject_follow(struct ht_subject *subject);

/* The code at an address, with its image open; or NULL. It lasts until the next call. */
const struct ht_region *ht_subject_region(struct ht_subject *subject, uint64_t address);

/* Reads the regions again if they are old. */
void ht_subject_refresh(struct ht_subject *subject);

/* Reads all of it as it is now, or returns false. */
bool ht_subject_read(const struct ht_subject *subject, uint64_t address, void *data, size_t size);

/* Reads several pieces, of `size` bytes together, end to end in one system call. */
bool ht_subject_gather(const struct ht_subject *subject, const struct iovec *pieces, size_t count,
                       void *data, size_t size);

/* Reads through a few pages that all subjects share, and that are kept until they are dropped. */
bool ht_subject_peek(const struct ht_subject *subject, uint64_t address, void *data, size_t size);
void ht_subject_drop_pages(void);

/* The word at an address, through those pages; 0 if it cannot be read. */
uint64_t ht_subject_word(const struct ht_subject *subject, uint64_t address);

/* Why an error of ht_subject_open came about, as a phrase for the caller to free. */
char *ht_subject_refusal(int error);

#endif
