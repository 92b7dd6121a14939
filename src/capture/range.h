/* Each thread's stack of marker ranges, by which device work is put down to the range it is from.
 */
#ifndef HT_CAPTURE_RANGE_H
#define HT_CAPTURE_RANGE_H

/* Each returns the range's depth, from 0; or -1 if there is none to pop. */
int ht_range_push(const char *name);
int ht_range_pop(void);

/* A lasting copy of the innermost range's name, cut at 255 bytes; or NULL. */
const char *ht_range_current(void);

#endif
